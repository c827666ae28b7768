"""The output folder's record of a study, from which it resumes.

It is only appended to, one line for each event, so that no crash can take back a finished run.
"""

import fcntl
import os
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from study.errors import StudyError
from study.machine import Binary, Machine
from study.records import Run

NAME = "journal.jsonl"


class Header(BaseModel):
    journal: Literal[1] = 1
    started: str
    suite_file: str
    suite: dict[str, Any]
    mvee: Binary
    machine: Machine


class Programs(BaseModel):
    benchmark: str
    binaries: list[Binary]


class Entry(BaseModel):
    programs: Programs | None = None
    run: Run | None = None


class Journal:
    """Holds the folder's lock for as long as it is open."""

    def __init__(self, folder: Path, header: Header) -> None:
        self.header = header
        self.runs: list[Run] = []
        self.programs: dict[str, list[Binary]] = {}
        self._folder = folder
        path = folder / NAME
        if not path.exists() and (folder / "results.json").exists():
            raise StudyError(f"{folder} holds results but no {NAME}; choose another --out")
        self._file = path.open("a+b")
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise StudyError(f"another study is writing to {folder}") from error
        self._file.seek(0)
        *lines, torn = self._file.read().split(b"\n")
        if lines:
            self._resume(lines)
        self._file.truncate(self._file.tell() - len(torn))
        if not lines:
            self._append(header)

    def close(self) -> None:
        self._file.close()

    def runs_of(self, benchmark: str) -> list[Run]:
        return [run for run in self.runs if run.benchmark == benchmark]

    def add_run(self, run: Run) -> None:
        self._append(Entry(run=run))
        self.runs.append(run)

    def add_programs(self, benchmark: str, binaries: list[Binary]) -> None:
        self.check_programs(benchmark, binaries)
        if benchmark not in self.programs:
            self._append(Entry(programs=Programs(benchmark=benchmark, binaries=binaries)))
            self.programs[benchmark] = binaries

    def check_programs(self, benchmark: str, binaries: list[Binary]) -> None:
        earlier = {binary.sha256 for binary in self.programs.get(benchmark, [])}
        for binary in binaries if earlier else ():
            if binary.sha256 not in earlier:
                raise self.refusal(f"the program {binary.path}")

    def refusal(self, what: str) -> StudyError:
        return StudyError(
            f"{what} has changed since the study in {self._folder} began, so the runs would not be "
            "comparable; its results are kept: choose another --out"
        )

    def _resume(self, lines: list[bytes]) -> None:
        number = 1
        try:
            earlier = Header.parse_raw(lines[0])
            for line in lines[1:]:
                number += 1
                entry = Entry.parse_raw(line)
                if entry.run:
                    self.runs.append(entry.run)
                if entry.programs:
                    self.programs[entry.programs.benchmark] = entry.programs.binaries
        except ValueError as error:
            place = f"{self._folder / NAME}:{number}"
            raise StudyError(f"{place}: not a line of a study; choose another --out") from error
        if earlier.suite != self.header.suite:
            raise self.refusal("--set, --repeats or the suite")
        if earlier.mvee.sha256 != self.header.mvee.sha256:
            raise self.refusal("the mvee binary")
        for name, value in earlier.machine:
            if value != getattr(self.header.machine, name):
                raise self.refusal(f"the machine ({name})")
        self.header = earlier

    def _append(self, record: BaseModel) -> None:
        self._file.write(record.json().encode() + b"\n")
        self._file.flush()
        os.fsync(self._file.fileno())
