"""--on-divergence rollback, on a counter server with bugs."""

import contextlib
import itertools
import os
import signal
import socket
import statistics
from pathlib import Path

import pytest

from tests.recovery.running import (
    BUILD,
    COUNTER,
    IS_FULL,
    ROLLBACK,
    ROOT,
    Server,
    ask,
    exchange,
    wait_until,
)

SOURCE = (ROOT / "tests/recovery/counter.c").read_text().splitlines()


def line_with(text: str) -> str:
    return f"counter.c:{next(n for n, line in enumerate(SOURCE, 1) if text in line)}"


def count_through(server: Server, bad_requests: int) -> None:
    pid = server.ask("pid")
    for number in range(1, bad_requests + 1):
        assert server.ask("inc") == str(number)
        assert server.ask("leak" if number % 2 else "astray") is None
    assert server.ask("pid") == pid


def test_the_count_is_exact_through_a_thousand_bad_requests(server: Server) -> None:
    server.start_counter("accept", *ROLLBACK)
    count_through(server, 1000)
    report = server.stop()
    assert (report["result"], report["errors"], report["gaps"]) == ("signalled", [], [])
    assert (report["recovery"]["rollbacks"], report["recovery"]["restarts"]) == (1000, 0)
    assert len(report["recoveries"]) == 1000
    assert len(report["divergences"]) + report["divergences_omitted"] == 1000
    for divergence in report["divergences"]:
        assert divergence["recovered"]
        assert not divergence["effect_performed"]


@pytest.mark.parametrize(
    "case",
    [
        "poll",
        "epoll",
        "edge",
        "threads",
        "pool",
        "epoll -N 3",
        "pool --ipmon off",
        "threads --policy comprehensive",
        "pool --log log",
        "accept --checkpoint-at handle",
        "accept --checkpoint-at accept",
        f"epoll --checkpoint-at {line_with('const int ready = epoll_wait')}",
    ],
)
def test_the_count_is_exact_however_the_server_waits(server: Server, case: str) -> None:
    mode, *options = case.split()
    server.start_counter(mode, *ROLLBACK, *options)
    rounds = 200 if IS_FULL else 40
    count_through(server, rounds)
    assert server.stop()["recovery"]["rollbacks"] == rounds


@pytest.mark.parametrize("mode", ["accept", "pool"])
@pytest.mark.parametrize("kind", ["crash", "stall"])
def test_one_variant_crashes_or_stalls(server: Server, mode: str, kind: str) -> None:
    server.start_counter(mode, *ROLLBACK, *(["--stall-timeout", "1.5"] if kind == "stall" else []))
    for _ in range(20):  # so that IP-MON takes the calls
        assert server.ask("pid")
    # A leader that computes for ever while the others wait in IP-MON does not count as stalled.
    spared = server.family()[1 : 3 if kind == "crash" else 2]
    for number, variant in enumerate(spared, 1):
        maps = Path(f"/proc/{variant}/maps").read_text().splitlines()
        image = next(line for line in maps if line.endswith("/counter")).partition("-")[0]
        assert server.ask("inc") == str(number)
        assert server.ask(f"{kind} {image}") is None
    assert server.ask("inc") == str(len(spared) + 1)
    assert [each["kind"] for each in server.stop()["divergences"]] == [kind] * len(spared)


def holdings(server: Server) -> tuple[int, int, int]:
    """Processes, the descriptors of mvee and its variants, and their memory in KiB."""
    family = server.family()
    descriptors = memory = 0
    for pid in family[:3]:
        descriptors += len(list(Path(f"/proc/{pid}/fd").iterdir()))
        status = Path(f"/proc/{pid}/status").read_text()
        memory += int(status.partition("RssAnon:")[2].split()[0])
    return len(family), descriptors, memory


def test_rollbacks_leave_nothing_behind(server: Server) -> None:
    def attack(times: int) -> tuple[int, int, int]:
        for number in range(times):
            assert server.ask("leak") is None
            if number % 100 == 0:
                assert server.ask("inc") is not None
        with server.connect() as connection:  # the server rests in a read
            assert ask(connection, "pid")
            return holdings(server)

    server.start_counter("accept", *ROLLBACK)
    rollbacks = 10_000 if IS_FULL else 2000
    processes, descriptors, memory = zip(*map(attack, [1100, *[rollbacks // 5] * 5]), strict=True)
    # mvee, the variants, and checkpoints kept or dying
    assert processes[-1] <= 1 + 2 * (1 + 4 + 5)
    assert descriptors[-1] == descriptors[0]
    # A leak shows in every stretch. A stack or heap that reaches a new peak shows in one.
    assert statistics.median(b - a for a, b in itertools.pairwise(memory)) < 48, memory
    assert memory[-1] < memory[0] + 1024, memory
    family = server.family()
    report = server.stop()
    assert [pid for pid in family if Path(f"/proc/{pid}").exists()] == []
    assert len(report["recoveries"]) + report["recoveries_omitted"] == 1100 + rollbacks
    assert (server.folder / "report.json").stat().st_size < 500_000


@pytest.mark.parametrize("mode", ["accept", "epoll"])
@pytest.mark.parametrize(
    "environment", [{}, {"MVEE_TEST_NO_PAGEMAP_SCAN": "1"}], ids=["new", "old"]
)
def test_memory_descriptors_signals_and_threads_come_back(
    server: Server, mode: str, environment: dict[str, str]
) -> None:
    server.start_counter(mode, *ROLLBACK, **environment)
    assert server.ask("furnish") == "ok"
    tasks = Path(f"/proc/{server.ask('pid')}/task")
    threads = len(list(tasks.iterdir()))
    for _ in range(3):
        assert server.ask("havoc") is None
        assert server.ask("havoc") is None
        assert server.ask("inspect") == "intact"
    wait_until("the new thread's end", lambda: len(list(tasks.iterdir())) == threads)
    assert server.stop()["recovery"]["restarts"] == 0


@pytest.mark.parametrize("ipmon", ["full", "off"])
@pytest.mark.parametrize(
    "work",
    [
        "connections",
        "counts",
        "bytes",
        "one_shot_events",
        "fired_watch",
        "whole_reply",
        "broken_reply",
    ],
)
def test_work_under_way_at_a_checkpoint_is_neither_lost_nor_doubled(
    server: Server, work: str, ipmon: str
) -> None:
    options = (*ROLLBACK, "--checkpoint-at", "pass", "--ipmon", ipmon)
    server.start([*server.mvee(*options), str(BUILD / "tests/recovery/under_way"), work, "warm"])
    recovery = server.finish(0)["recovery"]
    assert (recovery["rollbacks"], recovery["restarts"]) == (work != "whole_reply", 0)


def test_pages_that_a_later_child_shares_come_back(server: Server) -> None:
    server.start_counter("accept", *ROLLBACK)
    assert server.ask("furnish") == "ok"
    assert server.ask("havoc fork") is None
    # Memory is inspected first. The child may have used the pipe, so that is left as it is.
    assert server.ask("inspect") in ("intact", "pipe")
    assert server.stop()["recovery"]["restarts"] == 0


@pytest.mark.parametrize("mode", ["poll", "edge", "threads", "pool"])
def test_older_connections_stay_but_the_offenders_ends(server: Server, mode: str) -> None:
    server.start_counter(mode, *ROLLBACK)
    with server.connect() as older:
        for number in range(1, 21):
            assert ask(older, "inc") == str(number)
            with server.connect() as offender:
                assert ask(offender, "pid")
                assert ask(offender, "leak") is None


def test_a_connection_stays_only_if_it_is_in_step(server: Server) -> None:
    server.start_counter("epoll", *ROLLBACK, "--checkpoint-at", "furnish")
    with contextlib.ExitStack() as stack:
        idle, answered, waiting, encrypted, first = (
            stack.enter_context(server.connect()) for _ in range(5)
        )
        for connection in (idle, answered, waiting, encrypted):
            assert ask(connection, "pid")
        assert ask(first, "furnish") == "ok"
        waiting.sendall(b"half\n")
        assert exchange(encrypted, b"\x17\x03\x03\n", b"\n") == b"ok\n"
        assert ask(answered, "inc") == "1"
        newer = stack.enter_context(server.connect())
        assert ask(newer, "inc") == "2"
        assert server.ask("leak") is None
        for connection in (waiting, encrypted, newer):
            assert ask(connection, "pid") is None
        assert ask(answered, "inc") == "1"
        assert ask(idle, "inc") == "2"


def test_an_edge_that_was_reported_but_not_handled_comes_again(server: Server) -> None:
    server.start_counter("edge", *ROLLBACK)
    with server.connect() as offender, server.connect() as bystander:
        assert ask(bystander, "pid")
        assert ask(offender, "pid")
        assert ask(offender, "nap") == "ok"  # so that one wait reports both
        offender.sendall(b"leak\n")
        bystander.sendall(b"inc\n")
        assert bystander.recv(10) == b"1\n"


@pytest.mark.parametrize("location", ["handle", line_with("AFTER THE READ")])
def test_checkpoint_every_counts_passes(server: Server, location: str) -> None:
    server.start_counter(
        "accept", *ROLLBACK, "--checkpoint-at", location, "--checkpoint-every", "10"
    )
    with server.connect() as connection:
        for number in range(1, 26):
            assert ask(connection, "inc") == str(number)
        assert ask(connection, "leak") is None
    # The 21st request had been read at the line, but not at the function's entry.
    assert server.ask("inc") == ("21" if location == "handle" else "22")
    assert server.stop()["recovery"]["checkpoints"] == 3


def test_a_checkpoint_that_holds_the_bad_request_gives_way(server: Server) -> None:
    server.start_counter("accept", *ROLLBACK, "--checkpoint-at", line_with("AFTER THE READ"))
    for number in range(1, 4):
        assert server.ask("inc") == str(number)
        assert server.ask("leak") is None
    assert server.ask("inc") == "4"
    report = server.stop()
    assert report["recovery"]["restarts"] == 0
    assert sum("kept diverging" in each.get("reason", "") for each in report["recoveries"]) == 3
    assert server.stderr.count("a newer checkpoint gave way") == 3


@pytest.mark.parametrize("mode", ["accept", "epoll"])
def test_a_poisoned_state_gives_way_to_an_older_one(server: Server, mode: str) -> None:
    server.start_counter(mode, *ROLLBACK)
    assert [server.ask("inc") for _ in range(3)] == ["1", "2", "3"]
    assert server.ask("poison") == "ok"
    assert int(server.ask_until_answered("inc", attempts=30)) <= 4
    assert server.stop()["recovery"]["restarts"] == 0


def test_a_restart_follows_when_every_checkpoint_is_poisoned(server: Server) -> None:
    server.start_counter("accept", *ROLLBACK, "--checkpoint-at", "furnish")
    assert [server.ask("inc"), server.ask("inc")] == ["1", "2"]
    assert server.ask("poison") == "ok"
    assert server.ask("furnish") is None
    assert server.ask_until_answered("inc") == "1"
    last = server.stop()["recoveries"][-1]
    assert last["action"] == "restart"
    assert "kept diverging" in last["reason"]


@pytest.mark.parametrize(
    ("location", "problem"),
    [("never_called", "never got there"), ("no_such_function", "matches no code")],
)
def test_a_location_that_is_never_reached(server: Server, location: str, problem: str) -> None:
    server.start_counter("accept", *ROLLBACK, "--checkpoint-at", location)
    assert server.ask("inc") == "1"
    assert server.ask("leak") is None
    assert server.ask_until_answered("inc") == "1"
    report = server.stop()
    ((gap,), (recovery,)) = report["gaps"], report["recoveries"]
    assert gap["code"] == "checkpoint-unreached"
    assert problem in gap["message"]
    assert (recovery["action"], recovery["reason"]) == ("restart", "it has no checkpoint yet")
    assert location in server.stderr


@pytest.mark.parametrize(
    ("mode", "line", "reason"),
    [
        ("shared", "leak", "shared memory"),
        ("accept", "deafen", "has been closed since"),
        ("accept", "demote", "no checkpoint since setfsuid"),
    ],
)
def test_what_cannot_be_rolled_back_is_restarted(
    server: Server, mode: str, line: str, reason: str
) -> None:
    server.start_counter(mode, *ROLLBACK)
    assert server.ask("inc") == "1"
    assert server.ask(line) is None
    assert server.ask_until_answered("inc") == "1"
    (recovery,) = server.stop()["recoveries"]
    assert recovery["action"] == "restart"
    assert reason in recovery["reason"]


def test_restart_after_a_number_of_rollbacks(server: Server) -> None:
    server.start_counter("accept", *ROLLBACK, "--restart-after", "2", "--max-restarts", "1")
    for _ in range(2):
        for number in range(1, 4):
            assert server.ask_until_answered("inc") == str(number)
            assert server.ask("leak") is None
    assert server.ask_until_answered("inc") == "1"
    actions = [each["action"] for each in server.stop()["recoveries"]]
    assert actions == ["rollback", "rollback", "restart"] * 2


def test_a_forked_worker_is_ended_alone(server: Server) -> None:
    server.start_counter("fork", *ROLLBACK)
    with server.connect() as other:
        assert ask(other, "inc") == "1"
        assert server.ask("leak") is None
        assert ask(other, "inc") == "2"
    assert [each["action"] for each in server.stop()["recoveries"]] == ["end-worker"]


def test_a_server_that_is_not_the_first_process(server: Server) -> None:
    server.start([*server.mvee(*ROLLBACK), "sh", "-c", f"{COUNTER} epoll {server.port}; exit 9"])
    count_through(server, 30)
    assert len(server.family()) <= 1 + 2 * (2 + 5 + 5)
    os.kill(int(server.ask_until_answered("pid")), signal.SIGTERM)
    assert server.finish(9)["recovery"]["restarts"] == 0


def test_a_signal_whose_handling_is_undone_comes_again(server: Server) -> None:
    server.start_counter("accept", *ROLLBACK, "--checkpoint-every", "1000")
    with server.connect() as connection:
        assert ask(connection, "hangups") == "0"
        os.kill(server.pid, signal.SIGHUP)
        wait_until("the handler", lambda: ask(connection, "hangups") == "1")
        assert ask(connection, "leak") is None
    wait_until("the handler", lambda: server.ask("hangups") == "1")


def test_a_connection_that_the_server_closes_ends_at_once(server: Server) -> None:
    server.start_counter("epoll", *ROLLBACK)
    with server.connect() as connection:
        assert ask(connection, "inc") == "1"
        connection.shutdown(socket.SHUT_WR)
        assert connection.recv(1) == b""
