"""Programs run as natively with their follower in another network namespace, and leaks do not."""

import contextlib
import shutil
from pathlib import Path

import pytest

from bench.hosts import Node
from tests.recovery.running import DIVERGED, IS_FULL, MVEE, wait_until
from tests.remote.running import (
    OTHER_TENANT,
    PROGRAMS,
    TENANT,
    UNMATCHED,
    as_native,
    descendants,
    matching,
    natively,
    run,
)

CHECK_FAILED = 1
UNSUPPORTED = 77
SCENARIOS = {
    "inputs": "rdtsc clocks usage random ids temporary_names own_maps",
    "inputs_static": "rdtsc random",
    "processes": "fork many_children vfork spawn failed_exec fexecve pipe kill orphan",
    "signals": "self sigsuspend sigchld sigwait eintr restart ticks spin epipe repaired_fault "
    "alternate_stack job_control fatal_sigpipe fatal_fault abort long_writes",
    "awkward": "bad_pointers partly_mapped poll_leftovers jump_to_syscall gs_by_call "
    "pointer_to_itself truncated_exec",
    "loops": "all_sizes",
    "locks": "mutex inheriting_mutex robust_mutex condition barrier spin_lock race spin_on_word "
    "spin_on_clock raw_futexes",
    "threads": "join pipe fifo cancel pthread_kill kill setgid exit exec exec_from_main fork "
    "main_ends_first crash",
    "blocked": "accept recvfrom recvmsg recvmmsg poll epoll_wait discard read_only",
    "runtimes": "atomics destructors openmp random_device",
    "sharing": "anonymous dead_owner",
    "timers": "timer_signal timer_thread signalfd_pointer sigio profiler computation",
    "generated_code": "writable flipped",
    "confined": "seccomp_errno seccomp_exec seccomp_trap seccomp_kill seccomp_threads "
    "pid_namespace chroot",
    "unmatched": " ".join(UNMATCHED),
}
ROUTES = {"in_process": ([], ["warm"]), "ptrace": (["--ipmon", "off"], [])}


@pytest.mark.parametrize("route", list(ROUTES) if IS_FULL else ["in_process"])
@pytest.mark.parametrize("follower", ["twin", "own_build"])
@pytest.mark.parametrize(
    "case", [f"{name} {each}" for name, names in SCENARIOS.items() for each in names.split()]
)
def test_a_scenario_runs_as_natively(
    node: Node, tmp_path: Path, case: str, follower: str, route: str
) -> None:
    program, which = case.split()
    options, words = ROUTES[route]
    command = [str(PROGRAMS / program), which, *words]
    if follower == "own_build":
        options = [*options, "--variant-exec", f"1={command[0]}"]
    (tmp_path / "native").mkdir()  # a scenario expects none of its files to exist
    expected = natively(command, tmp_path / "native")
    if program == "confined" and expected[0] == UNSUPPORTED:
        pytest.skip("this machine does not allow it")
    outcome = matching(expected, run([*node.options, *options], command, tmp_path))
    assert outcome.status != CHECK_FAILED, outcome.err
    assert outcome.report["variants"] == 2
    assert (outcome.report["calls"]["in_process"] > 0) == (route == "in_process")


PIPELINE = "seq 20000 | sort -r | gzip | gunzip | awk '{ s += $1 } END { print s }' | tee copy"


@pytest.mark.parametrize(
    "options",
    ["", "--ipmon off", "--policy execution", "--policy comprehensive", "-N 3", "--layout code"],
)
def test_a_pipeline(node: Node, tmp_path: Path, options: str) -> None:
    outcome = as_native([*node.options, *options.split()], ["bash", "-c", PIPELINE], tmp_path)
    assert (outcome.out, outcome.err) == (b"200010000\n", "")
    wait_until("the node to be empty", lambda: not descendants(node.process.pid))


def test_two_nodes(node: Node, own_node: Node, tmp_path: Path) -> None:
    options = [*node.options, *own_node.options, "-N", "3"]
    as_native(options, ["sh", "-c", PIPELINE], tmp_path)
    assert "as variant 1" in own_node.log
    assert run(options, [str(PROGRAMS / "leaks"), "heap"], tmp_path).status == DIVERGED


def test_a_threaded_compressor(node: Node, tmp_path: Path) -> None:
    text = b"".join(b"%d\n" % (number * number) for number in range(100_000))
    as_native(node.options, ["xz", "-0", "-T3", "--block-size=200k"], tmp_path, text)


@pytest.mark.parametrize("route", ["in_process", "ptrace", "beside_a_local_follower"])
@pytest.mark.parametrize("which", ["code", "heap", "stack", "vector", "thread", "shared_memory"])
def test_a_leak_is_stopped(node: Node, tmp_path: Path, which: str, route: str) -> None:
    options, words = ROUTES.get(route, (["-N", "3"], ["warm"]))
    command = [str(PROGRAMS / "leaks"), which, *words]
    assert natively(command, tmp_path)[1] != b""
    outcome = run([*node.options, *options], command, tmp_path)
    assert (outcome.status, outcome.out) == (DIVERGED, b""), outcome.err
    (divergence,) = outcome.report["divergences"]
    assert (divergence["kind"], divergence["effect_performed"]) == ("address", False)
    if route in ROUTES:
        assert node.address in divergence["hint"]
        for variant in divergence["variants"]:
            assert "leaks.c" in [frame.get("file") for frame in variant["backtrace"]]


def test_the_execution_policy_says_that_a_leak_has_left(node: Node, tmp_path: Path) -> None:
    command = [str(PROGRAMS / "leaks"), "heap", "warm"]
    outcome = run([*node.options, "--policy", "execution"], command, tmp_path)
    assert outcome.status == DIVERGED
    assert outcome.report["divergences"][0]["effect_performed"]


def test_a_large_write_is_compared_to_its_end(node: Node, tmp_path: Path) -> None:
    as_native(node.options, [TENANT, "large_write"], tmp_path)
    outcome = run(node.options, [TENANT, "large_leak"], tmp_path)
    assert (outcome.status, outcome.out) == (DIVERGED, b"")


def test_a_tolerated_log_may_differ(node: Node, tmp_path: Path) -> None:
    outcome = run([*node.options, "--tolerate", "1"], [str(PROGRAMS / "leaks"), "heap"], tmp_path)
    assert (outcome.status, outcome.report["gaps"][0]["code"]) == (0, "tolerated")
    assert outcome.out != b""


def test_what_the_node_cannot_follow_is_refused_and_named(node: Node, tmp_path: Path) -> None:
    outcome = run(node.options, [TENANT, "share"], tmp_path)
    assert outcome.status == 0, outcome.err
    mapping, segment = outcome.err.splitlines()
    assert "cannot follow a shared mapping of a file" in mapping
    assert str(tmp_path / "shared") in mapping
    assert "cannot follow System V shared memory" in segment


@pytest.mark.parametrize("changed", [(), ("ld-linux-x86-64.so.2", "libc.so.6")])
def test_files_that_the_node_lacks_or_has_otherwise_are_sent(
    key: Path, tmp_path: Path, changed: tuple[str, ...]
) -> None:
    own, copies = tmp_path / "own", tmp_path / "copies"
    own.mkdir()
    copies.mkdir()
    shutil.copy("/bin/cat", own / "cat")
    mounts = [f"mount -t tmpfs none {own}", f"export TMPDIR={copies}"]
    for name in changed:
        original = Path("/lib/x86_64-linux-gnu") / name
        (tmp_path / name).write_bytes(original.read_bytes()[:-1] + b"x")
        (tmp_path / name).chmod(0o755)
        mounts.append(f"mount --bind {tmp_path / name} {original}")
    with contextlib.closing(Node(Path(MVEE), key, 2, " && ".join(mounts))) as bare:
        script = f"echo text | {own}/cat; ls {copies}/*/*/* | sed 's,.*/,,' | sort -u"
        outcome = run(bare.options, ["sh", "-c", script], tmp_path)
        assert (outcome.status, outcome.err) == (0, "")
        assert {"text", "cat", *changed} <= set(outcome.out.decode().split())
        wait_until("the copies to be removed", lambda: not list(copies.iterdir()))


def test_files_that_are_the_same_are_not_sent(key: Path, tmp_path: Path) -> None:
    with contextlib.closing(Node(Path(MVEE), key, 2, "export TMPDIR=/nonexistent")) as full:
        as_native(full.options, ["sh", "-c", "echo text | cat"], tmp_path)


def test_another_build_loads_its_own_libraries(node: Node, tmp_path: Path) -> None:
    options = [*node.options, "--variant-exec", f"1={OTHER_TENANT}"]
    outcome = as_native(options, [TENANT, "work", "warm"], tmp_path)
    assert outcome.out == b"thread\nroot 1\nchild\n"


def test_another_build_stops_an_overflow_that_a_twin_shares(node: Node, tmp_path: Path) -> None:
    options = [*node.options, "--variant-exec", f"1={OTHER_TENANT}"]
    assert run(options, [TENANT, "log_in"], tmp_path, b"name").out == b"guest\n"
    assert run(node.options, [TENANT, "log_in"], tmp_path, b"long name").out == b"admin\n"
    outcome = run(options, [TENANT, "log_in"], tmp_path, b"long name")
    assert (outcome.status, outcome.out) == (DIVERGED, b"")
