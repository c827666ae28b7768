"""--on-divergence restart, --inject-divergence, and their options."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from tests.recovery.running import COUNTER, DIVERGED, MVEE, PATIENCE, ROLLBACK, Server, wait_until

RESTART = ("--on-divergence", "restart")


def stack_of(pid: str) -> str:
    maps = Path(f"/proc/{pid}/maps").read_text()
    return next(line for line in maps.splitlines() if line.endswith("[stack]")).split()[0]


def test_the_bad_request_leaks_natively_and_ends_the_server_by_default(server: Server) -> None:
    with subprocess.Popen([COUNTER, "accept", str(server.port)]) as server.process:
        assert server.ask_until_answered("leak").startswith("0x")
        server.process.kill()
    server.start_counter("accept")
    assert server.ask("leak") is None
    report = server.finish(DIVERGED)
    assert not report["divergences"][0]["recovered"]
    assert report["recoveries"] == []


def test_each_restart_is_fresh_with_another_layout(server: Server) -> None:
    server.start_counter("threads", *RESTART)
    stacks = set()
    for _ in range(3):
        assert server.ask_until_answered("inc") == "1"
        stacks.add(stack_of(server.ask_until_answered("pid")))
        assert server.ask("leak") is None
    assert len(stacks) == 3
    assert server.ask_until_answered("inc") == "1"
    assert len(server.family()) == 3
    report = server.stop()
    assert report["result"] == "signalled"
    assert [each["recovered"] for each in report["divergences"]] == [True] * 3
    assert [each["action"] for each in report["recoveries"]] == ["restart"] * 3


def test_restarts_back_off_and_have_a_limit(server: Server) -> None:
    server.start(
        [*server.mvee(*RESTART, "--max-restarts", "4", "--inject-divergence", "1"), "true"]
    )
    report = server.finish(DIVERGED)
    assert [each["recovered"] for each in report["divergences"]] == [True] * 4 + [False]
    assert report["result"] == "diverged"
    for recovery, pause in zip(report["recoveries"], (0.02, 0.04, 0.08, 0.16), strict=True):
        assert recovery["injected"]
        assert recovery["seconds"] >= pause
    assert "--max-restarts" in report["errors"][0]


def test_a_restart_ends_every_process_and_inherits_as_the_first_start(server: Server) -> None:
    script = (
        "grep -E 'Sig(Ign|Blk)' /proc/self/status; ulimit -n; echo third >&3; "
        "test -e again && exit 7; : >again; sleep 100 & ldd /bin/true >/dev/null; echo went on"
    )
    outer = 'trap "" USR1 BUS; ulimit -Sn 200; exec "$@" 3>&1'
    done = subprocess.run(
        ["sh", "-c", outer, "sh", *server.mvee(*RESTART), "sh", "-c", script],
        cwd=server.folder,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    lines = done.stdout.splitlines()
    assert done.returncode == 7, done.stderr
    assert lines[2:4] == ["200", "third"]
    assert lines[:4] == lines[4:]


def test_a_program_that_is_asked_to_stop_is_not_restarted(server: Server) -> None:
    script = "trap 'ldd /bin/true >/dev/null; exit' TERM; : >ready; while :; do sleep 0.05; done"
    server.start([*server.mvee(*RESTART), "sh", "-c", script])
    wait_until("the trap", (server.folder / "ready").exists)
    assert server.stop(DIVERGED)["recovery"]["restarts"] == 0
    assert "asked to stop" in server.stderr


def test_a_variant_that_is_killed_leads_to_a_restart(server: Server) -> None:
    server.start_counter("accept", *ROLLBACK)
    assert server.ask("inc") == "1"
    os.kill(server.family()[2], signal.SIGKILL)
    wait_until("the restart", lambda: "restarting" in server.stderr)
    assert server.ask_until_answered("inc") == "1"
    assert server.stop()["recovery"]["restarts"] == 1


def test_a_daemon_is_restarted(server: Server) -> None:
    script = f"{COUNTER} accept {server.port} >/dev/null 2>&1 &"
    subprocess.run(
        [*server.mvee("--daemon", *RESTART, "--max-restarts", "1"), "sh", "-c", script],
        capture_output=True,
        timeout=PATIENCE,
        check=True,
    )
    with subprocess.Popen(["sleep", str(PATIENCE)]) as server.process:  # for connect() to watch
        (server.folder / "stderr").touch()
        for _ in range(2):
            assert server.ask_until_answered("inc") == "1"
            assert server.ask("leak") is None
        server.process.kill()
    wait_until("the report", lambda: '"restarts": 1' in (server.folder / "report.json").read_text())


@pytest.mark.parametrize("level", ["full", "off"])
def test_injection_takes_its_share_of_calls(server: Server, level: str) -> None:
    options = ("--ipmon", level, "--checkpoint-every", "50", "--inject-divergence", "0.1")
    server.start_counter("accept", *ROLLBACK, *options)
    for _ in range(500):
        server.ask("pid")
    report = server.stop()
    calls = report["calls"]["by_call"]
    served = sum(
        sum(calls[name].values()) for name in ("accept", "read", "getpid", "write", "close")
    )
    assert 0.06 < report["recovery"]["rollbacks"] / served < 0.14
    assert (report["calls"]["in_process"] > served / 2) == (level == "full")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--on-divergence pray", "must be kill, restart, rollback or detach"),
        ("--checkpoint-at main", "--checkpoint-at needs --on-divergence rollback"),
        ("--on-divergence restart --checkpoint-every 2", "needs --on-divergence rollback"),
        ("--max-restarts 2", "needs --on-divergence restart or rollback"),
        ("--on-divergence rollback --checkpoint-every 0", "must be a whole number from 1"),
        ("--on-divergence rollback --restart-after -1", "must be a whole number from 1"),
        ("--on-divergence rollback --threads clocks", "use --threads serial"),
        ("--inject-divergence 1.5", "must be a chance from 0 to 1"),
        ("--inject-divergence nan", "must be a chance from 0 to 1"),
    ],
)
def test_bad_usage_is_named(options: str, message: str) -> None:
    done = subprocess.run([MVEE, *options.split(), "true"], capture_output=True, text=True)
    assert done.returncode == 125
    assert re.fullmatch(f"mvee: .*{message}.*\n", done.stderr)
