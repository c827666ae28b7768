"""Servers whose follower is on a node, at the other end of a veth pair."""

import contextlib
from collections.abc import Iterator

from bench.hosts import Node, write_key
from bench.lab import Lab, measure
from bench.servers import DEFAULT, EXECUTION, TARGETS, request_time, stage_for
from bench.table import Failure, Row

SERVERS = ("nginx", "redis")
DEFAULT_AT_MOST, EXECUTION_AT_MOST = 4, 1.8


def remote(lab: Lab) -> Iterator[Row | Failure]:
    with contextlib.closing(Node(lab.mvee, write_key(lab.folder / "key"))) as node:
        options = {DEFAULT: node.options, EXECUTION: [*node.options, "--policy", "execution"]}
        for target in (each for each in TARGETS if each.name in SERVERS):
            results = measure(stage_for(lab, target, 5, options))
            name = f"{target.name}, remote"
            yield request_time(name, results, DEFAULT, DEFAULT_AT_MOST)
            yield request_time(f"{name}, execution", results, EXECUTION, EXECUTION_AT_MOST)
