"""Runs one benchmark of a suite through the study."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from study.errors import RunError
from study.processes import Launcher
from study.records import Measurement, Run
from study.rounds import take_turns
from study.stage import Stage
from study.suite import Count, PositiveCount
from study.suite_file import load_suite

ROOT = Path(__file__).resolve().parent.parent
SUITES = ROOT / "study/suites"


@dataclass(frozen=True)
class Lab:
    build: Path
    launcher: Launcher
    folder: Path
    rounds: int | None
    ipmon: str

    @property
    def mvee(self) -> Path:
        return self.build / "mvee"

    def stage(self, file: Path, name: str, rounds: int, **variables: str) -> Stage:
        suite = load_suite(file, self.mvee, variables)
        suite.repeats = PositiveCount(self.rounds or rounds)
        suite.warmups = Count(0)  # a median does not need one
        benchmark = next(each for each in suite.benchmark if each.name == name)
        return Stage(self.mvee, self.launcher, suite, benchmark, self.folder / "stage")


class Results:
    """Asking for a configuration that failed, or whose baseline did, raises RunError."""

    def __init__(self, runs: Iterable[Run]) -> None:
        self._measurements: dict[str, list[Measurement]] = defaultdict(list)
        self._failures: dict[str, str] = {}
        for run in runs:
            if run.measurement:
                self._measurements[run.configuration].append(run.measurement)
            else:
                self._failures[run.configuration] = f"{run.configuration}: {run.detail}"

    def of(self, configuration: str) -> list[Measurement]:
        if cause := self._failures.get("native") or self._failures.get(configuration):
            raise RunError(cause)
        return self._measurements[configuration]

    def seconds(self, configuration: str) -> float:
        return median(each.seconds for each in self.of(configuration))


def measure(stage: Stage) -> Results:
    return Results(take_turns(stage))
