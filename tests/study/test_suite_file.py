import re

import pytest
from conftest import MVEE, ROOT

from study.errors import StudyError
from study.suite_file import load_suite

GOOD = '[[benchmark]]\nname = "a"\ncommand = ["true"]\n'
CONFIGURATION = GOOD + '[[configuration]]\nname = "c"\n'
LONG = '[[benchmark]]\nname = "a"\ncommand = ["sh", """\nstatus = 1\n[[benchmark]]\n"""]\n'

MISTAKES = {
    "syntax": (GOOD + "cwd = \n", 4, "not valid TOML"),
    "unknown key": ("\nrepeat = 3\n" + GOOD, 2, "unknown key 'repeat'; did you mean 'repeats'?"),
    "misspelt required key": (GOOD + '[[benchmark]]\nname = "b"\ncomand = []\n', 6, "'command'?"),
    "missing key": (GOOD + '\n[[benchmark]]\nname = "b"\n', 5, "'command' is missing"),
    "wrong type": ('repeats = "3"\n' + GOOD, 1, "must be a whole number"),
    "truth for a number": ("repeats = true\n" + GOOD, 1, "must be a whole number"),
    "invisible character": (GOOD.replace('"a"', '"a\u00a0b"'), 2, "character U+00A0"),
    "no rounds": ("repeats = 0\n" + GOOD, 1, "at least 1"),
    "string for words": (GOOD + 'setup = "make all"\n', 4, "must be an array"),
    "after a long string": (LONG + 'status = "x"\n', 7, "must be a whole number"),
    "no benchmark": ("repeats = 1\n", 1, "[[benchmark]]"),
    "duplicate": (GOOD + GOOD, 5, "duplicate benchmark name 'a'"),
    "unknown option": (CONFIGURATION + 'options = ["--fast"]\n', 6, "unknown option '--fast'"),
    "misspelt option": (CONFIGURATION + 'options = ["--ipmom=off"]\n', 6, "mean '--ipmon'?"),
    "misspelt value": (CONFIGURATION + 'options = ["--ipmon", "of"]\n', 6, "mean 'off'?"),
    "endless key": (GOOD + "a." * 400_000 + "a = 1\n", 4, "over 1,000 dots"),
    "bad value": (CONFIGURATION + 'options = [\n"-N", "99"]\n', 6, "99"),
    "stray word": (CONFIGURATION + 'options = ["true"]\n', 6, "no option of mvee"),
    "own option": (GOOD + 'options = ["--report=x"]\n', 4, "cannot pass '--report=x'"),
    "unknown variable": (GOOD + 'cwd = "{{scrach}}"\n', 4, "did you mean 'scratch'?"),
    "unset variable": ('[variables]\ntree = ""\n' + GOOD, 2, "--set tree=VALUE"),
    "bad pattern": (GOOD + 'ignore = "("\n', 4, "not a regular expression"),
    "shared output": (GOOD + 'outputs = ["o"]\nbaseline = {copies = 2}\n', 4, "all copies"),
}


@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["LF", "CRLF"])
@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_gets_its_line(study, name, newline):
    text, line, cause = MISTAKES[name]
    study.suite.write_text(text, newline=newline)
    with pytest.raises(StudyError, match=re.escape(cause)) as caught:
        load_suite(study.suite, MVEE, {})
    assert str(caught.value).startswith(f"{study.suite}:{line}: ")


def test_a_mistake_stops_the_command_before_it_writes(study):
    done = study.run(GOOD + GOOD)
    assert done.returncode == 125
    assert done.stderr == f"mvee: {study.suite}:5: duplicate benchmark name 'a'\n"
    assert not study.out.exists()


def test_a_byte_order_mark_is_accepted(study):
    study.suite.write_text(GOOD, encoding="utf-8-sig", newline="\r\n")
    assert load_suite(study.suite, MVEE, {}).benchmark[0].command == ["true"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"#" * (1 << 20) + b"\n", "1 MiB"), (b"\n# \xe9", ":2: not UTF-8")],
    ids=len,
)
def test_other_files_are_refused(study, data, cause):
    study.suite.write_bytes(data)
    with pytest.raises(StudyError, match=cause):
        load_suite(study.suite, MVEE, {})


def test_the_parsec_suite_needs_only_the_tree():
    suite = load_suite(ROOT / "parsec-configs/parsec.toml", MVEE, {"parsec": "/tree"})
    assert len(suite.benchmark) == 8


@pytest.mark.parametrize("name", ["compute", "threaded", "servers"])
def test_the_shipped_suites_are_valid(name):
    assert len(load_suite(ROOT / f"study/suites/{name}.toml", MVEE, {}).benchmark) >= 4
