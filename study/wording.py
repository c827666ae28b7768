"""Figures as people read them, on the terminal and on the page."""

from study.ratios import Estimate
from study.summary import Mean, Summary


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds >= 1:
        return f"{seconds:.3f} s"
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} µs"


def megabytes(size: int | None) -> str:
    return "" if size is None else f"{size / 1e6:.1f} MB"


def ratio(estimate: Estimate | None) -> str:
    if estimate is None:
        return ""
    interval = "" if estimate.low is None else f" ({estimate.low:.2f} to {estimate.high:.2f})"
    return f"{estimate.value:.2f}x{interval}"


def mean(figure: Mean) -> str:
    if figure.ratio is None:
        return "none, since no benchmark succeeded"
    left_out = f", without {', '.join(figure.left_out)}" if figure.left_out else ""
    return ratio(figure.ratio) + left_out


def table(summary: Summary) -> str:
    rows = [
        (
            result.benchmark,
            result.configuration,
            f"{duration(result.median_seconds):>10}  {ratio(result.ratio)}"
            if result.outcome == "ok"
            else result.outcome.upper(),
        )
        for result in summary.results
    ]
    rows += [
        ("geometric mean", each.configuration, " " * 12 + mean(each)) for each in summary.means
    ]
    first, second = (max(len(row[column]) for row in rows) for column in (0, 1))
    return "\n".join(f"{a:<{first}}  {b:<{second}}  {c}".rstrip() for a, b, c in rows)
