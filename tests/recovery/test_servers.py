"""Debian's servers answer correctly while 1% of their calls count as divergent."""

import itertools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest

from tests.recovery.running import BUILD, IS_FULL, ROLLBACK, ROOT, Server, exchange

CLIENTS = 4
REPLIES = 1000 if IS_FULL else 150  # for each client
PAGE = b" ".join(b"%d" % number for number in range(1000)) + b" END"
LARGE = b" ".join(b"%d" % number for number in range(100_000)) + b" END"
# A request, the end of its reply, and whether the reply is right.
Exchange = tuple[bytes, bytes, Callable[[bytes], bool]]


def get_page(_client: int, number: int) -> Exchange:
    name, page = (b"large", LARGE) if number % 50 == 49 else (b"page", PAGE)
    return (
        b"GET /%s HTTP/1.1\r\nHost: localhost\r\n\r\n" % name,
        b" END",
        lambda reply: reply.startswith(b"HTTP/1.1 200") and reply.partition(b"\r\n\r\n")[2] == page,
    )


def use_redis(client: int, number: int) -> Exchange:
    value = b"%05d-END" % number
    return (
        b"SET k%d %s\r\nGET k%d\r\n" % (client, value, client),
        b"END\r\n",
        lambda reply: reply == b"+OK\r\n$9\r\n%s\r\n" % value,
    )


def use_memcached(client: int, number: int) -> Exchange:
    value = b"%05d" % number
    return (
        b"set k%d 0 0 5\r\n%s\r\nget k%d\r\n" % (client, value, client),
        b"END\r\n",
        lambda reply: reply == b"STORED\r\nVALUE k%d 0 5\r\n%s\r\nEND\r\n" % (client, value),
    )


def start(server: Server, name: str, *options: str) -> None:
    (server.folder / "www").mkdir()
    (server.folder / "www/page").write_bytes(PAGE)
    (server.folder / "www/large").write_bytes(LARGE)
    script = [str(ROOT / "tests/servers/start.sh"), str(BUILD / "servers"), name, str(server.port)]
    server.start([*script, *server.mvee(*ROLLBACK, *options)])


def put_under_load(server: Server, exchanges: Callable[[int, int], Exchange]) -> Any:
    def run_client(client: int) -> None:
        answered = 0
        numbers = itertools.count()
        while answered < REPLIES:
            with server.connect() as connection:
                for number in numbers:
                    assert number < 20 * REPLIES, "too few requests are answered"
                    request, end, is_right = exchanges(client, number)
                    if answered == REPLIES or (reply := exchange(connection, request, end)) is None:
                        break
                    assert is_right(reply), reply[:300]
                    answered += 1

    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(run_client, range(CLIENTS)))
    # lighttpd exits with 1 if it has not yet noticed that every client has gone.
    return server.stop(0, 1)


@pytest.mark.parametrize("every", ["1", "50"])
@pytest.mark.parametrize(
    ("name", "exchanges"),
    [
        ("nginx", get_page),
        ("lighttpd", get_page),
        ("redis", use_redis),
        ("memcached", use_memcached),
    ],
)
def test_replies_are_right_despite_injected_divergences(
    server: Server, name: str, exchanges: Callable[[int, int], Exchange], every: str
) -> None:
    start(server, name, "--checkpoint-every", every, "--inject-divergence", "0.01")
    report = put_under_load(server, exchanges)
    assert report["result"] == "exited"
    assert report["recovery"]["rollbacks"] > 0
    assert report["recovery"]["restarts"] == 0
    assert [each for each in report["divergences"] if "injected" not in each["summary"]] == []


def test_redis_keeps_its_data_when_it_is_asked_for_an_address(server: Server) -> None:
    start(server, "redis")
    with server.connect() as connection:
        for number in range(1, 21):
            assert exchange(connection, b"INCR n\r\n", b"\n") == b":%d\r\n" % number
            with server.connect() as offender:
                script = b"EVAL \"redis.call('incr', 'n') return tostring({})\" 0\r\n"
                assert exchange(offender, script, b"\n") is None
    assert server.stop(0)["recovery"]["rollbacks"] == 20
