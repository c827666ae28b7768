"""Targets for programs that end by themselves."""

import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench.lab import ROOT, SUITES, Lab, Results, measure
from bench.table import Failure, Row
from study.errors import RunError
from study.suite import NATIVE, Count
from study.usage import resident_bytes

CALLS = ROOT / "bench/calls.toml"
MONITORED = "two variants"
SCALES = {"threads": (250, 1000), "processes": (250, 1000), "descriptors": (2500, 10_000)}
# Were the cost quadratic, four times the items would each take four times as long.
SCALE_AT_MOST = 1.5


def measure_calls(lab: Lab, name: str, count: int, rounds: int) -> Results:
    return measure(lab.stage(CALLS, name, rounds, programs=f"{lab.build}/bench", count=str(count)))


@dataclass(frozen=True)
class PerCall:
    name: str
    work: str
    against: str
    count: int
    at_most: float

    def __call__(self, lab: Lab) -> Iterator[Row]:
        results = measure_calls(lab, self.name, self.count, 7)
        native, monitored = (results.seconds(who) * 1e6 / self.count for who in (NATIVE, MONITORED))
        yield Row(self.work, self.against, native, monitored, "us", self.at_most)


@dataclass(frozen=True)
class Compute:
    name: str
    work: str
    suite: Path = SUITES / "compute.toml"
    against: str = "two native copies"
    at_most: float = 1.03

    def __call__(self, lab: Lab) -> Iterator[Row]:
        stage = lab.stage(self.suite, self.name, 5)
        results = measure(stage)
        monitored = results.seconds(stage.suite.configuration[0].name)
        yield Row(self.work, self.against, results.seconds(NATIVE), monitored, "s", self.at_most)


def start(lab: Lab) -> Iterator[Row]:
    results = measure_calls(lab, "start", 1, 301)
    native, monitored = (results.seconds(who) * 1e3 for who in (NATIVE, MONITORED))
    yield Row("starting true", "native", native, monitored, "ms", 10)


def firefox(lab: Lab) -> Iterator[Row]:
    stage = lab.stage(ROOT / "bench/firefox.toml", "firefox", 5)
    stage.suite.warmups = Count(1)  # memory is sampled only then
    results = measure(stage)
    native, monitored = (
        median(each.seconds for each in results.of(who)[1:]) for who in (NATIVE, MONITORED)
    )
    yield Row("Firefox, a screenshot", "native", native, monitored, "s", 4)
    native, monitored = (
        max(each.peak_bytes or 0 for each in results.of(who)) / 1e6 for who in (NATIVE, MONITORED)
    )
    yield Row("Firefox, resident memory", "native", native, monitored, "MB", 2.3)


def scale_of(lab: Lab, kind: str) -> Iterator[Row]:
    few, many = SCALES[kind]
    # Start-up would weigh more on the smaller count, and so hide growth.
    empty = measure_calls(lab, kind, 0, 9)
    each = {}
    for count in (few, many):
        results = measure_calls(lab, kind, count, 3)
        native, each[count] = (
            (results.seconds(who) - empty.seconds(who)) * 1e6 / count for who in (NATIVE, MONITORED)
        )
        if min(native, each[count]) <= 0:
            raise RunError(f"{count} took no longer than none; the machine is too noisy")
        yield Row(f"one of {count} {kind}", "native", native, each[count], "us", None)
    yield Row(f"one of {many} {kind}", f"one of {few}", each[few], each[many], "us", SCALE_AT_MOST)


def scale(lab: Lab) -> Iterator[Row | Failure]:
    for kind in SCALES:
        try:
            yield from scale_of(lab, kind)
        except RunError as error:
            yield Failure(kind, str(error))


def megabytes_after_each_batch(command: list[str]) -> list[float]:
    samples = []
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as loop:
        assert loop.stdin
        assert loop.stdout
        while byte := loop.stdout.read(1):
            samples.append(resident_bytes(loop.pid) / 1e6)
            loop.stdin.write(byte)
    if loop.returncode != 0:
        raise RunError(f"{command[0]} ended with status {loop.returncode}")
    return samples


def memory(lab: Lab) -> Iterator[Row]:
    loop = [f"{lab.build}/bench/call_loop", "1000000", "10"]
    own = 2 * megabytes_after_each_batch(loop)[-1]
    samples = megabytes_after_each_batch([str(lab.mvee), "-N", "2", "--", *loop])
    peak = max(samples)
    yield Row("resident memory", "two native copies", own, peak, "MB", 20, is_excess=True)
    yield Row("the same after 10M calls", "after 1M calls", samples[0], peak, "MB", 0.5, True)
