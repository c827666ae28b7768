"""What a suite file may hold. docs/studies.md describes each key."""

import re
from collections.abc import Mapping

from pydantic import (
    BaseModel,
    ConstrainedFloat,
    ConstrainedInt,
    Extra,
    Field,
    StrictBool,
    StrictStr,
    validator,
)

NATIVE = "native"
PLACEHOLDER = re.compile(r"\{\{(\w+)\}\}")
WRAPPER = "{{mvee}}"
BUILT_IN_VARIABLES = ("suite", "data", "scratch", "port", "mvee")


def expand(text: str, variables: Mapping[str, str]) -> str:
    return PLACEHOLDER.sub(lambda match: variables[match[1]], text)


class Count(ConstrainedInt):
    strict = True
    ge = 0


class PositiveCount(Count):
    ge = 1


class Seconds(ConstrainedFloat):
    gt = 0
    le = 1_000_000


def compiled(pattern: str) -> re.Pattern[bytes]:
    try:
        return re.compile(pattern.encode())
    except re.error as error:
        raise ValueError(f"is not a regular expression: {error}") from error


class Table(BaseModel):
    class Config:
        extra = Extra.forbid

    @validator("name", check_fields=False)
    def _is_one_line(cls, name: str) -> str:
        if not name.strip():
            raise ValueError("must not be empty")
        for character in name:
            if not character.isprintable():
                raise ValueError(f"holds the invisible character U+{ord(character):04X}")
        return name

    @validator("command", "native_command", "setup", "check", check_fields=False)
    def _names_a_program(cls, words: list[str]) -> list[str]:
        if not words or not words[0] or words == [WRAPPER]:
            raise ValueError("must start with a program")
        return words

    @validator("ignore", "errors", check_fields=False)
    def _is_pattern(cls, pattern: str) -> str:
        compiled(pattern)
        return pattern

    @validator("timeout", pre=True, check_fields=False)
    def _is_number(cls, value: object) -> object:
        if type(value) not in (int, float):
            raise ValueError("must be a number of seconds")
        return value


class Baseline(Table):
    copies: PositiveCount = PositiveCount(1)
    pinned: StrictBool = False


class Configuration(Table):
    """Runs under mvee with `options`, unless it has `copies`."""

    name: StrictStr
    options: list[StrictStr] = []
    copies: PositiveCount | None = None
    pinned: StrictBool = False


class Load(Table):
    """Makes the benchmark's command a server, and says how to load it."""

    command: list[StrictStr]
    check: list[StrictStr]
    setup: list[StrictStr] | None = None
    rate: StrictStr
    requests: StrictStr
    errors: StrictStr | None = None

    @validator("rate", "requests")
    def _captures_a_number(cls, pattern: str) -> str:
        if compiled(pattern).groups != 1:
            raise ValueError("must have one group in parentheses, around the number")
        return pattern


class Benchmark(Table):
    name: StrictStr
    command: list[StrictStr]
    native_command: list[StrictStr] | None = None
    options: list[StrictStr] = []
    baseline: Baseline | None = None
    setup: list[StrictStr] | None = None
    cwd: StrictStr = "."
    stdin: StrictStr = "/dev/null"
    environment: dict[str, StrictStr] = {}
    outputs: list[StrictStr] = []
    check_stderr: StrictBool = False
    ignore: StrictStr | None = None
    status: Count = Count(0)
    timeout: Seconds | None = None
    load: Load | None = None


class Suite(Table):
    repeats: PositiveCount = PositiveCount(5)
    warmups: Count = Count(1)
    timeout: Seconds = Seconds(3600)
    baseline: Baseline = Baseline()
    variables: dict[str, StrictStr] = {}
    benchmark: list[Benchmark] = Field(min_items=1)
    configuration: list[Configuration] = Field([Configuration(name="mvee")], min_items=1)

    def contenders(self, benchmark: Benchmark) -> list[Configuration]:
        """The baseline, then the configurations."""
        baseline = benchmark.baseline or self.baseline
        return [Configuration(name=NATIVE, **baseline.dict()), *self.configuration]
