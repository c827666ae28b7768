"""Turns the runs into the figures that every output shows."""

from dataclasses import dataclass
from statistics import geometric_mean, median
from typing import Literal

from pydantic import BaseModel

from study.errors import Outcome
from study.ratios import Estimate, estimate
from study.records import Calls, Measurement, Run
from study.suite import NATIVE, Benchmark, Suite


class Result(BaseModel):
    """Of one benchmark in one configuration. It has figures only if its outcome is "ok"."""

    benchmark: str
    configuration: str
    outcome: Outcome | Literal["not run", "incomplete"]
    detail: str = ""
    per_request: bool
    median_seconds: float | None = None
    ratio: Estimate | None = None
    cpu_seconds: float | None = None
    peak_bytes: int | None = None
    calls: Calls | None = None
    threads: str | None = None
    gaps: list[str] = []
    recovered_divergences: int = 0


class Mean(BaseModel):
    configuration: str
    ratio: Estimate | None
    benchmarks: list[str]
    left_out: list[str]


@dataclass(frozen=True)
class Summary:
    results: list[Result]
    means: list[Mean]

    @property
    def succeeded(self) -> bool:
        return all(result.outcome == "ok" for result in self.results)


def timed(runs: list[Run]) -> list[Measurement]:
    in_order = sorted(runs, key=lambda run: run.round)
    return [run.measurement for run in in_order if run.measurement and not run.warmup]


def result_of(
    suite: Suite, benchmark: Benchmark, name: str, own: list[Run], native: list[Run]
) -> Result:
    result = Result(
        benchmark=benchmark.name, configuration=name, outcome="ok", per_request=bool(benchmark.load)
    )
    measurements = timed(own)
    if failed := [run for run in own if run.outcome != "ok"]:
        result.outcome, result.detail = failed[0].outcome, failed[0].detail
    elif any(run.outcome != "ok" for run in native):
        result.outcome, result.detail = "not run", "there is no native run to compare with"
    elif (done := min(len(measurements), len(timed(native)))) < suite.repeats:
        result.outcome, result.detail = "incomplete", f"{done} of {suite.repeats} rounds are done"
    else:
        result.median_seconds = median(each.seconds for each in measurements)
        if benchmark.load:
            result.cpu_seconds = median(each.cpu_seconds or 0 for each in measurements)
        peaks = (run.measurement.peak_bytes for run in own if run.measurement)
        result.peak_bytes = max(filter(None, peaks), default=None)
        typical = sorted(measurements, key=lambda each: each.seconds)[len(measurements) // 2]
        result.calls, result.threads = typical.calls, typical.threads
        result.gaps = sorted({gap for each in measurements for gap in each.gaps})
        result.recovered_divergences = sum(each.recovered_divergences for each in measurements)
    return result


def summarise(suite: Suite, runs: list[Run]) -> Summary:
    results = []
    by_round: dict[str, dict[str, list[float]]] = {each.name: {} for each in suite.configuration}
    for benchmark in suite.benchmark:
        own: dict[str, list[Run]] = {each.name: [] for each in suite.contenders(benchmark)}
        for run in runs:
            if run.benchmark == benchmark.name:
                own[run.configuration].append(run)
        for name in own:
            result = result_of(suite, benchmark, name, own[name], own[NATIVE])
            if result.outcome == "ok" and name != NATIVE:
                # Each run is divided by the native one of its round, which cancels slow drift.
                pairs = zip(timed(own[name]), timed(own[NATIVE]), strict=True)
                by_round[name][benchmark.name] = [a.seconds / b.seconds for a, b in pairs]
                result.ratio = estimate(by_round[name][benchmark.name])
            results.append(result)
    return Summary(results, [mean_of(suite, name, ratios) for name, ratios in by_round.items()])


def mean_of(suite: Suite, configuration: str, ratios: dict[str, list[float]]) -> Mean:
    rounds = [geometric_mean(each) for each in zip(*ratios.values(), strict=True)]
    return Mean(
        configuration=configuration,
        ratio=estimate(rounds) if rounds else None,
        benchmarks=list(ratios),
        left_out=[each.name for each in suite.benchmark if each.name not in ratios],
    )
