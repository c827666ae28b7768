import os
import shutil
from pathlib import Path

import pytest
from PIL import Image

from tests.desktop.running import Home


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path)


@pytest.fixture
def _slow():
    if os.environ.get("MVEE_TEST_FULL") != "1":
        pytest.skip("Firefox and X are slow; set MVEE_TEST_FULL=1")
    if "MVEE_IS_ISOLATED" not in os.environ:
        pytest.skip("Firefox must have no network; run this through scripts/isolated.sh")


@pytest.fixture(scope="session")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    shutil.copytree(Path(__file__).parent / "pages", folder, dirs_exist_ok=True)
    bands = [
        Image.effect_mandelbrot((256, 256), (-2, -1.3, 0.6, 1.3), 30),
        Image.linear_gradient("L"),
        Image.radial_gradient("L"),
    ]
    for kind in ("png", "jpg", "gif", "webp"):
        Image.merge("RGB", bands).save(folder / f"picture.{kind}")
    return folder
