import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from tests.recovery.running import Server


@pytest.fixture
def server() -> Iterator[Server]:
    folder = Path(tempfile.mkdtemp(prefix="mvee-recovery-"))
    folder.chmod(0o777)  # a server may drop root
    own = Server(folder)
    yield own
    if own.process:
        own.process.kill()
        own.process.wait()
    print(own.stderr[-3000:] if own.process else "")
    shutil.rmtree(folder)
