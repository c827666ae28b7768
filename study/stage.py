"""What all runs of one benchmark share: its folders, its variables and its command lines."""

import hashlib
import itertools
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from study.errors import RunError, tail
from study.processes import Launch, Launcher, wait_for
from study.suite import WRAPPER, Benchmark, Configuration, Suite, compiled, expand
from study.verdict import describe_status


def digest_of(path: Path, *ignored_lines: str | None) -> str:
    patterns = [compiled(pattern) for pattern in ignored_lines if pattern]
    with path.open("rb") as file:
        if not patterns:
            return hashlib.file_digest(file, "sha256").hexdigest()
        digest = hashlib.sha256()
        for line in file:
            if not any(pattern.search(line) for pattern in patterns):
                digest.update(line)
        return digest.hexdigest()


def emptied(folder: Path) -> Path:
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    return folder


@dataclass(frozen=True)
class Place:
    """What one copy of a program has to itself."""

    scratch: Path
    port: int = 0


@dataclass(frozen=True)
class Stage:
    mvee: Path
    launcher: Launcher
    suite: Suite
    benchmark: Benchmark
    folder: Path

    @property
    def timeout(self) -> float:
        return self.benchmark.timeout or self.suite.timeout

    @property
    def report(self) -> Path:
        return self.folder / "report.json"

    def set_up(self) -> None:
        emptied(self.folder)
        emptied(self.folder / "data")
        place = self.new_place(0)
        if self.benchmark.setup:
            self.run_helper("setup", self.benchmark.setup, place)

    def new_place(self, copy: int) -> Place:
        return Place(emptied(self.folder / f"scratch{copy}"))

    def expand(self, text: str, place: Place) -> str:
        own = {"data": self.folder / "data", "scratch": place.scratch, "port": place.port}
        return expand(text, self.suite.variables | {key: str(own[key]) for key in own})

    def path(self, name: str, place: Place) -> Path:
        cwd = self.expand(self.benchmark.cwd, place)
        return Path(self.suite.variables["suite"], cwd, self.expand(name, place))

    def helper(self, label: str, words: list[str], place: Place) -> Launch:
        return self._launch(label, [self.expand(word, place) for word in words], place, os.devnull)

    def run_helper(self, label: str, words: list[str], place: Place) -> Path:
        """Runs a command natively to its successful end, and gives the file with its stdout."""
        launch = self.helper(label, words, place)
        with self.launcher.start(launch) as process:
            wait_for([process], self.timeout)
            if status := process.status():
                raise RunError(
                    f"the {label} command {describe_status(status)}{tail(launch.stderr)}"
                )
        return launch.stdout

    def subject(self, configuration: Configuration, place: Place, copy: int = 0) -> Launch:
        """The benchmark's own command, as `configuration` runs it."""
        command = self.benchmark.command
        wrapper = []
        if configuration.copies is None:
            options = [*configuration.options, *self.benchmark.options]
            wrapper = [str(self.mvee), *(self.expand(option, place) for option in options)]
            wrapper += ["--report", str(self.report), "--"]
            self.report.unlink(missing_ok=True)
        else:
            command = self.benchmark.native_command or command
            if configuration.pinned:
                cores = sorted(os.sched_getaffinity(0))
                wrapper = ["taskset", "-c", str(cores[copy % len(cores)])]
        words = [] if WRAPPER in command else wrapper
        for word in command:
            words = words + (wrapper if word == WRAPPER else [self.expand(word, place)])
        return self._launch(f"copy{copy}", words, place, self.benchmark.stdin)

    def programs(self) -> list[Path]:
        """The executables that start the commands or follow mvee in them, as far as they exist."""
        place = Place(self.folder / "scratch0")
        found = []
        for command in filter(None, (self.benchmark.command, self.benchmark.native_command)):
            for before, word in itertools.pairwise([WRAPPER, *command]):
                if before == WRAPPER != word:
                    found.append(self.helper("program", [word], place).program())
        return [path for path in found if path and path.is_file() and os.access(path, os.R_OK)]

    def _launch(self, label: str, words: list[str], place: Place, stdin: str) -> Launch:
        added = {key: self.expand(text, place) for key, text in self.benchmark.environment.items()}
        return Launch(
            words=words,
            cwd=self.path(".", place),
            environment=dict(os.environ) | added,
            stdin=self.path(stdin, place),
            stdout=self.folder / f"{label}.out",
            stderr=self.folder / f"{label}.err",
        )
