"""Whole studies, made by the mvee binary."""

import csv
import hashlib
import os
import re
import shutil
import subprocess

import pytest
from conftest import BUILD, MVEE, ROOT, Study

SUCCESSES = """
repeats = 2
[variables]
level = "off"
[[configuration]]
name = "lockstep"
options = ["-N", "2", "--ipmon", "{{level}}"]
[[configuration]]
name = "pair"
copies = 2
pinned = true

[[benchmark]]
name = "everything"
setup = ["sh", "-c", 'echo input >"$0"', "{{data}}/in"]
cwd = "{{scratch}}"
stdin = "{{data}}/in"
environment = { WORD = "set" }
outputs = ["copy"]
ignore = "^pid"
status = 3
command = ["sh", "-c", 'read line; echo $line $WORD >copy; echo pid $$; exit 3']

[[benchmark]]
name = "child"
command = ["sh", "-c", '''perl -e '$n = 5e7; $x = "x" x $n; select undef, undef, undef, 0.5'; :''']
"""
HOSTILE = "=1+<script>$x^$"
FAILURES = f"""
repeats = 1
warmups = 0
[[benchmark]]
name = "good"
command = ["true"]
[[benchmark]]
name = "{HOSTILE}"
native_command = ["true"]
command = ["sh", "-c", 'printf "<b>\\377\\033" >&2; exit 122']
[[benchmark]]
name = "address"
native_command = ["true"]
command = ["perl", "-e", 'print \\1']
[[benchmark]]
name = "stdout"
command = ["sh", "-c", "echo $$"]
[[benchmark]]
name = "stderr"
command = ["sh", "-c", "echo $$ >&2"]
check_stderr = true
[[benchmark]]
name = "file"
command = ["sh", "-c", "echo $$ >pid"]
outputs = ["pid"]
[[benchmark]]
name = "stale"
native_command = ["touch", "made"]
command = ["true"]
outputs = ["made"]
[[benchmark]]
name = "slow"
command = ["sleep", "600"]
timeout = 0.1
[[benchmark]]
name = "missing"
command = ["no-such-program"]
[[benchmark]]
name = "setup"
setup = ["false"]
command = ["true"]
"""


def finished(factory, text):
    study = Study(factory.mktemp("study"))
    study.done = study.run(text)
    study.cells = {(r["benchmark"], r["configuration"]): r for r in study.results()["results"]}
    return study


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    return finished(tmp_path_factory, SUCCESSES)


@pytest.fixture(scope="module")
def bad(tmp_path_factory):
    return finished(tmp_path_factory, FAILURES)


def test_success_is_quiet_on_stderr_and_records_the_binary(good):
    assert (good.done.returncode, good.done.stderr) == (0, "")
    results = good.results()
    assert results["schema"] == 1
    assert results["mvee"]["sha256"] == hashlib.sha256(MVEE.read_bytes()).hexdigest()
    assert results["machine"]["kernel"] == os.uname().release


def test_configurations_take_turns(good):
    runs = [run for run in good.results()["runs"] if run["benchmark"] == "child"]
    assert "".join(run["configuration"][0] for run in runs) == "nlp" + "lpn" + "pnl"
    assert [run["warmup"] for run in runs] == [True] * 3 + [False] * 6


def test_setup_stdin_and_environment_reach_the_program(good):
    expected = hashlib.sha256(b"input set\n").hexdigest()
    runs = [run for run in good.results()["runs"] if run["benchmark"] == "everything"]
    assert {run["measurement"]["digests"]["file copy"] for run in runs} == {expected}


def test_memory_covers_every_process_and_calls_come_from_the_report(good):
    lockstep = good.cells["child", "lockstep"]
    assert lockstep["peak_bytes"] > 2 * 5e7
    assert good.cells["child", "pair"]["peak_bytes"] > 2 * 5e7
    assert lockstep["calls"]["monitored"] > lockstep["calls"]["in_process"] == 0
    assert lockstep["ratio"]["low"] <= lockstep["ratio"]["value"] <= lockstep["ratio"]["high"]


def test_the_page_shows_options_as_they_were_run(good):
    assert "mvee -N 2 --ipmon off" in (good.out / "report.html").read_text()


def test_the_page_says_what_is_compared(good):
    page = (good.out / "report.html").read_text()
    assert "Compared: status, stdout, copy, but for lines that match <code>^pid</code>" in page


def test_the_page_holds_its_plots(good):
    sources = re.findall(r'(?:src|href)="([^,"]*)', (good.out / "report.html").read_text())
    assert sources == ["data:image/svg+xml;base64"] * 3


@pytest.mark.parametrize(
    ("benchmark", "configuration", "outcome", "cause"),
    [
        (HOSTILE, "mvee", "failed", "exited with 122"),
        ("address", "mvee", "diverged", "diverged at write"),
        ("stdout", "mvee", "different output", "stdout differs"),
        ("stderr", "mvee", "different output", "stderr differs"),
        ("file", "mvee", "different output", "file pid differs"),
        ("stale", "mvee", "failed", "cannot read the output"),
        ("slow", "native", "timed out", "0.1 s"),
        ("slow", "mvee", "not run", "no native run"),
        ("missing", "native", "failed", "not in PATH"),
        ("setup", "native", "failed", "setup command exited with 1"),
    ],
)
def test_a_failure_is_shown_and_not_timed(bad, benchmark, configuration, outcome, cause):
    cell = bad.cells[benchmark, configuration]
    assert (cell["outcome"], cell["median_seconds"], cell["ratio"]) == (outcome, None, None)
    assert cause in cell["detail"]
    assert outcome.upper() in bad.done.stdout


def test_failures_set_the_status_and_stay_out_of_the_mean(bad):
    assert bad.done.returncode == 1
    assert bad.results()["geometric_means"][0]["benchmarks"] == ["good"]


def test_program_text_stays_text(bad):
    assert bad.cells[HOSTILE, "mvee"]["detail"].endswith(r"<b>\xff\x1b")
    page = (bad.out / "report.html").read_text()
    assert "&lt;b&gt;" in page
    assert "<script>" not in page
    with (bad.out / "results.csv").open(newline="") as file:
        assert "'" + HOSTILE in [row["benchmark"] for row in csv.DictReader(file)]


def test_an_installed_mvee_finds_its_study(tmp_path):
    binary = tmp_path / "bin/mvee"
    binary.parent.mkdir()
    shutil.copy(MVEE, binary)
    alone = subprocess.run([binary, "study", "--help"], capture_output=True, text=True)
    assert alone.returncode == 125
    assert "meson install" in alone.stderr
    shutil.copytree(ROOT / "study", tmp_path / "share/mvee/study")
    assert b"SUITE.toml" in subprocess.check_output([binary, "study", "--help"])


def test_missing_packages_are_named():
    command = ["/usr/bin/python3", "-IS", ROOT / "study/__main__.py", MVEE]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 125
    assert "python3-matplotlib" in done.stderr


def test_a_server_is_measured_by_the_request(study):
    shipped = (ROOT / "study/suites/servers.toml").read_text().split("[[benchmark]]")[1]
    shipped = shipped.replace("{{suite}}", str(ROOT / "study/suites"))
    variables = f'[variables]\npackages = "{BUILD}/servers"\nseconds = "1"\n'
    done = study.run(f"repeats = 1\nwarmups = 0\n{variables}[[benchmark]]{shipped}")
    assert done.returncode == 0, done.stderr
    monitored = study.results()["results"][1]
    assert monitored["per_request"]
    assert monitored["cpu_seconds"] > 0
    assert monitored["calls"]["in_process"] > 0
