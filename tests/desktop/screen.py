"""An X server without a monitor, and a user in front of it."""

import contextlib
import os
import subprocess
import time

from tests.desktop.running import PATIENCE

WIDTH, HEIGHT = 1000, 700


class Screen:
    def __init__(self, home, display):
        self.home = home
        home.environment["DISPLAY"] = display

    def command(self, *words):
        return subprocess.run(
            words, env=self.home.environment, capture_output=True, timeout=PATIENCE
        ).stdout

    def wait_until(self, what, holds):
        deadline = time.monotonic() + PATIENCE
        while not (found := holds()):
            messages = self.home.read("err")
            assert " diverged " not in messages, messages
            if time.monotonic() > deadline:
                self.keep_picture("failure")
                raise TimeoutError(f"never saw {what}\n{messages}")
            time.sleep(0.2)
        return found

    def await_title(self, pattern):
        """Gives that window the keyboard, as a window manager would."""
        search = ("xdotool", "search", "--onlyvisible", "--name", pattern)
        window = self.wait_until(pattern, lambda: self.command(*search)).split()[0]
        self.command("xdotool", "windowfocus", window)

    def press(self, *keys):
        self.command("xdotool", "key", *keys)

    def type(self, text):
        self.command("xdotool", "type", "--delay", "30", text)

    def click(self, x, y):
        self.command("xdotool", "mousemove", str(x), str(y), "click", "1")

    def keep_picture(self, name):
        """For people to look at, in the folder that MVEE_TEST_PICTURES names."""
        if folder := os.environ.get("MVEE_TEST_PICTURES"):
            time.sleep(2)
            self.command("xwd", "-root", "-out", f"{folder}/{name}.xwd")


@contextlib.contextmanager
def open_screen(home):
    # A reset, which follows each xdotool that is the only client, would drop one that connects.
    server = ["Xvfb", "-noreset", "-displayfd", "1", "-nolisten", "tcp"]
    server += ["-screen", "0", f"{WIDTH}x{HEIGHT}x24"]
    with subprocess.Popen(server, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as xvfb:
        try:
            yield Screen(home, f":{int(xvfb.stdout.readline())}")
        finally:
            xvfb.terminate()
