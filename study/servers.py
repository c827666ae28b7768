"""One run of a server: it is started, checked, loaded, checked again and stopped.

Each run has a server of its own, so that no idle one takes CPU time from it, and so that a lucky
address layout or a late divergence belongs to one run alone.
"""

import contextlib
import math
import os
import signal
import socket
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from study.errors import RunError, tail
from study.processes import Process, wait_for
from study.records import Measurement
from study.stage import Place, Stage, digest_of
from study.suite import Configuration, Load, compiled
from study.usage import PeakMemory, cpu_seconds
from study.verdict import Report, check_output, check_report, check_status

START_SECONDS = 60
STOP_SECONDS = 30
POLL_SECONDS = 0.05


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def number_in(output: Path, pattern: str) -> float:
    found = compiled(pattern).search(output.read_bytes())
    with contextlib.suppress(ValueError, TypeError):
        if found and 0 < (number := float(found[1])) < math.inf:
            return number
    raise RunError(f"the load command printed no positive number at '{pattern}'{tail(output)}")


@dataclass
class Server:
    stage: Stage
    load: Load
    place: Place
    process: Process
    is_monitored: bool
    report: Report | None = None  # once it has stopped

    def answer(self) -> dict[str, str]:
        output = self.stage.run_helper("check", self.load.check, self.place)
        return {"the check's stdout": digest_of(output, self.stage.benchmark.ignore)}

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + min(START_SECONDS, self.stage.timeout)
        while self.process.status() is None:
            try:
                self.answer()
                return
            except RunError as error:
                if time.monotonic() > deadline:
                    raise RunError(f"the server is not ready: {error}", "timed out") from error
            time.sleep(POLL_SECONDS)
        raise RunError("the server ended before it answered" + tail(self.process.launch.stderr))

    def apply_load(self, sample_memory: bool) -> Measurement:
        before = self.answer()
        memory = PeakMemory([self.process.pid])
        launch = self.stage.helper("load", self.load.command, self.place)
        cpu_before = cpu_seconds(self.process.pid)
        with self.stage.launcher.start(launch) as client:
            wait_for([client], self.stage.timeout, memory.sample if sample_memory else None)
            cpu = cpu_seconds(self.process.pid) - cpu_before
            try:
                check_status(client, [0])
            except RunError as error:
                raise RunError(f"the load command {error}") from error
        for output in (launch.stdout, launch.stderr):
            if self.load.errors and compiled(self.load.errors).search(output.read_bytes()):
                raise RunError("the load command met errors" + tail(output))
        check_output(self.answer(), before, "the same server before the load")
        return Measurement(
            seconds=1 / number_in(launch.stdout, self.load.rate),
            cpu_seconds=cpu / number_in(launch.stdout, self.load.requests),
            peak_bytes=memory.bytes or None,
            digests=before,
        )

    def stop(self) -> None:
        os.kill(self.process.pid, signal.SIGTERM)
        wait_for([self.process], min(STOP_SECONDS, self.stage.timeout))
        if self.is_monitored:
            self.report = check_report(self.process, self.stage.report)
        check_status(self.process, [self.stage.benchmark.status, -signal.SIGTERM])


@contextlib.contextmanager
def serving(stage: Stage, configuration: Configuration) -> Iterator[Server]:
    """Raises RunError on leaving, unless the server then stops cleanly."""
    load = stage.benchmark.load
    assert load is not None
    with tempfile.TemporaryDirectory(prefix="mvee-study-") as scratch:
        # A server that drops root must be able to write here, and maybe cannot reach --out.
        if os.geteuid() == 0:
            Path(scratch).chmod(0o1777)
        place = Place(Path(scratch), free_port())
        with stage.launcher.start(stage.subject(configuration, place)) as process:
            server = Server(stage, load, place, process, configuration.copies is None)
            try:
                server.wait_until_ready()
                if load.setup:
                    stage.run_helper("load setup", load.setup, place)
                yield server
                # lighttpd exits with 1 if it is stopped before it has seen its clients leave.
                server.answer()
            except RunError as symptom:
                try:
                    server.stop()
                except RunError as cause:
                    if cause.outcome == "diverged":
                        raise cause from symptom
                raise
            server.stop()


def run_server(stage: Stage, configuration: Configuration, sample_memory: bool) -> Measurement:
    with serving(stage, configuration) as server:
        measurement = server.apply_load(sample_memory)
    if server.report:
        server.report.add_to(measurement)
    return measurement
