"""The command line of `mvee study`."""

import argparse
import contextlib
import json
import signal
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import NoReturn

from study import wording
from study.conduct import conduct
from study.errors import StudyError, printable
from study.export import export
from study.journal import Header, Journal
from study.machine import describe_mvee, this_machine
from study.suite import PositiveCount, Suite
from study.suite_file import load_suite
from study.summary import summarise

BENCHMARK_FAILED = 1
OWN_FAILURE = 125
SHIPPED = Path(__file__).parent / "suites"


class Interruption(BaseException):
    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.status = 128 + number


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise StudyError(f"{message}; see mvee study --help")


def assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=VALUE")
    return name, value


def rounds(text: str) -> PositiveCount:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 up")
    return PositiveCount(text)


def parse(arguments: list[str]) -> argparse.Namespace:
    names = ", ".join(sorted(path.name for path in SHIPPED.glob("*.toml")))
    parser = Parser(
        prog="mvee study",
        description="Measures a suite of benchmarks natively and under mvee.",
        epilog="The exit status is 1 if a benchmark fails, diverges, times out or gives other "
        f"output, and 125 if the study cannot be made. {names} are in {printable(SHIPPED)}.",
    )
    parser.add_argument("suite", type=Path, metavar="SUITE.toml")
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="DIR",
        help="where results.json, results.csv and report.html go; a study that is there is resumed",
    )
    parser.add_argument(
        "--set",
        type=assignment,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="give one of the suite's [variables] a value; repeatable",
    )
    parser.add_argument(
        "--repeats", type=rounds, metavar="N", help="timed rounds, in place of the suite's repeats"
    )
    return parser.parse_args(arguments)


def interrupt(number: int, _frame: object) -> NoReturn:
    raise Interruption(number)


def header_for(path: Path, suite: Suite, mvee: Path) -> Header:
    definition = json.loads(suite.json())
    definition["variables"] = {name: printable(text) for name, text in suite.variables.items()}
    return Header(
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        suite_file=printable(path.name),
        suite=definition,
        mvee=describe_mvee(mvee),
        machine=this_machine(),
    )


def study(mvee: Path, options: argparse.Namespace) -> int:
    suite = load_suite(options.suite, mvee, dict(options.set))
    suite.repeats = options.repeats or suite.repeats
    folder: Path = options.out
    folder.mkdir(parents=True, exist_ok=True)
    status = 0
    with contextlib.closing(Journal(folder, header_for(options.suite, suite, mvee))) as journal:
        try:
            conduct(suite, mvee, folder, journal)
        except Interruption as interruption:
            print("mvee: interrupted; the same command resumes the study", file=sys.stderr)
            status = interruption.status
        summary = summarise(suite, journal.runs)
        export(folder, suite, journal, summary)
    print(wording.table(summary))
    print(f"The report is {printable(folder / 'report.html')}")
    return status or (0 if summary.succeeded else BENCHMARK_FAILED)


def main(mvee: Path, arguments: list[str]) -> int:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, interrupt)
    try:
        return study(mvee, parse(arguments))
    except Interruption as interruption:
        return interruption.status
    except StudyError as error:
        cause = str(error)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    print(f"mvee: {printable(cause)}", file=sys.stderr)
    return OWN_FAILURE
