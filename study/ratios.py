"""Ratios and their confidence intervals."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev

from pydantic import BaseModel

CONFIDENCE = 0.95


class Estimate(BaseModel):
    """One round gives no interval."""

    value: float
    low: float | None = None
    high: float | None = None


def estimate(ratios: Sequence[float]) -> Estimate:
    """Their geometric mean, with Student's interval on the logarithms."""
    # Imported late, since its threads and memory have no place beside a measurement.
    from scipy.special import stdtrit

    logs = [math.log(ratio) for ratio in ratios]
    centre = fmean(logs)
    if len(logs) < 2:
        return Estimate(value=math.exp(centre))
    margin = stdtrit(len(logs) - 1, (1 + CONFIDENCE) / 2) * stdev(logs) / math.sqrt(len(logs))
    return Estimate(
        value=math.exp(centre), low=math.exp(centre - margin), high=math.exp(centre + margin)
    )
