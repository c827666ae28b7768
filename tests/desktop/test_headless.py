"""Firefox takes screenshots, with its JIT and its sandbox on."""

import os
import shutil

import pytest

from tests.desktop.running import BUILT

pytestmark = pytest.mark.usefixtures("_slow")
REPEATS = int(os.environ.get("MVEE_TEST_REPEATS", 1))


def screenshot(home, page, mvee=None):
    for old in home.path.iterdir():
        shutil.rmtree(old) if old.is_dir() else old.unlink()
    picture = home.path / "shot.png"
    outcome = home.run(["firefox", "--headless", "--screenshot", picture, page.as_uri()], mvee)
    return outcome, picture.read_bytes() if picture.exists() else None


@pytest.mark.parametrize("page", ["text", "scripts", "images"])
def test_the_screenshot_is_the_native_one(home, pages, page):
    _, native = screenshot(home, pages / f"{page}.html")
    assert native
    for turn in range(REPEATS):
        outcome, picture = screenshot(home, pages / f"{page}.html", ["-N", "2"])
        assert outcome.status == 0, f"turn {turn}: {outcome.err}"
        assert picture == native
        assert outcome.report["layout"] == "code"
        assert "mvee: gap (profile): built-in firefox.toml" in outcome.err
        assert outcome.calls("seccomp")["monitored"] > 0
        assert "shared-code" in outcome.gaps  # the JIT's


def test_a_library_that_writes_its_address_is_stopped(home, pages):
    leak = home.path / "leak"
    home.environment |= {"LD_PRELOAD": str(BUILT / "libleaking.so"), "LEAK_TO": str(leak)}
    screenshot(home, pages / "text.html")
    assert leak.read_text().startswith("0x")
    outcome, picture = screenshot(home, pages / "text.html", ["-N", "2"])
    assert (outcome.status, picture, leak.read_text()) == (122, None, "")
    divergence = outcome.report["divergences"][0]
    assert (divergence["call"], divergence["kind"]) == ("write", "address")
