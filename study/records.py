"""What is kept of a run."""

from pydantic import BaseModel

from study.errors import Outcome


class Paths(BaseModel):
    monitored: int
    in_process: int


class Calls(Paths):
    by_call: dict[str, Paths] = {}


class Measurement(BaseModel):
    """For a server, the times are those of one request."""

    seconds: float
    cpu_seconds: float | None = None
    peak_bytes: int | None = None
    digests: dict[str, str]
    calls: Calls | None = None
    threads: str | None = None
    gaps: list[str] = []
    recovered_divergences: int = 0


class Run(BaseModel):
    """Has a measurement only if its outcome is "ok"."""

    benchmark: str
    configuration: str
    round: int
    warmup: bool
    outcome: Outcome
    detail: str = ""
    measurement: Measurement | None = None
