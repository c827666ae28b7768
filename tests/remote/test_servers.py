"""Servers with a remote follower: under load, with leaks, and with restarts and rollbacks."""

import os
import signal
from pathlib import Path

import pytest

from bench.hosts import Node
from tests.recovery import test_rollback, test_servers
from tests.recovery.running import BUILD, DIVERGED, IS_FULL, ROLLBACK, ROOT, Server, exchange
from tests.remote.running import followers_on

LOADS = {
    "nginx": test_servers.get_page,
    "nginx_workers": test_servers.get_page,
    "lighttpd": test_servers.get_page,
    "redis": test_servers.use_redis,
    "memcached": test_servers.use_memcached,
}
ADDRESS_SCRIPT = b'EVAL "return tostring({})" 0\r\n'


def start(server: Server, name: str, options: list[str]) -> None:
    if name in ("nginx_workers", "lighttpd", "memcached") and not can_change_user():
        pytest.skip("the server changes its user, which this user namespace does not allow")
    (server.folder / "www").mkdir()
    (server.folder / "www/page").write_bytes(test_servers.PAGE)
    (server.folder / "www/large").write_bytes(test_servers.LARGE)
    script = [str(ROOT / "tests/servers/start.sh"), str(BUILD / "servers"), name, str(server.port)]
    server.start([*script, *server.mvee(*options)])


def can_change_user() -> bool:
    return int(Path("/proc/self/uid_map").read_text().split()[2]) > 1


@pytest.mark.parametrize("policy", ["disclosure", "execution"] if IS_FULL else ["disclosure"])
@pytest.mark.parametrize("name", list(LOADS))
def test_a_server_answers_rightly(node: Node, server: Server, name: str, policy: str) -> None:
    start(server, name, [*node.options, "--policy", policy])
    report = test_servers.put_under_load(server, LOADS[name])
    assert (report["result"], report["divergences"], report["errors"]) == ("exited", [], [])
    assert report["calls"]["in_process"] > 0


def test_redis_is_stopped_before_it_tells_an_address(node: Node, server: Server) -> None:
    start(server, "redis", node.options)
    with server.connect() as connection:
        for _ in range(600):  # so that its replies are deferred
            assert exchange(connection, b"PING\r\n", b"\n") == b"+PONG\r\n"
        assert exchange(connection, ADDRESS_SCRIPT, b"\n") is None
    (divergence,) = server.finish(DIVERGED)["divergences"]
    assert (divergence["kind"], divergence["effect_performed"]) == ("address", False)


def test_redis_keeps_its_data_through_rollbacks(node: Node, server: Server) -> None:
    start(server, "redis", [*node.options, *ROLLBACK])
    with server.connect() as connection:
        for number in range(1, 11):
            assert exchange(connection, b"INCR n\r\n", b"\n") == b":%d\r\n" % number
            with server.connect() as offender:
                assert exchange(offender, ADDRESS_SCRIPT, b"\n") is None
    recovery = server.stop(0)["recovery"]
    assert (recovery["rollbacks"], recovery["restarts"]) == (10, 0)


@pytest.mark.parametrize("name", ["nginx", "lighttpd", "redis"])
def test_replies_are_right_despite_injected_divergences(
    node: Node, server: Server, name: str
) -> None:
    injection = ["--checkpoint-every", "20", "--inject-divergence", "0.005"]
    start(server, name, [*node.options, *ROLLBACK, *injection])
    report = test_servers.put_under_load(server, LOADS[name])
    assert (report["result"], report["recovery"]["restarts"]) == ("exited", 0)
    assert report["recovery"]["rollbacks"] > 0
    assert [each for each in report["divergences"] if "injected" not in each["summary"]] == []


@pytest.mark.parametrize(
    "case", ["accept", "epoll", "threads", "pool", "pool --ipmon off", "epoll -N 3"]
)
def test_a_count_is_exact_through_rollbacks(node: Node, server: Server, case: str) -> None:
    mode, *options = case.split()
    server.start_counter(mode, *node.options, *ROLLBACK, *options)
    rounds = 100 if IS_FULL else 30
    test_rollback.count_through(server, rounds)
    report = server.stop()
    assert (report["recovery"]["rollbacks"], report["recovery"]["restarts"]) == (rounds, 0)


def test_a_restart_starts_the_remote_follower_again(own_node: Node, server: Server) -> None:
    server.start_counter("epoll", *own_node.options, "--on-divergence", "restart")
    for _ in range(2):
        assert server.ask_until_answered("inc") == "1"
        assert server.ask("leak") is None
    assert server.ask_until_answered("inc") == "1"
    (follower,) = followers_on(own_node)
    os.kill(follower, signal.SIGKILL)
    assert server.ask_until_answered("inc") == "1"
    report = server.stop()
    assert [each["kind"] for each in report["divergences"]] == ["address", "address", "killed"]
    assert report["recovery"]["restarts"] == 3
    assert own_node.log.count("following") == 4
