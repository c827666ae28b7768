"""A second host for a node: another network namespace, at the end of a veth pair."""

import os
import secrets
import subprocess
import time
from pathlib import Path

PATIENCE = 60


def is_isolated() -> bool:
    """Whether scripts/isolated.sh has given this process a network of its own."""
    return os.environ.get("MVEE_IS_ISOLATED") == "1"


def write_key(path: Path, text: str | None = None) -> Path:
    path.touch(0o600)
    path.write_text(secrets.token_hex(32) + "\n" if text is None else text)
    return path


def ip(words: str) -> None:
    subprocess.run(["ip", *words.split()], check=True)


class Node:
    """`prepare` is shell code for its own mount namespace. Each node needs another `number`."""

    def __init__(self, mvee: Path, key: Path, number: int = 1, prepare: str = ":") -> None:
        assert is_isolated(), "run this under scripts/isolated.sh"
        self.link = f"node{number}"
        self.address = f"10.77.{number}.2:7400"
        self.options = ["--remote", self.address, "--key-file", str(key)]
        self._log = key.with_name(f"{self.link}.log")
        script = (
            f"echo; read -r go && ip address add 10.77.{number}.2/24 dev leader && "
            f'ip link set leader up && {{ {prepare}\n}} && exec "$@"'
        )
        command = [str(mvee), "node", "--listen", self.address, "--key-file", str(key)]
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                ["unshare", "--net", "--mount", "sh", "-c", script, "node", *command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd="/",
            )
        assert self.process.stdout
        self.process.stdout.readline()
        ip(f"link add name {self.link} type veth peer name leader netns {self.process.pid}")
        ip(f"address add 10.77.{number}.1/24 dev {self.link}")
        ip(f"link set {self.link} up")
        assert self.process.stdin
        self.process.stdin.write(b"\n")
        self.process.stdin.close()
        self.process.stdout.close()
        deadline = time.monotonic() + PATIENCE
        while "listens on" not in self.log:
            assert self.process.poll() is None, self.log
            assert time.monotonic() < deadline, self.log
            time.sleep(0.01)

    @property
    def log(self) -> str:
        return self._log.read_text()

    def close(self) -> None:
        # The kernel takes its time to clear an empty namespace away.
        subprocess.run(["ip", "link", "delete", self.link], check=False, capture_output=True)
        self.process.terminate()
        self.process.wait(PATIENCE)
