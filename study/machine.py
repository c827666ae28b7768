"""What a study ran on."""

import os
import platform
import subprocess
from pathlib import Path

import psutil
from pydantic import BaseModel

from study.errors import printable
from study.stage import digest_of


class Machine(BaseModel):
    """Runs are comparable only while all of this stays the same."""

    cpu: str
    cores: int
    memory_gib: int
    governor: str | None
    kernel: str
    system: str
    libc: str


class Binary(BaseModel):
    path: str
    sha256: str
    version: str | None


def this_machine() -> Machine:
    cpus = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(":")[2].strip() for line in cpus if line.startswith("model name"))
    governor = Path("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor")
    return Machine(
        cpu=next(models, platform.machine()),
        cores=len(os.sched_getaffinity(0)),
        memory_gib=round(psutil.virtual_memory().total / (1 << 30)),
        governor=governor.read_text().strip() if governor.exists() else None,
        kernel=platform.release(),
        system=platform.freedesktop_os_release()["PRETTY_NAME"],
        libc=" ".join(platform.libc_ver()),
    )


def answer_of(*command: str | Path) -> str | None:
    try:
        output = subprocess.check_output(command, stderr=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError):
        return None
    return printable(output.strip())


def describe_mvee(path: Path) -> Binary:
    version = answer_of(path, "--version")
    return Binary(path=printable(path), sha256=digest_of(path), version=version)


def describe_program(path: Path) -> Binary:
    """Its version is that of the Debian package that owns it, if one does."""
    real = path.resolve()
    version = None
    # dpkg knows some files of /usr/bin only by their old place in /bin.
    if owners := answer_of("dpkg-query", "-S", real) or answer_of(
        "dpkg-query", "-S", str(real).removeprefix("/usr")
    ):
        package = owners.splitlines()[-1].partition(": ")[0]
        version = answer_of("dpkg-query", "-W", "-f", "${Package} ${Version}", package)
    return Binary(path=printable(path), sha256=digest_of(path), version=version)
