"""An x86-64 leader with an arm64 follower."""

import http.client
import json
import subprocess
import time
from pathlib import Path

import pytest

from tests.recovery.running import BUILD, MVEE, PATIENCE, ROOT
from tests.remote.running import FAILED, UNMATCHED, as_native, natively, run

DIVERGED = 122
CROSSING = "arm64/crossing"


def on_x86(program: str) -> str:
    return str(BUILD / "tests" / program)


def with_arm_build(node: list[str], program: str) -> list[str]:
    return [*node, "--variant-exec", f"1={ROOT}/build-arm64/tests/{program}"]


@pytest.mark.parametrize(
    "scenario", ["files", "flags", "events", "time", "semaphores", "library", "temporary_file"]
)
def test_calls_that_differ_agree(node: list[str], tmp_path: Path, scenario: str) -> None:
    outcome = as_native(with_arm_build(node, CROSSING), [on_x86(CROSSING), scenario], tmp_path)
    assert scenario != "events" or outcome.report["calls"]["in_process"] > 0


@pytest.mark.parametrize(
    "case",
    [
        "processes fork",
        "processes vfork",
        "processes spawn",
        "processes kill",
        "signals self",
        "signals sigchld",
        "signals sigsuspend",
        "signals alternate_stack",
        "threads join",
        "threads pthread_kill",
        "threads cancel",
        "inputs ids",
        "inputs_static random",
        "timers timerfd",
        "locks spin_on_word",
        *(f"unmatched {which}" for which in UNMATCHED),
    ],
)
def test_programs_agree(node: list[str], tmp_path: Path, case: str) -> None:
    name, scenario = case.split()
    program = f"programs/{name}"
    as_native(with_arm_build(node, program), [on_x86(program), scenario], tmp_path)


def test_a_pipeline_of_each_hosts_own_programs_agrees(node: list[str], tmp_path: Path) -> None:
    script = "seq 300 | sort -r | sed -n 1,3p >out; cat out; rm out"
    as_native(node, ["env", "LANG=C.UTF-8", "sh", "-c", script], tmp_path)


@pytest.mark.parametrize("bug", ["member", "frame"])
def test_an_overflow_that_passes_under_mirrored_is_stopped(
    node: list[str], tmp_path: Path, bug: str
) -> None:
    command = [on_x86(CROSSING), bug]
    distance = natively([command[0], f"{bug}_distance"], tmp_path)[1].split()[-1]
    assert as_native(with_arm_build(node, CROSSING), command, tmp_path, b"1").out == b"guest\n"
    assert as_native(["--layout", "mirrored"], command, tmp_path, distance).out == b"admin\n"
    outcome = run(with_arm_build(node, CROSSING), command, tmp_path, distance)
    assert (outcome.status, outcome.out) == (DIVERGED, b""), outcome.err
    assert not outcome.report["divergences"][0]["effect_performed"]


def test_equal_bits_with_another_meaning_differ(node: list[str], tmp_path: Path) -> None:
    outcome = run(with_arm_build(node, CROSSING), [on_x86(CROSSING), "raw_flag"], tmp_path)
    assert outcome.status == DIVERGED, outcome.err
    assert outcome.report["divergences"][0]["argument"] == "flags"


@pytest.mark.parametrize(
    ("action", "out"), [("kill", b"1\n2\n"), ("restart", b"1\n2\n1\n"), ("rollback", b"1\n2\n3\n")]
)
def test_a_leak_is_stopped(node: list[str], tmp_path: Path, action: str, out: bytes) -> None:
    options = [*with_arm_build(node, CROSSING), "--on-divergence", action]
    outcome = run(options, [on_x86(CROSSING), "serve"], tmp_path, b"aa!a")
    assert outcome.out == out, outcome.err


def test_a_build_for_the_leader_is_refused(node: list[str], tmp_path: Path) -> None:
    program = str(ROOT / "build/tests" / CROSSING)
    outcome = run(node, [program, "files"], tmp_path)
    assert (outcome.status, outcome.out) == (FAILED, b"")
    assert "is no arm64 ELF program" in outcome.err


def fetch(port: int, path: str, headers: dict[str, str] | None = None) -> tuple[int, bytes]:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
    connection.request("GET", path, headers=headers or {})
    response = connection.getresponse()
    reply = response.status, response.read()
    connection.close()
    return reply


def test_debians_lighttpd_agrees(node: list[str], modules: Path, tmp_path: Path) -> None:
    port = 8080
    servers = BUILD / "servers/usr"
    modules.symlink_to(servers / "lib/lighttpd")
    pages = {"/small": b"hello\n", "/large": bytes(range(256)) * 1024}
    (tmp_path / "www").mkdir()
    for name, contents in pages.items():
        (tmp_path / f"www{name}").write_bytes(contents)
    (tmp_path / "conf").write_text(
        f'server.document-root = "{tmp_path}/www"\n'
        f'server.bind = "127.0.0.1"\nserver.port = {port}\n'
        'server.modules = ("mod_accesslog", "mod_dirlisting")\ndir-listing.activate = "enable"\n'
        f'accesslog.filename = "{tmp_path}/log"\n'
    )
    options = ["--report", "report", *node, "--variant-exec", "1=/usr/sbin/lighttpd"]
    command = [str(servers / "sbin/lighttpd"), "-D", "-f", "conf", "-m", str(modules)]
    errors = tmp_path / "errors"
    with errors.open("wb") as output:
        server = subprocess.Popen([MVEE, *options, "--", *command], cwd=tmp_path, stderr=output)
    try:
        deadline = time.monotonic() + PATIENCE
        while "server started" not in errors.read_text():
            assert server.poll() is None, errors.read_text()
            assert time.monotonic() < deadline, errors.read_text()
            time.sleep(0.1)
        for _ in range(15):
            for name, contents in pages.items():
                assert fetch(port, name) == (200, contents)
        assert fetch(port, "/small", {"Range": "bytes=1-3"}) == (206, b"ell")
        assert fetch(port, "/missing")[0] == 404
        assert b'href="large"' in fetch(port, "/")[1]
    finally:
        server.terminate()
        server.wait(PATIENCE)
        print(errors.read_text())
    report = json.loads((tmp_path / "report").read_text())
    assert (report["result"], report["divergences"], report["errors"]) == ("exited", [], [])
    assert len((tmp_path / "log").read_text().splitlines()) == 33
