"""Servers under mvee, and clients that expect to be hung up on."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from study.usage import family_of

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MVEE_TEST_BUILD", ROOT / "build"))
MVEE = os.environ.get("MVEE_TEST_BINARY", str(BUILD / "mvee"))
COUNTER = str(BUILD / "tests/recovery/counter")
IS_FULL = os.environ.get("MVEE_TEST_FULL") == "1"
PATIENCE = int(os.environ.get("MVEE_TEST_TIMEOUT", "60"))
ROLLBACK = ("--on-divergence", "rollback")
DIVERGED = 122


def wait_until(what: str, has_happened: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not has_happened():
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.01)


def exchange(connection: socket.socket, request: bytes, end: bytes) -> bytes | None:
    """The reply through `end`, or None if the connection ends first."""
    reply = b""
    with contextlib.suppress(ConnectionError):
        connection.sendall(request)
        while chunk := connection.recv(65536):
            reply += chunk
            if reply.endswith(end):
                return reply
    return None


def ask(connection: socket.socket, line: str) -> str | None:
    reply = exchange(connection, line.encode() + b"\n", b"\n")
    return None if reply is None else reply.decode().strip()


class Server:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.process: subprocess.Popen[bytes] | None = None
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port: int = probe.getsockname()[1]

    def mvee(self, *options: str) -> list[str]:
        return [MVEE, "--report", str(self.folder / "report.json"), *options, "--"]

    def start(self, command: list[str], **environment: str) -> None:
        with (self.folder / "stderr").open("wb") as stderr:
            self.process = subprocess.Popen(
                command, cwd=self.folder, stderr=stderr, env=os.environ | environment
            )

    def start_counter(self, mode: str, *options: str, **environment: str) -> None:
        self.start([*self.mvee(*options), COUNTER, mode, str(self.port)], **environment)

    @property
    def pid(self) -> int:
        assert self.process
        return self.process.pid

    @property
    def stderr(self) -> str:
        return (self.folder / "stderr").read_text()

    def connect(self) -> socket.socket:
        deadline = time.monotonic() + PATIENCE
        while True:
            with contextlib.suppress(ConnectionError):
                return socket.create_connection(("127.0.0.1", self.port), PATIENCE)
            assert self.process
            assert self.process.poll() is None, self.stderr
            assert time.monotonic() < deadline, self.stderr
            time.sleep(0.01)

    def ask(self, line: str) -> str | None:
        with self.connect() as connection:
            return ask(connection, line)

    def ask_until_answered(self, line: str, attempts: int = 100) -> str:
        """A client may still reach a server that is being killed."""
        for _ in range(attempts):
            if (reply := self.ask(line)) is not None:
                return reply
        raise AssertionError(self.stderr)

    def finish(self, *statuses: int) -> Any:
        assert self.process
        assert self.process.wait(PATIENCE) in statuses, self.stderr
        return json.loads((self.folder / "report.json").read_text())

    def stop(self, *statuses: int) -> Any:
        os.kill(self.pid, signal.SIGTERM)
        return self.finish(*statuses or [-signal.SIGTERM])

    def family(self) -> list[int]:
        """mvee and all that descends from it, zombies included."""
        return family_of(self.pid)
