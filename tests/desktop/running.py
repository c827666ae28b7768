"""Runs commands natively or under mvee, each test in a home directory of its own."""

import contextlib
import json
import os
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MVEE_TEST_BUILD", ROOT / "build"))
MVEE = os.environ.get("MVEE_TEST_BINARY", BUILD / "mvee")
BUILT = BUILD / "tests/desktop"
PATIENCE = float(os.environ.get("MVEE_TEST_TIMEOUT", 180))


@dataclass
class Outcome:
    status: int
    out: str
    err: str
    report: dict | None

    @property
    def gaps(self):
        return {gap["code"]: gap for gap in self.report["gaps"]}

    def calls(self, name):
        return self.report["calls"]["by_call"][name]


class Home:
    def __init__(self, path):
        self.path = path
        self.environment = {"HOME": str(path), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}

    @contextlib.contextmanager
    def start(self, command, mvee=None, stdin=subprocess.DEVNULL):
        """`mvee` holds its options; without it the command runs natively."""
        report = self.path / "report.json"
        report.unlink(missing_ok=True)
        wrapper = [] if mvee is None else [MVEE, *mvee, "--report", report, "--"]
        with (self.path / "out").open("w") as out, (self.path / "err").open("w") as err:
            process = subprocess.Popen(
                [*wrapper, *command],
                cwd=self.path,
                env=self.environment,
                stdin=stdin,
                stdout=out,
                stderr=err,
                process_group=0,
            )
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()

    def read(self, name):
        return (self.path / name).read_text(errors="replace")

    def finish(self, process):
        status = process.wait(PATIENCE)
        has_report = (self.path / "report.json").exists()
        report = json.loads(self.read("report.json")) if has_report else None
        return Outcome(status, self.read("out"), self.read("err"), report)

    def run(self, command, mvee=None, **streams):
        with self.start(command, mvee, **streams) as process:
            return self.finish(process)
