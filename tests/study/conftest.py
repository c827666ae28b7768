import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MVEE_TEST_BUILD", ROOT / "build"))
MVEE = BUILD / "mvee"


class Study:
    """A suite file and an output folder, in a place with spaces and accents."""

    def __init__(self, parent):
        self.folder = parent / "étude à deux"
        self.folder.mkdir()
        self.suite = self.folder / "suite.toml"
        self.out = self.folder / "ré sults"
        self.command = [MVEE, "study", self.suite, "--out", self.out]

    def run(self, text=None):
        if text is not None:
            self.suite.write_text(text)
        return subprocess.run(self.command, capture_output=True, text=True, timeout=300)

    def results(self):
        return json.loads((self.out / "results.json").read_text())


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)
