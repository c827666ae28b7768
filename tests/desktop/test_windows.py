"""Programs in a window, driven by keyboard and mouse."""

import itertools
import os
import time

import pytest

from tests.desktop.screen import HEIGHT, WIDTH, open_screen
from tests.desktop.web import make_profile, serving

pytestmark = pytest.mark.usefixtures("_slow")
BROWSING_SECONDS = float(os.environ.get("MVEE_TEST_BROWSING", 0))


def visit(screen, address, title):
    screen.type(address)
    screen.press("Return")
    screen.await_title(f"^{title}")


def browse(screen, plain, secure, words):
    """The pages' titles say when Firefox is ready for the next step."""
    screen.await_title("^Start, focused")
    screen.press("Next", "End", "Home", "ctrl+l")
    screen.await_title("^Start, blurred")
    visit(screen, f"{plain}/form.html", "Form, ready")
    screen.click(WIDTH // 2, HEIGHT // 3)
    screen.await_title("^Form, focused")
    screen.type(words)
    screen.keep_picture("form")
    screen.press("Return")
    screen.await_title(f"^Got {words}")
    screen.click(WIDTH // 2, HEIGHT // 2)
    screen.await_title("^Start, focused")
    screen.press("ctrl+t")
    screen.await_title("^Mozilla Firefox")
    visit(screen, f"{secure}/images.html", "Images, 5 shown")
    screen.keep_picture("images")
    screen.click(WIDTH // 8, HEIGHT // 2)
    screen.await_title("^Scripts, 17984 primes")
    screen.keep_picture("scripts")
    screen.press("ctrl+w")
    screen.await_title("^Start")


def test_firefox_browses_and_quits(home, pages):
    tls = make_profile(home.path / "profile")
    with serving(pages) as plain, serving(pages, tls) as secure, open_screen(home) as screen:
        firefox = ["firefox", "--profile", "profile", f"{plain}/start.html"]
        with home.start(firefox, ["-N", "2"]) as process:
            screen.await_title("^Start")
            end = time.monotonic() + BROWSING_SECONDS
            for lap in itertools.count(1):
                browse(screen, plain, secure, f"lap {lap} under two variants")
                if time.monotonic() > end:
                    break
            screen.press("ctrl+q")
            outcome = home.finish(process)
    assert (outcome.status, outcome.report["divergences"]) == (0, []), outcome.err


def test_a_gtk_editor_saves_what_is_typed(home):
    (home.path / "note").write_text("second\n")
    with open_screen(home) as screen, home.start(["mousepad", "note"], ["-N", "2"]) as process:
        screen.await_title("note - Mousepad")
        screen.type("first")
        screen.press("Return")
        screen.await_title(r"^\*.*note - Mousepad")
        screen.keep_picture("mousepad")
        screen.press("ctrl+s")
        screen.wait_until("the saved note", lambda: home.read("note") == "first\nsecond\n")
        screen.press("ctrl+q")
        outcome = home.finish(process)
    assert (outcome.status, outcome.report["layout"]) == (0, "mirrored"), outcome.err
