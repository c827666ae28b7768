"""The table that scripts/bench prints."""

from dataclasses import dataclass

HEADER = (
    f"{'Work':<34} {'Against':<18} {'Baseline':>12} {'mvee -N 2':>12} {'Result':>12} "
    f"{'At most':>9}  Verdict"
)


@dataclass(frozen=True)
class Row:
    work: str
    against: str
    baseline: float
    measured: float
    unit: str
    at_most: float | None  # None if the figure has no target
    is_excess: bool = False  # the target is for the difference, not for the ratio

    @property
    def result(self) -> float:
        return self.measured - self.baseline if self.is_excess else self.measured / self.baseline

    @property
    def is_missed(self) -> bool:
        return self.at_most is not None and not self.result <= self.at_most

    def __str__(self) -> str:
        unit = f" {self.unit}" if self.is_excess else "x"
        line = (
            f"{self.work:<34} {self.against:<18} {self.baseline:9.3f} {self.unit:<2} "
            f"{self.measured:9.3f} {self.unit:<2} {self.result:9.3f}{unit:<3}"
        )
        if self.at_most is None:
            return line.rstrip()
        return f"{line} {self.at_most:6g}{unit:<3}  {'MISSED' if self.is_missed else 'met'}"


@dataclass(frozen=True)
class Failure:
    work: str
    cause: str

    def __str__(self) -> str:
        return f"{self.work:<34} FAILED: {self.cause}"
