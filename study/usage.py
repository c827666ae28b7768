"""The memory and CPU time of a process with all its descendants."""

import contextlib
import re
import time
from pathlib import Path

import psutil

GONE = (OSError, psutil.NoSuchProcess)


def family_of(pid: int) -> list[int]:
    """Faster than psutil's, which reads every process on the machine."""
    family = [pid]
    for member in family:
        with contextlib.suppress(OSError):
            for thread in Path(f"/proc/{member}/task").iterdir():
                with contextlib.suppress(OSError):
                    family += map(int, (thread / "children").read_bytes().split())
    return family


def bytes_in(text: bytes, key: bytes) -> int:
    found = re.search(rb"^%b:\s+(\d+) kB" % key, text, re.MULTILINE)
    return int(found[1]) * 1024 if found else 0


def resident_bytes(pid: int) -> int:
    """Shared memory, such as the replication buffer, counts once."""
    total = 0
    for member in family_of(pid):
        with contextlib.suppress(OSError):
            status = Path(f"/proc/{member}/status").read_bytes()
            shared = bytes_in(status, b"RssShmem")
            if shared:
                with contextlib.suppress(PermissionError):
                    rollup = Path(f"/proc/{member}/smaps_rollup").read_bytes()
                    shared = bytes_in(rollup, b"Pss_Shmem")
            total += bytes_in(status, b"RssAnon") + bytes_in(status, b"RssFile") + shared
    return total


class PeakMemory:
    def __init__(self, pids: list[int]) -> None:
        self._pids = pids
        self.bytes = 0

    def sample(self) -> None:
        self.bytes = max(self.bytes, sum(map(resident_bytes, self._pids)))


def cpu_seconds(pid: int) -> float:
    """Includes the children that have been waited for."""
    total = 0.0
    for member in family_of(pid):
        with contextlib.suppress(*GONE):
            times = psutil.Process(member).cpu_times()
            # This is clock_getcpuclockid, which counts nanoseconds where /proc counts ticks.
            total += time.clock_gettime(~member << 3 | 2)
            total += times.children_user + times.children_system
    return total
