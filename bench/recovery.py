"""Targets for checkpoints and rollbacks."""

import contextlib
import dataclasses
import json
import os
import signal
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from bench.lab import Lab
from bench.servers import HTTP, TARGETS, stage_for
from bench.table import Failure, Row
from study.errors import RunError
from study.processes import wait_for
from study.rounds import turns
from study.servers import POLL_SECONDS, STOP_SECONDS, Server, free_port
from study.stage import Place, Stage
from study.suite import NATIVE, Configuration

SECONDS = "1"
CONNECTIONS = 10
VARIANTS = 2
ROLLBACK = ["--on-divergence", "rollback"]
INJECT = ["--inject-divergence", "0.01"]
SET = ("SET key value\r\n", "+OK\r\n")
A8_SHARE_OF_NATIVE = 0.15


def stage_of(lab: Lab, name: str, options: dict[str, list[str]]) -> Stage:
    stage = stage_for(lab, next(each for each in TARGETS if each.name == name), 3, options)
    stage.set_up()
    return stage


@contextlib.contextmanager
def surviving(stage: Stage, configuration: Configuration, **environment: str) -> Iterator[Server]:
    """As study.servers.serving, for a server that may diverge."""
    assert stage.benchmark.load
    with tempfile.TemporaryDirectory(prefix="mvee-bench-") as scratch:
        Path(scratch).chmod(0o1777)
        place = Place(Path(scratch), free_port())
        launch = stage.subject(configuration, place)
        launch = dataclasses.replace(launch, environment=launch.environment | environment)
        with stage.launcher.start(launch) as process:
            server = Server(stage, stage.benchmark.load, place, process, is_monitored=False)
            server.wait_until_ready()
            yield server
            os.kill(process.pid, signal.SIGTERM)
            wait_for([process], STOP_SECONDS)


def request_time(lab: Lab, server: Server, exchange: tuple[str, str], connections: int) -> float:
    client = [f"{lab.build}/bench/hardy_client", "{{port}}", str(connections), SECONDS, *exchange]
    rate = float(server.stage.run_helper("load", client, server.place).read_text())
    if rate == 0:
        raise RunError("no request was answered")
    return 1e6 / rate


def report_of(stage: Stage, count: str) -> Any:
    report = json.loads(stage.report.read_text())
    if report["recovery"][count] == 0 or report["recovery"]["restarts"] != 0:
        raise RunError(f"there should be {count} and no restarts, not {report['recovery']}")
    return report


def native_fork_time(lab: Lab, stage: Stage) -> float:
    native = stage.suite.contenders(stage.benchmark)[0]
    with surviving(stage, native, LD_PRELOAD=f"{lab.build}/bench/libfork_timer.so") as server:
        request_time(lab, server, HTTP, CONNECTIONS)
        os.kill(server.process.pid, signal.SIGURG)
        result = server.place.scratch / "fork.time"
        deadline = time.monotonic() + STOP_SECONDS
        while not result.exists():
            if time.monotonic() > deadline:
                raise RunError("the native server did not time its forks")
            time.sleep(POLL_SECONDS)
        return float(result.read_text())


def rollback(lab: Lab) -> Iterator[Row | Failure]:
    stage = stage_of(lab, "nginx", {"rollback": [*ROLLBACK, *INJECT]})
    forks, rollbacks = [], []
    for _ in range(stage.suite.repeats):
        forks.append(native_fork_time(lab, stage))
        with surviving(stage, stage.suite.configuration[0]) as server:
            request_time(lab, server, HTTP, CONNECTIONS)
        recoveries = report_of(stage, "rollbacks")["recoveries"]
        rollbacks.append(median(each["seconds"] for each in recoveries) * 1e6)
    fork = median(forks)
    at_most = round(3 * VARIANTS + 1000 / fork, 2)
    yield Row("nginx, a rollback", "a fork and exit", fork, median(rollbacks), "us", at_most)


def checkpoints(lab: Lab) -> Iterator[Row | Failure]:
    # nginx calls this function once for each request.
    place = ["--checkpoint-at", "ngx_http_process_request", "--checkpoint-every", "1000"]
    stage = stage_of(lab, "nginx", {"without": [], "with": [*ROLLBACK, *place]})
    times: dict[str, list[float]] = {"without": [], "with": []}
    for _, configuration in turns(stage.suite.configuration, 3 * stage.suite.repeats):
        with surviving(stage, configuration) as server:
            request_time(lab, server, HTTP, CONNECTIONS)  # until the hot sites are rewritten
            times[configuration.name].append(request_time(lab, server, HTTP, CONNECTIONS))
        if configuration.name == "with":
            report_of(stage, "checkpoints")
    without, with_them = median(times["without"]), median(times["with"])
    yield Row("nginx, checkpoint every 1,000", "mvee without", without, with_them, "us", 1.11)


def injection(lab: Lab) -> Iterator[Row | Failure]:
    stage = stage_of(lab, "redis", {"rollback": [*ROLLBACK, "--checkpoint-every", "1000", *INJECT]})
    times: dict[tuple[str, int], list[float]] = {}
    for _, contender in turns(stage.suite.contenders(stage.benchmark), stage.suite.repeats):
        with surviving(stage, contender) as server:
            request_time(lab, server, SET, 1)  # the first rollbacks are explained, which is slow
            for connections in (1, CONNECTIONS):
                each = request_time(lab, server, SET, connections)
                times.setdefault((contender.name, connections), []).append(each)
        if contender.name != NATIVE:
            report_of(stage, "rollbacks")
    for connections in (1, CONNECTIONS):
        native, hostile = (median(times[who, connections]) for who in (NATIVE, "rollback"))
        work = f"redis, 1% divergent, {connections} at once"
        yield Row(work, "native", native, hostile, "us", round(1 / A8_SHARE_OF_NATIVE, 2))
