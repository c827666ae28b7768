"""Usage: python3 -m bench BUILD [NAME...]

Exits with 1 if a target is missed, and with 2 if a measurement fails.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from bench import hosts, layouts, programs, recovery, remote, servers
from bench.lab import ROOT, SUITES, Lab
from bench.programs import Compute, PerCall
from bench.table import HEADER, Failure, Row
from study.errors import RunError, StudyError
from study.processes import Launcher

MISSED, FAILED = 1, 2
Measure = Callable[[Lab], Iterator[Row | Failure]]

ASPECTS = {
    "latency": servers.latency,
    "idle": servers.idle,
    "busy": servers.busy,
    "levels": servers.levels,
}
PLAIN: dict[str, Measure] = {
    "getppid": PerCall("getppid", "getppid loop", "native", 3_000_000, 3),
    "ptrace": PerCall("ptrace", "getppid loop, --ipmon off", "a bare tracer", 40_000, 2),
    "start": programs.start,
    "hand-over": PerCall("hand-over", "a hand-over", "native on one core", 200_000, 3),
    "xz": Compute("xz", "xz -T1"),
    "bzip2": Compute("bzip2", "bzip2"),
    "gnugo": Compute("gnugo", "gnugo --benchmark"),
    "perl": Compute("perl", "perl"),
    "x264": Compute("x264", "x264 --threads 1"),
    "threads": Compute("xz", "xz -T4", SUITES / "threaded.toml", "two pinned copies", 1.15),
    "memory": programs.memory,
    "firefox": programs.firefox,
    "scale": programs.scale,
    "rollback": recovery.rollback,
    "checkpoints": recovery.checkpoints,
    "injection": recovery.injection,
    "scattered": layouts.scattered,
    "remote": remote.remote,
    **{target.name: partial(servers.throughput, target) for target in servers.TARGETS},
}
MEASURES: dict[str, Measure] = PLAIN | {
    f"{aspect}:{target.name}": partial(function, target)
    for aspect, function in ASPECTS.items()
    for target in servers.TARGETS
}


def choose(names: list[str]) -> list[str]:
    if not names:
        return [name for name in MEASURES if not name.startswith("levels:")]
    chosen = []
    for name in names:
        found = [known for known in MEASURES if name in (known, known.partition(":")[0])]
        if not found:
            known = " ".join([*PLAIN, *(f"{aspect}[:SERVER]" for aspect in ASPECTS)])
            raise StudyError(f"no benchmark is called '{name}'; the names are {known}")
        chosen += found
    return chosen


def chosen_rounds() -> int | None:
    text = os.environ.get("MVEE_BENCH_ROUNDS")
    if text is not None and not (text.isdecimal() and int(text) > 0):
        raise StudyError("MVEE_BENCH_ROUNDS must be a whole number from 1 up")
    return int(text) if text else None


def chosen_level() -> str:
    level = os.environ.get("MVEE_BENCH_IPMON", "full")
    if level not in servers.LEVELS:
        raise StudyError(f"MVEE_BENCH_IPMON must be one of {', '.join(servers.LEVELS)}")
    return level


def lines_of(name: str, lab: Lab) -> Iterator[Row | Failure]:
    try:
        yield from MEASURES[name](lab)
    except RunError as error:
        yield Failure(name, str(error))


def run_isolated(build: Path, name: str) -> int:
    """For a benchmark that changes the network."""
    command = [f"{ROOT}/scripts/isolated.sh", sys.executable, "-Esm", "bench", str(build), name]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, cwd=ROOT, check=False)
    print(done.stdout.removeprefix(f"{HEADER}\n"), end="", flush=True)
    return done.returncode if done.returncode == 0 or done.stdout else FAILED


def main(build: Path, names: list[str]) -> int:
    chosen, rounds, level = choose(names), chosen_rounds(), chosen_level()
    status = 0
    print(HEADER, flush=True)
    with (
        tempfile.TemporaryDirectory(prefix="mvee-bench-") as folder,
        contextlib.closing(Launcher()) as launcher,
    ):
        lab = Lab(build, launcher, Path(folder), rounds, level)
        for name in chosen:
            if name == "remote" and not hosts.is_isolated():
                status = max(status, run_isolated(build, name))
                continue
            for line in lines_of(name, lab):
                print(line, flush=True)
                if isinstance(line, Failure):
                    status = FAILED
                elif line.is_missed:
                    status = max(status, MISSED)
    return status


if __name__ == "__main__":
    try:
        sys.exit(main(Path(sys.argv[1]).absolute(), sys.argv[2:]))
    except (StudyError, OSError) as error:
        print(f"bench: {error}", file=sys.stderr)
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception:  # Python's own status would read as a missed target
        traceback.print_exc()
    sys.exit(FAILED)
