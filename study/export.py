"""Writes results.json, results.csv and report.html."""

import base64
import csv
import io
import json
import os
import shlex
from pathlib import Path

import jinja2

from study import wording
from study.errors import printable
from study.journal import Journal
from study.ratios import CONFIDENCE, Estimate
from study.suite import BUILT_IN_VARIABLES, Suite, expand
from study.summary import Summary

SCHEMA = 1
FORMULA_STARTS = ("=", "+", "-", "@")
COLUMNS = (
    "benchmark",
    "configuration",
    "outcome",
    "per_request",
    "median_seconds",
    "ratio",
    "ratio_low",
    "ratio_high",
    "cpu_seconds",
    "peak_bytes",
    "calls_monitored",
    "calls_in_process",
    "detail",
)


def as_json(journal: Journal, summary: Summary) -> str:
    document = {
        "schema": SCHEMA,
        "succeeded": summary.succeeded,
        **journal.header.dict(exclude={"journal"}),
        "programs": {
            benchmark: [binary.dict() for binary in binaries]
            for benchmark, binaries in journal.programs.items()
        },
        "confidence": CONFIDENCE,
        "results": [result.dict() for result in summary.results],
        "geometric_means": [mean.dict() for mean in summary.means],
        "runs": [run.dict() for run in journal.runs],
    }
    return json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def inert(cell: object) -> object:
    """A spreadsheet would run text that looks like a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell


def ratio_cells(ratio: Estimate | None) -> dict[str, object]:
    return {"ratio": ratio.value, "ratio_low": ratio.low, "ratio_high": ratio.high} if ratio else {}


def as_csv(summary: Summary) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS, extrasaction="ignore")
    writer.writeheader()
    for result in summary.results:
        row = result.dict() | ratio_cells(result.ratio)
        row |= {f"calls_{path}": count for path, count in result.calls or ()}
        writer.writerow({column: inert(cell) for column, cell in row.items()})
    return text.getvalue()


def as_html(suite: Suite, journal: Journal, summary: Summary) -> str:
    # Imported late, since its threads and memory have no place beside a measurement.
    from study.plots import plots_of

    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["base64"] = lambda data: base64.b64encode(data).decode()
    # A built-in variable differs from run to run, so it keeps its name.
    values = {name: "{{" + name + "}}" for name in BUILT_IN_VARIABLES} | suite.variables
    pages.filters["words"] = lambda words: printable(shlex.join(expand(w, values) for w in words))
    return pages.get_template("report.html.j2").render(
        suite=suite,
        header=journal.header,
        programs=journal.programs,
        summary=summary,
        plots=plots_of(summary),
        confidence=round(CONFIDENCE * 100),
        show=wording,
    )


def replace(path: Path, text: str) -> None:
    """Readers see the old file or the new one, whenever the study dies."""
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("wb") as file:
        file.write(text.encode())
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def export(folder: Path, suite: Suite, journal: Journal, summary: Summary) -> None:
    replace(folder / "results.json", as_json(journal, summary))
    replace(folder / "results.csv", as_csv(summary))
    replace(folder / "report.html", as_html(suite, journal, summary))
