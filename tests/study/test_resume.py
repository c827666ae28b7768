import os
import select
import signal
import subprocess

import pytest

from study.errors import StudyError
from study.journal import Header, Journal
from study.machine import Binary, this_machine

# Its third run tells its pid through a FIFO, and hangs.
SCRIPT = """#!/bin/sh
echo >>count
if [ $(wc -l <count) = 3 ]; then echo $$ >fifo; exec sleep 600; fi
"""
SUITE = 'repeats = 2\nwarmups = 0\n[[benchmark]]\nname = "a"\ncommand = ["./script"]\n'
SUITE += '[[configuration]]\nname = "again"\ncopies = 1\n'


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_interrupted_study_resumes_unless_something_changed(study, number, status):
    script = study.folder / "script"
    script.write_text(SCRIPT)
    script.chmod(0o755)
    study.suite.write_text(SUITE)
    os.mkfifo(study.folder / "fifo")
    # A shell's background job would inherit an ignored SIGINT.
    with subprocess.Popen(["env", "--default-signal=INT", *study.command]) as first:
        sleeper = os.pidfd_open(int((study.folder / "fifo").read_text()))
        rival = study.run()
        first.send_signal(number)
    assert first.returncode == status
    assert "another study" in rival.stderr
    assert select.select([sleeper], [], [], 60)[0], "the benchmark outlived the study"
    if number == signal.SIGINT:
        assert {result["outcome"] for result in study.results()["results"]} == {"incomplete"}

    journal = study.out / "journal.jsonl"
    kept = journal.read_bytes()
    assert "the suite has changed" in study.run(SUITE.replace("2", "3")).stderr
    script.write_text(SCRIPT + "\n")
    assert "script has changed" in study.run(SUITE).stderr
    script.write_text(SCRIPT)
    assert journal.read_bytes() == kept

    journal.write_bytes(kept + b'{"run": {"bench')
    assert study.run("# A comment changes nothing.\n" + SUITE).returncode == 0
    assert journal.read_bytes().startswith(kept)
    assert len(study.results()["runs"]) == 4
    assert (study.folder / "count").read_text() == "\n" * 5


def test_another_mvee_is_refused(tmp_path):
    def header(digest):
        mvee = Binary(path="mvee", sha256=digest, version=None)
        return Header(started="", suite_file="", suite={}, mvee=mvee, machine=this_machine())

    Journal(tmp_path, header("old")).close()
    with pytest.raises(StudyError, match="the mvee binary has changed"):
        Journal(tmp_path, header("new"))


def test_a_resumed_study_says_how_to_try_a_failure_again(study):
    suite = '[[benchmark]]\nname = "a"\ncommand = ["false"]\n'
    assert "another --out" not in study.run(suite).stderr
    assert "tried again only with another --out" in study.run().stderr


def test_the_command_line_sets_the_rounds(study):
    study.command += ["--repeats", "0"]
    assert "not a whole number" in study.run(SUITE.replace("./script", "true")).stderr
    study.command[-1] = "3"
    assert study.run().returncode == 0
    assert len(study.results()["runs"]) == 6
    study.command[-1] = "4"
    assert "--repeats or the suite has changed" in study.run().stderr
