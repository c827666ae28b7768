"""Starts, times and ends processes. None outlives the study, however that ends."""

import contextlib
import os
import select
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from study.errors import RunError
from study.usage import family_of

# Waits for the study to die, then ends the process groups that it left.
WATCHDOG = 'read -r _; for group in $(cat "$0"); do kill -KILL "-$group"; done 2>/dev/null'
FIRST_SAMPLE_GAP = 0.001
LONGEST_SAMPLE_GAP = 0.02


@dataclass(frozen=True)
class Launch:
    words: list[str]
    cwd: Path
    environment: dict[str, str]
    stdin: Path
    stdout: Path
    stderr: Path

    def program(self) -> Path | None:
        name = self.words[0]
        if "/" in name:
            return self.cwd / name
        search = os.pathsep.join(str(self.cwd / at) for at in os.get_exec_path(self.environment))
        found = shutil.which(name, path=search)
        return Path(found) if found else None


class Process:
    """The leader of a process group. It is reaped only after the group, so its id stays its own."""

    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        program = launch.program()
        if program is None:
            raise RunError(f"cannot run {launch.words[0]}: it is not in PATH")
        try:
            with (
                contextlib.chdir(launch.cwd),
                launch.stdin.open("rb") as stdin,
                launch.stdout.open("wb") as stdout,
                launch.stderr.open("wb") as stderr,
            ):
                streams = enumerate((stdin, stdout, stderr))
                actions = [(os.POSIX_SPAWN_DUP2, file.fileno(), to) for to, file in streams]
                # The subprocess module would add a good part of a short program's own time.
                self.started = time.perf_counter()
                self.pid = os.posix_spawn(
                    program,
                    launch.words,
                    launch.environment,
                    file_actions=actions,
                    setpgroup=0,
                    setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
                )
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}"
            raise RunError(f"cannot run {launch.words[0]}: {cause}") from error
        self.descriptor = os.pidfd_open(self.pid)

    def status(self) -> int | None:
        """None while it runs, and negative after a signal."""
        end = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG)
        if end is None:
            return None
        return end.si_status if end.si_code == os.CLD_EXITED else -end.si_status

    def end(self) -> None:
        for member in family_of(self.pid) if self.status() is None else ():
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(member, signal.SIGKILL)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)
        os.close(self.descriptor)


def wait_for(
    processes: Sequence[Process], timeout: float, sample: Callable[[], None] | None = None
) -> float:
    """The seconds from the first start to the last exit. Calls `sample` often in between."""
    deadline = time.perf_counter() + timeout
    running = {process.descriptor for process in processes}
    gap = FIRST_SAMPLE_GAP
    while running:
        left = deadline - time.perf_counter()
        if left <= 0:
            raise RunError(f"still running after {timeout:g} s", "timed out")
        if sample:
            left, gap = min(left, gap), min(gap * 1.2, LONGEST_SAMPLE_GAP)
        running.difference_update(select.select(running, [], [], left)[0])
        if sample:  # not before the wait: a program that is not loaded yet holds a few pages
            sample()
    return time.perf_counter() - processes[0].started


class Launcher:
    def __init__(self) -> None:
        self._groups: set[int] = set()
        # A file rather than a pipe, so that the watchdog does not wake during a measurement.
        self._list = os.memfd_create("groups")
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", WATCHDOG, f"/proc/self/fd/{self._list}"],
            stdin=subprocess.PIPE,
            pass_fds=[self._list],
            start_new_session=True,
        )

    def close(self) -> None:
        self._watchdog.communicate()
        os.close(self._list)

    @contextlib.contextmanager
    def start(self, launch: Launch) -> Iterator[Process]:
        process = Process(launch)
        try:
            self._publish(self._groups | {process.pid})
            yield process
        finally:
            self._publish(self._groups - {process.pid})
            process.end()

    def _publish(self, groups: set[int]) -> None:
        self._groups = groups
        text = " ".join(map(str, groups)).ljust(os.fstat(self._list).st_size)
        os.pwrite(self._list, text.encode(), 0)
