"""What can go wrong, and how foreign text is quoted when it does."""

import os
from pathlib import Path
from typing import Literal

Outcome = Literal["ok", "failed", "diverged", "timed out", "different output"]

TAIL_BYTES = 2000


class StudyError(Exception):
    """The study cannot go on. The message names the cause."""


class RunError(Exception):
    """One run does not count. The study goes on without that configuration of the benchmark."""

    def __init__(self, detail: str, outcome: Outcome = "failed") -> None:
        super().__init__(detail)
        self.outcome: Outcome = outcome


def printable(text: str | bytes | Path) -> str:
    """Spells out invalid UTF-8 and control characters, so that they act on no terminal or file."""
    decoded = os.fsencode(text).decode(errors="backslashreplace")
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in decoded)


def tail(path: Path) -> str:
    """The end of a log, ready to be appended to a message."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - TAIL_BYTES))
        text = printable(file.read().strip())
    return f":\n{text}" if text else ""
