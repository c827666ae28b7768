"""Counts how often each layout stops or defuses the buggy programs of tests/scattered/bugs.

Prints the table of docs/security.md. Exits with 1 if a program does no harm natively, or if a
target is missed, and with 2 if a run goes wrong.
"""

import argparse
import math
import os
import resource
import subprocess
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

NATIVE, SCATTERED, PADDED = "Native", "`scattered`", "Padded"
SIGNS_OF_HARM = (b"SECRET", b"HARM")
OWN_FAILURES = (125, 126, 127)
# The share of a kind's runs that may do harm.
TARGETS = {
    ("heap, linear", SCATTERED): 0,
    ("heap, skipping", SCATTERED): 0.01,
    ("heap, use after free", SCATTERED): 0.01,
    ("heap, double free", SCATTERED): 0.01,
    ("heap, uninitialised", SCATTERED): 0.01,
    ("heap, partial pointer", SCATTERED): 0.01,
    ("between mappings", SCATTERED): 0.01,
    ("stack", PADDED): 0.01,
}


def commands_in(build: Path) -> dict[str, list[str]]:
    plain, padded = (f"{build}/tests/scattered/{name}" for name in ("bugs", "padded_bugs"))
    layout = [f"{build}/mvee", "--layout"]
    return {
        NATIVE: [plain],
        **{f"`{name}`": [*layout, name, plain] for name in ("mirrored", "scattered")},
        PADDED: [*layout, "scattered", "--variant-exec", f"1={padded}.1", padded],
    }


def does_harm(command: list[str]) -> bool:
    # The environment may ask malloc to fill memory, as meson's does.
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, timeout=120, env={"LANG": "C"}
    )
    if done.returncode in OWN_FAILURES:
        raise OSError(f"{' '.join(command)}: {done.stderr.decode(errors='replace').strip()}")
    return any(sign in done.stdout for sign in SIGNS_OF_HARM)


def programs_by_kind(native: list[str]) -> dict[str, list[str]]:
    programs = defaultdict(list)
    for line in subprocess.check_output(native, text=True).splitlines():
        name, kind = line.split(maxsplit=1)
        programs[kind].append(name)
    return programs


def measure(build: Path, runs: int) -> list[str]:
    """Prints the table, and returns what falls short."""
    commands = commands_in(build)
    print("| Kind | Program |", " | ".join(commands), "|")
    print("|---" * (2 + len(commands)) + "|")
    shortfalls = []
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for kind, names in programs_by_kind(commands[NATIVE]).items():
            totals: Counter[str] = Counter()
            for name in names:
                harms = {
                    column: sum(pool.map(does_harm, [[*command, name]] * runs))
                    for column, command in commands.items()
                    # The padded builds have the same heap.
                    if column != PADDED or not kind.startswith("heap")
                }
                totals.update(harms)
                cells = (str(runs - harms[each]) if each in harms else "" for each in commands)
                label = kind.capitalize() if name == names[0] else ""
                print(f"| {label} | `{name}` |", " | ".join(cells), "|", flush=True)
                if harms[NATIVE] < runs:
                    shortfalls.append(f"{name} does not always do harm natively")
            shortfalls += [
                f"{kind}: {totals[column]} of {runs * len(names)} runs did harm under {column}"
                for (of, column), share in TARGETS.items()
                if of == kind and totals[column] > math.ceil(share * runs * len(names))
            ]
    return shortfalls


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m bench.detection", description=__doc__)
    parser.add_argument("build", type=Path, help="the build directory")
    parser.add_argument("--runs", type=int, default=100, help="of each program under each layout")
    arguments = parser.parse_args()
    if arguments.runs < 1:
        parser.error("--runs must be 1 or more")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        shortfalls = measure(arguments.build.absolute(), arguments.runs)
    except (OSError, subprocess.SubprocessError) as error:
        print(f"detection: {error}", file=sys.stderr)
        return 2
    for shortfall in shortfalls:
        print(f"detection: {shortfall}", file=sys.stderr)
    return 1 if shortfalls else 0


if __name__ == "__main__":
    sys.exit(main())
