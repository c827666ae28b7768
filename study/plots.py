"""The report's plots, as SVG."""

import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import matplotlib as mpl
from matplotlib.figure import Figure

from study.ratios import Estimate
from study.suite import NATIVE
from study.summary import Result, Summary

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#000000")
NATIVE_COLOUR = "#999999"
FAILURE_COLOUR = "#b00020"
LONGEST_LABEL = 32
STYLE = {
    "text.parse_math": False,
    "svg.fonttype": "none",  # the browser has glyphs that matplotlib's font lacks
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "axes.spines.top": False,
    "axes.spines.right": False,
}

# A bar, or the words that stand in for one, by configuration.
Bars = dict[str, Estimate | str]
Groups = list[tuple[str, Bars]]


@dataclass(frozen=True)
class Plot:
    title: str
    svg: bytes


def shortened(label: str) -> str:
    return label if len(label) <= LONGEST_LABEL else label[: LONGEST_LABEL - 1] + "…"


def draw(groups: Groups, colours: dict[str, str], axis: str, unit: str) -> Figure:
    names = [name for name in colours if any(name in bars for _, bars in groups)]
    pitch = len(names) + 0.7
    legend_rows = (len(names) + 2) // 3
    height = 0.9 + 0.25 * legend_rows + 0.22 * pitch * len(groups)
    figure = Figure(figsize=(9, height), layout="constrained")
    axes = figure.subplots()
    for group, (_, bars) in enumerate(groups):
        for name, bar in bars.items():
            row = group * pitch + names.index(name)
            if isinstance(bar, str):
                end, label, colour = 0.0, bar, FAILURE_COLOUR
            else:
                axes.barh(row, bar.value, height=0.9, color=colours[name])
                end, label, colour = bar.value, f"{bar.value:.2f}{unit}", "black"
                if bar.low is not None and bar.high is not None:
                    # Two or three rounds can give an interval that would dwarf every bar.
                    end = min(bar.high, 2 * bar.value)
                    axes.plot([bar.low, end], [row, row], color="black", linewidth=1)
                    axes.plot(bar.low, row, "k|", end, row, "k|" if end == bar.high else "k>")
            offset = {"xytext": (6, 0), "textcoords": "offset points"}
            axes.annotate(label, (end, row), va="center", color=colour, fontsize=9, **offset)
    if unit == "x":
        axes.axvline(1, color=NATIVE_COLOUR, linestyle="--", linewidth=1, zorder=0)
    centres = [group * pitch + (len(names) - 1) / 2 for group in range(len(groups))]
    axes.set_yticks(centres, [shortened(label) for label, _ in groups])
    axes.set(xlabel=axis, xlim=(0, axes.get_xlim()[1] * 1.1), ylim=(len(groups) * pitch - 1, -0.8))
    keys = [mpl.patches.Patch(color=colours[name]) for name in names]
    # matplotlib would drop a label that starts with an underscore.
    labels = [" " + shortened(name) for name in names]
    axes.legend(keys, labels, loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False)
    return figure


def grouped(results: list[Result], figure_of: Callable[[Result], Estimate | None]) -> Groups:
    groups: dict[str, Bars] = {}
    for result in results:
        if bar := figure_of(result) if result.outcome == "ok" else result.outcome:
            groups.setdefault(result.benchmark, {})[result.configuration] = bar
    return list(groups.items())


def peak_megabytes(result: Result) -> Estimate | None:
    return Estimate(value=result.peak_bytes / 1e6) if result.peak_bytes else None


def trapped_percent(result: Result) -> Estimate | None:
    if result.calls is None:
        return None
    total = result.calls.monitored + result.calls.in_process
    return Estimate(value=100 * result.calls.monitored / total) if total else None


def plots_of(summary: Summary) -> list[Plot]:
    colours = {NATIVE: NATIVE_COLOUR}
    for index, mean in enumerate(summary.means):
        colours[mean.configuration] = COLOURS[index % len(COLOURS)]
    others = [result for result in summary.results if result.configuration != NATIVE]
    times = grouped(others, lambda result: result.ratio)
    if means := {mean.configuration: mean.ratio for mean in summary.means if mean.ratio}:
        is_partial = any(mean.left_out for mean in summary.means)
        times.append(("geometric mean" + " of successes" * is_partial, dict(means)))

    plots = []
    for title, groups, axis, unit in (
        ("Time", times, "Time over the baseline's; less is better", "x"),
        ("Peak memory", grouped(summary.results, peak_megabytes), "Resident MB", ""),
        ("Calls by path", grouped(others, trapped_percent), "Calls through ptrace, in %", "%"),
    ):
        if any(isinstance(bar, Estimate) for _, bars in groups for bar in bars.values()):
            svg = io.BytesIO()
            with mpl.rc_context(STYLE), warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph .* missing")
                figure = draw(groups, colours, axis, unit)
                figure.savefig(svg, format="svg", metadata={"Date": None})
            plots.append(Plot(title, svg.getvalue()))
    return plots
