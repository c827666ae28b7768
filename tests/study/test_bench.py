import os
import socket
import subprocess

import pytest
from conftest import BUILD, ROOT

from bench.table import Row


def bench(build, name, rounds="1"):
    return subprocess.run(
        ["/usr/bin/python3", "-Bm", "bench", build, name],
        cwd=ROOT,
        env=os.environ | {"MVEE_BENCH_ROUNDS": rounds},
        capture_output=True,
        text=True,
    )


def test_the_status_follows_the_verdict():
    done = bench(BUILD, "start")
    assert done.returncode == {"met": 0, "MISSED": 1}[done.stdout.split()[-1]]


def test_a_failed_measurement_is_status_2(tmp_path):
    (tmp_path / "mvee").symlink_to(BUILD / "mvee")
    done = bench(tmp_path, "getppid")
    assert done.returncode == 2
    assert "FAILED: native: cannot run" in done.stdout


@pytest.mark.parametrize(("name", "rounds", "cause"), [("x", "1", "names"), ("xz", "0", "ROUNDS")])
def test_bad_usage_is_status_2(name, rounds, cause):
    done = bench(BUILD, name, rounds)
    assert done.returncode == 2
    assert cause in done.stderr


def test_a_target_is_for_the_ratio_or_for_the_excess():
    assert not Row("", "", 10, 20, "s", 2).is_missed
    assert Row("", "", 10, 21, "s", 2).is_missed
    assert Row("", "", 10, 13, "s", 2, is_excess=True).is_missed


def test_the_paced_client_sends_without_waiting_for_replies():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        port = str(server.getsockname()[1])
        command = [BUILD / "bench/paced_client", port, "80", "0.125", "?", "end"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as client:
            peers = [server.accept()[0] for _ in range(10)]
            assert [peer.recv(9) for peer in peers] == [b"?"] * 10
            for peer in peers:
                peer.sendall(b"the end")
            assert len(client.stdout.readlines()) == 10
    assert client.returncode == 0
