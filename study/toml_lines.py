"""Finds the line of a key, which tomllib does not keep."""

import bisect
import re
import tomllib
from collections.abc import Sequence
from typing import Any

Location = Sequence[str | int]

MAY_START_STATEMENT = re.compile(r"""\s*(\[|[\w"'][^=]*=)""")


def holds(value: Any, location: Location) -> bool:
    try:
        for step in location:
            value = value[step]
    except (LookupError, TypeError):
        return False
    return True


def line_of(text: str, location: Location) -> int:
    """The line of the statement that defines `location`, or else the nearest table around it.

    A document that is cut between statements still parses, so this bisects over the cuts.
    """
    lines = [line + "\n" for line in text.split("\n")]
    cuts = [index for index, line in enumerate(lines) if MAY_START_STATEMENT.match(line)]
    whole = tomllib.loads(text)
    while not holds(whole, location):
        location = location[:-1]

    def is_defined_before(position: int) -> bool:
        for cut in cuts[position:]:
            try:
                return holds(tomllib.loads("".join(lines[:cut])), location)
            except tomllib.TOMLDecodeError:
                continue  # inside a value of several lines
        return True

    following = bisect.bisect_left(range(len(cuts)), True, key=is_defined_before)
    return cuts[following - 1] + 1 if following else 1
