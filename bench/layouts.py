"""What the scattered layout costs, against the mirrored one."""

from collections.abc import Iterator
from statistics import geometric_mean, median

from bench.lab import SUITES, Lab
from bench.programs import megabytes_after_each_batch
from bench.table import Row
from study.commands import run_command
from study.errors import RunError
from study.rounds import turns
from study.servers import run_server
from study.stage import Stage
from study.suite import Configuration
from study.verdict import check_output

LAYOUTS = [
    Configuration(name=name, options=["-N", "2", "--layout", name])
    for name in ("mirrored", "scattered")
]
COMPUTE = ("xz", "bzip2", "gnugo", "perl", "x264")
TIME_AT_MOST, MEMORY_AT_MOST = 1.10, 1.5


def compare(stage: Stage) -> tuple[Row, Row]:
    """The time and the memory. Sampling the one would disturb the other, so it has its own run."""
    stage.set_up()
    name, is_server = stage.benchmark.name, stage.benchmark.load is not None
    run = run_server if is_server else run_command
    mirrored, scattered = (run(stage, layout, True) for layout in LAYOUTS)
    check_output(scattered.digests, mirrored.digests, "the mirrored run")
    if not mirrored.peak_bytes or not scattered.peak_bytes:
        raise RunError(f"{name} ended before its memory was sampled")
    samples: dict[str, list[float]] = {layout.name: [] for layout in LAYOUTS}
    for _, layout in turns(LAYOUTS, stage.suite.repeats):
        samples[layout.name].append(run(stage, layout, False).seconds)
    unit, scale = ("us", 1e6) if is_server else ("s", 1)
    before, after = (median(each) * scale for each in samples.values())
    return (
        Row(f"{name}, scattered", "mirrored", before, after, unit, None),
        memory_row(name, mirrored.peak_bytes / 1e6, scattered.peak_bytes / 1e6),
    )


def memory_row(name: str, mirrored: float, scattered: float) -> Row:
    return Row(f"{name}, scattered, memory", "mirrored", mirrored, scattered, "MB", MEMORY_AT_MOST)


def scattered(lab: Lab) -> Iterator[Row]:
    stages = [lab.stage(SUITES / "compute.toml", name, 5) for name in COMPUTE]
    packages = str(lab.build / "servers")
    stages.append(lab.stage(SUITES / "servers.toml", "nginx", 5, packages=packages))
    ratios = []
    for stage in stages:
        time, memory = compare(stage)
        ratios.append(time.result)
        yield from (time, memory)
    yield Row("scattered, geometric mean", "mirrored", 1, geometric_mean(ratios), "x", TIME_AT_MOST)

    before, after = (
        megabytes_after_each_batch([str(lab.mvee), *layout.options, f"{lab.build}/bench/blocks"])[0]
        for layout in LAYOUTS
    )
    yield memory_row("10M blocks", before, after)
