"""Decides whether a run that has ended counts."""

import signal
from collections.abc import Collection, Mapping
from pathlib import Path

from pydantic import BaseModel

from study.errors import RunError, printable, tail
from study.processes import Process
from study.records import Calls, Measurement


class Gap(BaseModel):
    code: str


class Divergence(BaseModel):
    recovered: bool = False


class Report(BaseModel):
    """The part of mvee's --report that a study uses."""

    result: str
    threads: str
    calls: Calls
    gaps: list[Gap]
    divergences: list[Divergence]
    divergences_omitted: int = 0

    def add_to(self, measurement: Measurement) -> None:
        measurement.calls = self.calls
        measurement.threads = self.threads
        measurement.gaps = sorted({gap.code for gap in self.gaps})
        measurement.recovered_divergences = len(self.divergences) + self.divergences_omitted


def describe_status(status: int) -> str:
    if status >= 0:
        return f"exited with {status}"
    return f"died of signal {-status} ({signal.strsignal(-status)})"


def check_status(process: Process, expected: Collection[int]) -> None:
    status = process.status()
    if status is not None and status not in expected:
        raise RunError(describe_status(status) + tail(process.launch.stderr))


def check_report(process: Process, path: Path) -> Report:
    """The status alone does not do, since a program may exit with 122 itself."""
    try:
        report = Report.parse_file(path)
    except (OSError, ValueError) as error:
        ending = describe_status(process.status() or 0)
        raise RunError(f"{ending} and left no report{tail(process.launch.stderr)}") from error
    if report.result == "stalled":
        raise RunError("the variants stalled" + tail(process.launch.stderr), "diverged")
    if report.result == "diverged" or not all(each.recovered for each in report.divergences):
        raise RunError("the variants diverged" + tail(process.launch.stderr), "diverged")
    if report.result == "error":
        raise RunError("mvee failed" + tail(process.launch.stderr))
    return report


def check_output(digests: Mapping[str, str], expected: Mapping[str, str], against: str) -> None:
    if names := [name for name in expected if digests.get(name) != expected[name]]:
        detail = f"{printable(', '.join(names))} differs from that of {against}"
        raise RunError(detail, "different output")
