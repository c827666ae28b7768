"""Lets the baseline and the configurations of one benchmark take turns."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from study.commands import run_command
from study.errors import RunError, printable
from study.records import Run
from study.servers import run_server
from study.stage import Stage
from study.suite import NATIVE, Configuration
from study.verdict import check_output

T = TypeVar("T")


def turns(contenders: Sequence[T], rounds: int) -> Iterator[tuple[int, T]]:
    """Each round starts with another contender, so that none always follows the same."""
    for number in range(rounds):
        for turn in range(len(contenders)):
            yield number, contenders[(number + turn) % len(contenders)]


def remaining_turns(stage: Stage, runs: list[Run]) -> Iterator[tuple[int, Configuration]]:
    """Follows `runs` as it grows. What has failed is not tried again, nor anything after native."""
    done = {(run.round, run.configuration) for run in runs}
    rounds = stage.suite.warmups + stage.suite.repeats
    for number, contender in turns(stage.suite.contenders(stage.benchmark), rounds):
        failed = {run.configuration for run in runs if run.outcome != "ok"}
        if (number, contender.name) not in done and not failed & {NATIVE, contender.name}:
            yield number, contender


def take_turns(
    stage: Stage, earlier: Sequence[Run] = (), prepared: Callable[[Stage], None] = lambda _: None
) -> Iterator[Run]:
    """Sets the benchmark up, calls `prepared`, and makes the runs that are not among `earlier`."""
    runs = list(earlier)
    is_set_up = False
    for number, contender in remaining_turns(stage, runs):
        run = Run(
            benchmark=stage.benchmark.name,
            configuration=contender.name,
            round=number,
            warmup=number < stage.suite.warmups,
            outcome="ok",
        )
        try:
            if not is_set_up:
                stage.set_up()
                prepared(stage)
                is_set_up = True
            # Sampling takes CPU time, so it is left to runs whose time is not used.
            measure = run_server if stage.benchmark.load else run_command
            measurement = measure(stage, contender, run.warmup)
            if runs and runs[0].measurement:
                check_output(
                    measurement.digests, runs[0].measurement.digests, "the first native run"
                )
            run.measurement = measurement
        except RunError as error:
            run.outcome, run.detail = error.outcome, printable(str(error))
        runs.append(run)
        yield run
