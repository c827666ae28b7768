"""Makes the runs that a study still lacks."""

import contextlib
import shutil
import sys
from pathlib import Path

from tqdm import tqdm

from study.journal import Journal
from study.machine import Binary, describe_program
from study.processes import Launcher
from study.rounds import remaining_turns, take_turns
from study.stage import Stage
from study.suite import Suite

# Its place is the same after an interruption, since a program's output may hold it.
WORK_FOLDER = ".mvee-work"


def programs_of(stage: Stage) -> list[Binary]:
    return [describe_program(path) for path in stage.programs()]


def version_of(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_ino, status.st_mtime_ns


def conduct(suite: Suite, mvee: Path, folder: Path, journal: Journal) -> None:
    work = folder.resolve() / WORK_FOLDER
    mvee_version = version_of(mvee)
    tqdm.monitor_interval = 0  # or a thread would wake during measurements

    def left_of(stage: Stage) -> int:
        return sum(1 for _ in remaining_turns(stage, journal.runs_of(stage.benchmark.name)))

    with contextlib.ExitStack() as stack:
        stack.callback(shutil.rmtree, work, ignore_errors=True)
        launcher = stack.enter_context(contextlib.closing(Launcher()))
        stages = [Stage(mvee, launcher, suite, benchmark, work) for benchmark in suite.benchmark]
        for stage in stages:
            if stage.benchmark.name in journal.programs:
                journal.check_programs(stage.benchmark.name, programs_of(stage))

        done = len(journal.runs)
        total = done + sum(map(left_of, stages))
        if done:
            print(f"mvee: resuming after {done} of {total} runs", file=sys.stderr)
        if any(run.outcome != "ok" for run in journal.runs):
            print("mvee: what has failed is tried again only with another --out", file=sys.stderr)
        progress = stack.enter_context(
            tqdm(
                total=total, initial=done, unit="run", leave=False, disable=not sys.stderr.isatty()
            )
        )
        for stage in stages:
            name = stage.benchmark.name
            progress.set_description(name)
            for run in take_turns(
                stage,
                journal.runs_of(name),
                lambda ready: journal.add_programs(ready.benchmark.name, programs_of(ready)),
            ):
                if version_of(mvee) != mvee_version:
                    raise journal.refusal("the mvee binary")
                journal.add_run(run)
                if run.outcome != "ok":
                    progress.total = len(journal.runs) + sum(map(left_of, stages))
                    progress.write(f"mvee: {name}, {run.configuration}: {run.detail}", sys.stderr)
                progress.update()
