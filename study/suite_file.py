"""Reads a suite file, and gives every mistake in it a line."""

import difflib
import re
import subprocess
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from study.errors import StudyError
from study.suite import (
    BUILT_IN_VARIABLES,
    NATIVE,
    PLACEHOLDER,
    WRAPPER,
    Benchmark,
    Configuration,
    Suite,
    expand,
)
from study.toml_lines import Location, line_of

MAX_BYTES = 1 << 20
MAX_DOTS_IN_LINE = 1000
NOT_EXPANDED = ("name", "ignore", "rate", "requests", "errors")
RESERVED_OPTIONS = ("--", "--report", "--daemon", "--help", "-h", "--version")
WORDING = {
    "type_error.integer": "must be a whole number",
    "type_error.str": "must be a string",
    "type_error.list": "must be an array",
    "type_error.dict": "must be a table",
    "value_error.strictbool": "must be true or false",
    "value_error.missing": "is missing",
    "value_error.list.min_items": "must not be empty",
    "value_error.number.not_ge": "must be at least {limit_value}",
    "value_error.number.not_gt": "must be more than {limit_value}",
    "value_error.number.not_le": "must be at most {limit_value}",
}


@dataclass
class MistakeError(Exception):
    location: Location
    message: str


def load_suite(path: Path, mvee: Path, variables: Mapping[str, str]) -> Suite:
    """The suite, with `variables` in place of its own and the built-in `suite` among them."""
    text = read_text(path)
    try:
        suite = build(tomllib.loads(text))
        set_variables(suite, variables)
        suite.variables["suite"] = str(path.absolute().parent.resolve())
        check_names(suite)
        for index, configuration in enumerate(suite.configuration):
            check_configuration(suite, configuration, ("configuration", index), mvee)
        for index, benchmark in enumerate(suite.benchmark):
            check_benchmark(suite, benchmark, ("benchmark", index), mvee)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = place[1] if place else text.rstrip().count("\n") + 1
        raise StudyError(f"{path}:{line}: not valid TOML: {error}") from error
    except RecursionError as error:
        raise StudyError(f"{path}: its values are nested too deeply") from error
    except MistakeError as error:
        raise StudyError(f"{path}:{line_of(text, error.location)}: {error.message}") from error
    return suite


def read_text(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise StudyError(f"{path}: a suite file may not be larger than 1 MiB")
    # tomllib's time and memory grow with the square of the parts of a key.
    for number, row in enumerate(data.split(b"\n"), 1):
        if row.count(b".") > MAX_DOTS_IN_LINE:
            raise StudyError(f"{path}:{number}: a line may not have over 1,000 dots")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise StudyError(f"{path}:{line}: not UTF-8; save the file in that encoding") from error


def suggestion(word: str, valid: Iterable[str]) -> str:
    names = list(valid)
    if nearest := difflib.get_close_matches(word.lower(), names, n=1):
        return f"did you mean '{nearest[0]}'?"
    return "the choices are " + ", ".join(names)


def build(document: dict[str, Any]) -> Suite:
    try:
        return Suite.parse_obj(document)
    except ValidationError as error:
        # A misspelt key is also a missing one, and the spelling is the cause.
        first = min(error.errors(), key=lambda found: found["type"] != "value_error.extra")
        location = first["loc"]
        keys = [step for step in location if isinstance(step, str)]
        if first["type"] == "value_error.extra":
            table: type[BaseModel] = Suite
            for key in keys[:-1]:
                table = table.__fields__[key].type_
            message = f"unknown key '{keys[-1]}'; {suggestion(keys[-1], table.__fields__)}"
        elif len(location) == 1 and first["type"] in ("type_error.list", "value_error.missing"):
            message = f"a suite needs tables that are headed [[{keys[0]}]]"
        else:
            wording = WORDING.get(first["type"], "").format(**first.get("ctx", {}))
            subject = "each item of " if isinstance(location[-1], int) else ""
            message = f"{subject}'{keys[-1]}' {wording or first['msg']}"
        raise MistakeError(location, message) from error


def strings_in(value: object, location: Location) -> Iterator[tuple[Location, str]]:
    if isinstance(value, str):
        yield location, value
    elif isinstance(value, BaseModel):
        for key, item in value:
            if key not in NOT_EXPANDED:
                yield from strings_in(item, (*location, key))
    elif isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from strings_in(item, (*location, step))


def set_variables(suite: Suite, given: Mapping[str, str]) -> None:
    for name in given.keys() - suite.variables.keys():
        raise MistakeError(("variables",), f"--set names '{name}', which is not in [variables]")
    suite.variables.update(given)
    for name, value in suite.variables.items():
        if name in BUILT_IN_VARIABLES:
            raise MistakeError(("variables", name), f"the variable '{name}' is built in")
        if not value:
            raise MistakeError(("variables", name), f"give a value with --set {name}=VALUE")

    known = [*BUILT_IN_VARIABLES, *suite.variables]
    for location, text in strings_in(suite, ()):
        if "\0" in text:
            raise MistakeError(location, "a string may not hold a NUL character")
        for name in PLACEHOLDER.findall(text) if location[0] != "variables" else ():
            if name not in known:
                message = f"unknown variable '{name}'; {suggestion(name, known)}"
                raise MistakeError(location, message)
            is_command = len(location) == 4 and location[2] in ("command", "native_command")
            if name == "mvee" and not (is_command and text == WRAPPER):
                raise MistakeError(location, f"{WRAPPER} can only be a whole word of 'command'")


def check_names(suite: Suite) -> None:
    for kind in ("benchmark", "configuration"):
        seen = set()
        for index, table in enumerate(getattr(suite, kind)):
            if table.name in seen:
                raise MistakeError((kind, index, "name"), f"duplicate {kind} name '{table.name}'")
            seen.add(table.name)


def check_configuration(suite: Suite, table: Configuration, at: Location, mvee: Path) -> None:
    if table.name == NATIVE:
        raise MistakeError((*at, "name"), f"'{NATIVE}' is the baseline, which every study runs")
    if table.copies and table.options:
        raise MistakeError((*at, "options"), "'copies' run natively, and take no 'options'")
    if table.pinned and not table.copies:
        raise MistakeError((*at, "pinned"), "only native 'copies' can be pinned")
    check_options(suite, table.options, (*at, "options"), mvee)


def check_benchmark(suite: Suite, table: Benchmark, at: Location, mvee: Path) -> None:
    check_options(suite, table.options, (*at, "options"), mvee)
    for name in table.environment:
        if not name or "=" in name or "\0" in name:
            raise MistakeError((*at, "environment", name), f"'{name}' cannot name a variable")
    has_copies = any((contender.copies or 1) > 1 for contender in suite.contenders(table))
    if table.load and has_copies:
        raise MistakeError((*at, "load"), "a server cannot run as several 'copies'")
    if table.load and table.outputs:
        raise MistakeError((*at, "outputs"), "a server's output is that of its 'check'")
    for output in table.outputs if has_copies else ():
        if "{{scratch}}" not in str(Path(table.cwd, output)):
            message = f"all copies would write '{output}'; set cwd = \"{{{{scratch}}}}\""
            raise MistakeError((*at, "outputs"), message)


def check_options(suite: Suite, options: list[str], at: Location, mvee: Path) -> None:
    """Leaves the judgement to mvee, which reads its options before it asks for a program."""
    if not options:
        return
    variables = dict.fromkeys(BUILT_IN_VARIABLES, "1") | suite.variables
    words = [expand(option, variables) for option in options]
    for word in words:
        if word.partition("=")[0] in RESERVED_OPTIONS:
            raise MistakeError(at, f"a study cannot pass '{word}' to mvee")
    answer = subprocess.run(
        [mvee, *words],
        cwd=suite.variables["suite"],
        env={"PATH": "/dev/null"},  # so that a stray word is not found as a program
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    complaint = answer.stderr.decode(errors="replace").strip().removeprefix("mvee: ")
    if answer.returncode != 125:
        raise MistakeError(at, f"'options' holds a word that is no option of mvee: {complaint}")
    if not complaint.startswith("no program to run"):
        raise MistakeError(at, f"mvee refuses these options: {complaint}")
