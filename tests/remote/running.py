"""Commands whose follower is on a node."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.hosts import Node
from study.usage import family_of
from tests.recovery.running import BUILD, MVEE, PATIENCE

PROGRAMS = BUILD / "tests/programs"
TENANT = str(BUILD / "tests/remote/tenant_plain")
OTHER_TENANT = str(BUILD / "tests/remote/tenant_other")
FAILED = 125
UNMATCHED = [
    "thread_beside_loader",
    "thread_beside_protection",
    "thread_beside_counter",
    "signal_in_loader",
    "spin_after_loader",
]


@dataclass
class Outcome:
    status: int
    out: bytes
    err: str
    report: Any


def run(options: list[str], command: list[str], folder: Path, stdin: bytes = b"") -> Outcome:
    report = folder / "report.json"
    done = subprocess.run(
        [MVEE, "--report", str(report), *options, "--", *command],
        input=stdin,
        capture_output=True,
        cwd=folder,
        timeout=PATIENCE,
        check=False,
        process_group=0,
    )
    parsed = json.loads(report.read_text()) if report.exists() else None
    return Outcome(done.returncode, done.stdout, done.stderr.decode(errors="replace"), parsed)


def natively(command: list[str], folder: Path, stdin: bytes = b"") -> tuple[int, bytes]:
    done = subprocess.run(
        command,
        input=stdin,
        capture_output=True,
        cwd=folder,
        timeout=PATIENCE,
        check=False,
        process_group=0,  # An orphaned group, as under meson, ignores SIGTSTP.
    )
    return done.returncode, done.stdout


def as_native(options: list[str], command: list[str], folder: Path, stdin: bytes = b"") -> Outcome:
    expected = natively(command, folder, stdin)
    return matching(expected, run(options, command, folder, stdin))


def matching(expected: tuple[int, bytes], outcome: Outcome) -> Outcome:
    assert (outcome.status, outcome.out) == expected, outcome.err
    assert (outcome.report["divergences"], outcome.report["errors"]) == ([], [])
    return outcome


def descendants(pid: int) -> list[int]:
    return family_of(pid)[1:]


def followers_on(node: Node) -> list[int]:
    """Of its one session."""
    return descendants(node.process.pid)[1:]
