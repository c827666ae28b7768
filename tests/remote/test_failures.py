"""Whatever befalls the link or the node, the run ends with a message and has no further effect."""

import contextlib
import os
import signal
import socket
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest

from bench.hosts import Node, ip, write_key
from tests.recovery.running import DIVERGED, MVEE, PATIENCE, wait_until
from tests.remote.running import FAILED, TENANT, descendants, followers_on, run


def assert_refused(options: list[str], folder: Path, *causes: str) -> None:
    outcome = run(options, ["touch", "effect"], folder)
    assert outcome.status == FAILED
    assert len(outcome.err.splitlines()) == 1, outcome.err
    for cause in causes:
        assert cause in outcome.err
    assert not (folder / "effect").exists()


def test_a_wrong_key(own_node: Node, tmp_path: Path) -> None:
    other = ["--key-file", str(write_key(tmp_path / "other"))]
    assert_refused([*own_node.options, *other], tmp_path, own_node.address, "has another key")
    wait_until("the node's message", lambda: "has another key" in own_node.log)
    assert "following" not in own_node.log
    assert run(own_node.options, ["true"], tmp_path).status == 0


def test_a_key_is_the_same_however_it_is_saved(node: Node, key: Path, tmp_path: Path) -> None:
    for text in (key.read_text().strip(), "\ufeff" + key.read_text().strip() + " \r\n\r\n"):
        saved = ["--key-file", str(write_key(tmp_path / "saved", text))]
        assert run([*node.options, *saved], ["true"], tmp_path).status == 0


@pytest.mark.parametrize(
    ("text", "mode", "cause"),
    [(None, 0o640, "chmod 600"), (None, 0o604, "chmod 600"), ("secret\n", 0o600, "openssl rand")],
)
def test_an_unfit_key_file(node: Node, tmp_path: Path, text: str, mode: int, cause: str) -> None:
    unfit = write_key(tmp_path / "unfit", text)
    unfit.chmod(mode)
    assert_refused([*node.options, "--key-file", str(unfit)], tmp_path, cause)
    command = [MVEE, "node", "--listen", "127.0.0.1:0", "--key-file", str(unfit)]
    done = subprocess.run(command, capture_output=True, timeout=PATIENCE, check=False)
    assert done.returncode == FAILED
    assert cause in done.stderr.decode()


def test_no_node(key: Path, tmp_path: Path) -> None:
    for host in ("127.0.0.1", "localhost"):
        options = ["--remote", f"{host}:7401", "--key-file", str(key)]
        assert_refused(options, tmp_path, f"cannot use the node {host}:7401", "refused")


def test_silent_strangers_keep_no_leader_out(own_node: Node, tmp_path: Path) -> None:
    host, port = own_node.address.split(":")
    with contextlib.ExitStack() as stack:
        for _ in range(80):
            stranger = stack.enter_context(socket.create_connection((host, int(port))))
        stranger.sendall(b"GET / HTTP/1.0\r\n\r\n")
        assert run(own_node.options, ["true"], tmp_path).status == 0
        wait_until("strangers to give way", lambda: len(descendants(own_node.process.pid)) <= 64)
    wait_until("the node's message", lambda: "no mvee that has the key" in own_node.log)


def harm_midway(
    options: list[str], folder: Path, ticks: int, harm: Callable[[], object]
) -> tuple[int, str]:
    """The program has had `ticks` effects when the harm is done, and must have no more."""
    with subprocess.Popen(
        [MVEE, *options, "--", TENANT, "tick"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        cwd=folder,
        bufsize=0,
    ) as process:
        assert process.stdin
        assert process.stdout
        try:
            for _ in range(ticks):
                process.stdin.write(b"x")
                assert process.stdout.read(1) == b"x"
            harm()
            out, err = process.communicate(b"x", PATIENCE)
        finally:
            process.kill()
    assert (out, (folder / "ticks").stat().st_size) == (b"", ticks)
    return process.returncode, err.decode()


@pytest.mark.parametrize("ticks", [1, 100])  # by GHUMVEE, and by IP-MON
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_node(own_node: Node, tmp_path: Path, number: int, ticks: int) -> None:
    def kill_node() -> None:
        family = descendants(own_node.process.pid)
        own_node.process.send_signal(number)
        own_node.process.wait(PATIENCE)
        wait_until("its follower to die", lambda: not any(map(is_alive, family)))

    status, err = harm_midway(own_node.options, tmp_path, ticks, kill_node)
    assert status == FAILED
    assert err.startswith(f"mvee: lost variant 1 on the node {own_node.address}")
    assert "the node has been stopped" in err


def is_alive(pid: int) -> bool:
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def test_a_killed_session(own_node: Node, tmp_path: Path) -> None:
    def kill_session() -> None:
        os.kill(descendants(own_node.process.pid)[0], signal.SIGKILL)

    status, err = harm_midway(own_node.options, tmp_path, 100, kill_session)
    assert status == FAILED
    assert "it has closed the link" in err


def test_a_cut_link(own_node: Node, tmp_path: Path) -> None:
    status, err = harm_midway(
        own_node.options, tmp_path, 100, lambda: ip(f"link set {own_node.link} down")
    )
    assert status == FAILED
    assert "the link is cut" in err
    wait_until("the node to notice", lambda: not descendants(own_node.process.pid))


@pytest.mark.parametrize("ticks", [1, 100])
def test_a_killed_follower(own_node: Node, tmp_path: Path, ticks: int) -> None:
    status, err = harm_midway(
        own_node.options,
        tmp_path,
        ticks,
        lambda: os.kill(followers_on(own_node)[0], signal.SIGKILL),
    )
    assert status == DIVERGED
    assert "variant 1 was killed" in err


def test_a_stopped_node_is_a_stall(own_node: Node, tmp_path: Path) -> None:
    def stop_session() -> None:
        session = descendants(own_node.process.pid)[0]
        os.kill(session, signal.SIGSTOP)
        tasks = list(Path(f"/proc/{session}/task").glob("*/stat"))
        wait_until("it to stop", lambda: all(") T " in task.read_text() for task in tasks))

    try:
        status, err = harm_midway(
            [*own_node.options, "--stall-timeout", "3"], tmp_path, 100, stop_session
        )
    finally:
        for pid in descendants(own_node.process.pid)[:1]:
            os.kill(pid, signal.SIGCONT)
    assert status == DIVERGED
    assert "stalled: variant 1 kept the others waiting" in err
