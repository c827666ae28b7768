"""An arm64 node under QEMU, which only this process's own loopback leads to."""

import shlex
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import pytest

from bench.hosts import is_isolated, write_key
from tests.recovery.running import ROOT

PORT = 7400
BOOT_PATIENCE = 300


@pytest.fixture(scope="session")
def modules(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A name under which each host has its own modules of lighttpd."""
    return tmp_path_factory.mktemp("lighttpd") / "modules"


@pytest.fixture(scope="session")
def node(tmp_path_factory: pytest.TempPathFactory, modules: Path) -> Iterator[list[str]]:
    """The options that put the follower there."""
    assert is_isolated(), "run this by scripts/arm64-tests"
    key = write_key(tmp_path_factory.mktemp("node") / "key")
    log = key.with_name("log")
    script = (
        f"mkdir -p {shlex.quote(str(modules.parent))} && "
        f"ln -s /usr/lib/lighttpd {shlex.quote(str(modules))} && "
        f"(umask 77 && echo {key.read_text().strip()} >/tmp/key) && "
        f"exec build-arm64/mvee node --listen 10.0.2.15:{PORT} --key-file /tmp/key"
    )
    command = [str(ROOT / "scripts/arm64-guest"), "--port", str(PORT), "sh", "-c", script]
    with log.open("wb") as output:
        guest = subprocess.Popen(command, stdout=output, stderr=output, cwd=ROOT)
    try:
        deadline = time.monotonic() + BOOT_PATIENCE
        while "listens on" not in log.read_text():
            assert guest.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield ["--remote", f"127.0.0.1:{PORT}", "--key-file", str(key)]
    finally:
        guest.terminate()
        guest.wait()
