import contextlib
from collections.abc import Iterator
from pathlib import Path

import pytest

from bench.hosts import Node, write_key
from tests.recovery.conftest import server
from tests.recovery.running import MVEE

__all__ = ["server"]


@pytest.fixture(scope="session")
def key(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return write_key(tmp_path_factory.mktemp("node") / "key")


@pytest.fixture(scope="session")
def node(key: Path) -> Iterator[Node]:
    with contextlib.closing(Node(Path(MVEE), key)) as shared:
        yield shared


@pytest.fixture
def own_node(key: Path) -> Iterator[Node]:
    """One that a test may harm."""
    with contextlib.closing(Node(Path(MVEE), key, 2)) as own:
        yield own
