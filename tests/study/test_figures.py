import pytest

from study.ratios import estimate
from study.records import Measurement, Run
from study.suite import Suite
from study.summary import summarise
from study.verdict import Report


def runs_of(benchmark, configuration, times):
    """The first is the warm-up, and None is a divergence."""
    return [
        Run(
            benchmark=benchmark,
            configuration=configuration,
            round=number,
            warmup=number == 0,
            outcome="ok" if seconds else "diverged",
            measurement=seconds and Measurement(seconds=seconds, digests={}),
        )
        for number, seconds in enumerate(times)
    ]


def test_the_interval_is_students_on_logarithms():
    # The base-2 logarithms are 0, 1 and 2, and t is 4.3027 for two degrees of freedom.
    found, margin = estimate([1, 2, 4]), 4.3027 / 3**0.5
    expected = (2, 2 ** (1 - margin), 2 ** (1 + margin))
    assert (found.value, found.low, found.high) == pytest.approx(expected, rel=1e-4)


def test_one_round_has_no_interval():
    assert estimate([3]).low is None


def test_neither_warm_ups_nor_a_benchmark_that_diverges_late_reach_the_mean():
    suite = Suite(repeats=2, benchmark=[{"name": name, "command": ["true"]} for name in "abc"])
    runs = [run for name in "abc" for run in runs_of(name, "native", [50, 1, 3])]
    runs += runs_of("a", "mvee", [1, 2, 6]) + runs_of("b", "mvee", [1, 8, 24])
    summary = summarise(suite, runs + runs_of("c", "mvee", [1, 100, None]))
    (mean,) = summary.means
    assert (mean.ratio.value, mean.left_out) == (pytest.approx(4), ["c"])
    assert (summary.results[-1].outcome, summary.results[-1].median_seconds) == ("diverged", None)
    assert not summary.succeeded


def test_recovered_divergences_count_although_the_report_omits_them():
    report = Report(
        result="exited",
        threads="serial",
        calls={"monitored": 1, "in_process": 0},
        gaps=[],
        divergences=[{"recovered": True}] * 20,
        divergences_omitted=980,
    )
    measurement = Measurement(seconds=1, digests={})
    report.add_to(measurement)
    assert measurement.recovered_divergences == 1000
