"""A node on a host that is poorer than the leader's: in files, room, limits or bandwidth."""

import contextlib
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from bench.hosts import Node
from tests.recovery.running import DIVERGED, MVEE, PATIENCE, wait_until
from tests.remote.running import FAILED, TENANT, descendants, run

MakeNode = Callable[[str], Node]


@pytest.fixture
def work(tmp_path: Path) -> Path:
    """A folder that the node does not see, with a program in it."""
    folder = tmp_path / "work"
    folder.mkdir()
    shutil.copy("/bin/cat", folder)
    return folder


@pytest.fixture
def make_node(key: Path, tmp_path: Path, work: Path) -> Iterator[MakeNode]:
    (tmp_path / "copies").mkdir()
    common = f"mount -t tmpfs none {work} && export TMPDIR={tmp_path / 'copies'}"
    with contextlib.ExitStack() as stack:
        yield lambda prepare: stack.enter_context(
            contextlib.closing(Node(Path(MVEE), key, 2, f"{common} && {prepare}"))
        )


@contextlib.contextmanager
def running_cat(node: Node, work: Path) -> Iterator[subprocess.Popen[bytes]]:
    command = [MVEE, *node.options, "--", str(work / "cat")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as cat:
        assert cat.stdin
        assert cat.stdout
        try:
            cat.stdin.write(b"x")
            assert cat.stdout.read(1) == b"x"
            yield cat
        finally:
            cat.kill()


def test_old_copies_give_way_on_a_small_disk(make_node: MakeNode, work: Path) -> None:
    node = make_node("mount -t tmpfs -o size=10m none $TMPDIR")
    outcome = run(node.options, [TENANT, "map_versions"], work)
    assert (outcome.status, outcome.err) == (0, "")


@pytest.mark.parametrize(("option", "cause"), [("noexec", "noexec"), ("size=4k", "No space")])
def test_an_unfit_folder_is_named(make_node: MakeNode, work: Path, option: str, cause: str) -> None:
    node = make_node(f"mount -t tmpfs -o {option} none $TMPDIR")
    outcome = run(node.options, ["./cat"], work)
    assert outcome.status == FAILED
    assert cause in outcome.err
    assert "TMPDIR on the node" in outcome.err
    assert "says of this mvee" not in outcome.err


def test_a_slow_transfer_is_no_stall(make_node: MakeNode, work: Path) -> None:
    node = make_node(":")
    with (work / "cat").open("ab") as program:
        program.write(bytes(2 << 20))
    shaping = f"qdisc add dev {node.link} root tbf rate 4mbit burst 32k latency 200ms"
    subprocess.run(["tc", *shaping.split()], check=True)
    outcome = run([*node.options, "--stall-timeout", "3"], ["./cat"], work, b"text")
    assert (outcome.status, outcome.out) == (0, b"text")


def test_the_hint_names_a_stale_copy(make_node: MakeNode, work: Path) -> None:
    outcome = run(make_node(":").options, [TENANT, "change_mapped"], work)
    assert (outcome.status, outcome.out) == (DIVERGED, b"")
    assert "a mapped file has changed" in " ".join(outcome.err.split())


def test_the_hint_names_a_low_stack_limit(make_node: MakeNode, work: Path) -> None:
    outcome = run(make_node("ulimit -s 2048").options, [TENANT, "use_much_stack"], work)
    assert outcome.status == DIVERGED
    assert "the node's hard limit of 2048 KiB" in " ".join(outcome.err.split())


def test_a_hangup_under_nohup_ends_no_run(make_node: MakeNode, work: Path) -> None:
    node = make_node('set -- setsid nohup "$@"')
    with running_cat(node, work) as cat:
        os.killpg(node.process.pid, signal.SIGHUP)
        assert cat.communicate(b"y", PATIENCE)[0] == b"y"
        assert cat.returncode == 0


def test_a_killed_session_leaves_no_copies(make_node: MakeNode, work: Path, tmp_path: Path) -> None:
    node = make_node(":")
    with running_cat(node, work):
        assert list((tmp_path / "copies").iterdir())
        os.kill(descendants(node.process.pid)[0], signal.SIGKILL)
        wait_until("the copies to be removed", lambda: not list((tmp_path / "copies").iterdir()))


def test_the_tracers_timer_breaks_no_copy(make_node: MakeNode, work: Path) -> None:
    # With another dynamic linker on the node, each exec makes a copy of its program.
    original = Path("/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2")
    other = work.with_name(original.name)
    other.write_bytes(original.read_bytes()[:-1] + b"x")
    other.chmod(0o755)
    node = make_node(f"mount --bind {other} {original}")
    script = f"echo; read -r go; exec {'env ' * 60} true"
    command = [MVEE, *node.options, "--", "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shell:
        assert shell.stdin
        assert shell.stdout
        assert shell.stdout.readline() == b"\n"
        session = os.pidfd_open(descendants(node.process.pid)[0])
        shell.stdin.close()
        deadline = time.monotonic() + PATIENCE
        with contextlib.suppress(ProcessLookupError):
            while shell.poll() is None and time.monotonic() < deadline:
                signal.pidfd_send_signal(session, signal.SIGSTKFLT)
        os.close(session)
    assert shell.returncode == 0
