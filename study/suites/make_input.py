"""Usage: make_input.py text MIB FILE | video FRAMES FILE. Writes the same bytes every time."""

import random
import string
import sys
from pathlib import Path

import numpy as np

VOCABULARY = 20_000
WIDTH, HEIGHT = 640, 360


def text(mebibytes: int) -> bytes:
    """Words from a vocabulary, the early ones more often, which compresses about as prose does."""
    pick = random.Random(1)
    words = [
        "".join(pick.choices(string.ascii_lowercase, k=pick.randint(2, 9)))
        for _ in range(VOCABULARY)
    ]
    spellings = np.array([word + end for end in " \n" for word in words], dtype=object)
    size = mebibytes << 20
    draws = np.random.RandomState(1).random_sample((3, size // 6))
    chosen = (draws[0] * draws[1] * VOCABULARY).astype(int) + VOCABULARY * (draws[2] < 1 / 12)
    return "".join(spellings[chosen]).encode()[:size]


def video(frames: int) -> bytes:
    """Raw 4:2:0 frames: a drifting pattern with noise."""
    frame, row, column = np.indices((frames, HEIGHT * 3 // 2, WIDTH), sparse=True)
    pattern = (column + 3 * frame) ^ (row + frame)
    noise = np.random.RandomState(1).randint(16, size=pattern.shape)
    return bytes((pattern + noise).astype(np.uint8))


if __name__ == "__main__":
    kind, amount, path = sys.argv[1:]
    Path(path).write_bytes({"text": text, "video": video}[kind](int(amount)))
