"""Targets for servers."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import median

from bench.lab import SUITES, Lab, Results, measure
from bench.table import Failure, Row
from study.errors import RunError
from study.rounds import turns
from study.servers import Server, serving
from study.stage import Stage
from study.suite import NATIVE, Configuration
from study.usage import cpu_seconds

DEFAULT, EXECUTION = "default", "execution"
LEVELS = ("full", "socket-rw", "socket-ro", "nonsocket-rw", "nonsocket-ro", "base", "off")
SHORT_TURNS = {"seconds": "1", "redis_requests": "20000"}
PACED_SECONDS = "2"
SETTLE_SECONDS, IDLE_SECONDS = 0.5, 3
# "None" needs a number, since most servers wake for timers of their own.
IDLE_PERCENT_AT_MOST = 0.1
HTTP = ("GET /page HTTP/1.1\r\nHost: localhost\r\n\r\n", " END")


@dataclass(frozen=True)
class Target:
    name: str
    default_at_most: float
    execution_at_most: float
    exchange: tuple[str, str] | None  # a request and the end of its reply; None for pgbench
    is_tuned: bool = False  # has targets for CPU time and for the calls that trap


TARGETS = (
    Target("nginx", 1.6, 1.3, HTTP, is_tuned=True),
    Target("lighttpd", 1.6, 1.3, HTTP, is_tuned=True),
    Target("redis", 1.6, 1.3, ("SET key value\r\n", "+OK\r\n"), is_tuned=True),
    Target("memcached", 2.5, 2, ("set key 0 0 5\r\nvalue\r\n", "STORED\r\n")),
    Target("apache", 2.5, 2, HTTP),
    Target("postgres", 2.5, 2, None),
)


def stage_for(
    lab: Lab, target: Target, rounds: int, options: dict[str, list[str]], **variables: str
) -> Stage:
    packages = str(lab.build / "servers")
    stage = lab.stage(SUITES / "servers.toml", target.name, rounds, packages=packages, **variables)
    stage.suite.configuration = [
        Configuration(name=name, options=["-N", "2", "--ipmon", lab.ipmon, *words])
        for name, words in options.items()
    ]
    return stage


def request_time(work: str, results: Results, who: str, at_most: float | None) -> Row | Failure:
    try:
        native, monitored = results.seconds(NATIVE) * 1e6, results.seconds(who) * 1e6
    except RunError as error:
        return Failure(work, str(error))
    return Row(work, "native", native, monitored, "us", at_most)


def trapped_percent(stage: Stage, results: Results) -> float:
    """Leaves out the calls of starting and stopping, which depend on no request."""
    with serving(stage, stage.suite.configuration[0]) as unloaded:
        pass
    assert unloaded.report
    fixed = unloaded.report.calls
    shares = []
    for calls in filter(None, (each.calls for each in results.of(DEFAULT))):
        trapped = max(0, calls.monitored - fixed.monitored)
        shares.append(100 * trapped / (trapped + calls.in_process - fixed.in_process))
    return median(shares)


def throughput(target: Target, lab: Lab) -> Iterator[Row | Failure]:
    name = target.name
    stage = stage_for(lab, target, 5, {DEFAULT: [], EXECUTION: ["--policy", "execution"]})
    results = measure(stage)
    first = request_time(f"{name}, a request", results, DEFAULT, target.default_at_most)
    yield first
    yield request_time(f"{name}, execution policy", results, EXECUTION, target.execution_at_most)
    if isinstance(first, Failure):
        return
    native, monitored = (
        median(each.cpu_seconds * 1e6 for each in results.of(who) if each.cpu_seconds)
        for who in (NATIVE, DEFAULT)
    )
    cpu_at_most, trapped_at_most = (1.8, 1) if target.is_tuned else (None, None)
    yield Row(f"{name}, CPU time", "native", native, monitored, "us", cpu_at_most)
    percent = trapped_percent(stage, results)
    yield Row(f"{name}, calls that trap", "none", 0, percent, "%", trapped_at_most, is_excess=True)


def levels(target: Target, lab: Lab) -> Iterator[Row | Failure]:
    options = {level: ["--ipmon", level] for level in LEVELS}
    results = measure(stage_for(lab, target, 3, options, **SHORT_TURNS))
    for level in LEVELS:
        yield request_time(f"{target.name}, --ipmon {level}", results, level, None)


def busy(target: Target, lab: Lab) -> Iterator[Row | Failure]:
    stage = stage_for(lab, target, 3, {DEFAULT: []}, redis_requests="30000")

    def time_request(server: Server) -> float:
        spinner = stage.helper("busy", ["sh", "-c", "while :; do :; done"], server.place)
        with contextlib.ExitStack() as stack:
            for _ in range(2 * len(os.sched_getaffinity(0))):
                stack.enter_context(stage.launcher.start(spinner))
            measurement = server.apply_load(sample_memory=False)
        return measurement.seconds * 1e6

    stage.set_up()
    native, monitored = probe_in_turns(stage, time_request)
    at_most = 2 * target.default_at_most
    yield Row(f"{target.name}, busy cores", "native, as busy", native, monitored, "us", at_most)


def probe_in_turns(stage: Stage, probe: Callable[[Server], float]) -> tuple[float, float]:
    """The medians of the native and of the monitored server."""
    samples: dict[str, list[float]] = {NATIVE: [], DEFAULT: []}
    for _, contender in turns(stage.suite.contenders(stage.benchmark), stage.suite.repeats):
        with serving(stage, contender) as server:
            samples[contender.name].append(probe(server))
    return median(samples[NATIVE]), median(samples[DEFAULT])


def latency(target: Target, lab: Lab) -> Iterator[Row | Failure]:
    stage = stage_for(lab, target, 3, {DEFAULT: []})
    stage.set_up()
    with serving(stage, stage.suite.contenders(stage.benchmark)[0]) as saturated:
        rate = str(round(1 / saturated.apply_load(sample_memory=False).seconds / 3))

    def median_latency(server: Server) -> float:
        if target.exchange:
            client = [f"{lab.build}/bench/paced_client", "{{port}}", rate, PACED_SECONDS]
            output = stage.run_helper("load", [*client, *target.exchange], server.place)
            return median(map(float, output.read_text().split()))
        stage.run_helper("load", [*server.load.command, "--rate", rate, "--log"], server.place)
        (log,) = server.place.scratch.glob("pgbench_log.*")
        return median(float(line.split()[2]) for line in log.read_text().splitlines())

    native, monitored = probe_in_turns(stage, median_latency)
    work = f"{target.name}, latency at {rate}/s"
    yield Row(work, "native", native, monitored, "us", 100, is_excess=True)


def idle(target: Target, lab: Lab) -> Iterator[Row | Failure]:
    def percent_of_a_core(server: Server) -> float:
        server.apply_load(sample_memory=False)  # so that whatever spins under load has begun to
        time.sleep(SETTLE_SECONDS)
        before = cpu_seconds(server.process.pid)
        time.sleep(IDLE_SECONDS)
        return 100 * (cpu_seconds(server.process.pid) - before) / IDLE_SECONDS

    stage = stage_for(lab, target, 1, {DEFAULT: []}, **SHORT_TURNS)
    stage.set_up()
    native, monitored = probe_in_turns(stage, percent_of_a_core)
    work = f"{target.name}, CPU when idle"
    yield Row(work, "two native copies", 2 * native, monitored, "%", IDLE_PERCENT_AT_MOST, True)
