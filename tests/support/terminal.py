"""A real terminal, from a tmux server of the test's own."""

import os
import shutil
import subprocess
import tempfile
import termios

from tests.support.project import wait_for
from tests.support.real_clis import require


class Terminal:
    def __init__(self, project):
        self._program = require(shutil.which("tmux"), "tmux is not installed")
        self._folder = tempfile.TemporaryDirectory()  # A socket's path must be short.
        self._env = project.env | {"PS1": "$ ", "SHELL": "/bin/sh"}
        size = ["-x", "120", "-y", "100", "-c", str(project.root)]
        self._tmux("new-session", "-d", *size, "bash --norc --noprofile")

    def _tmux(self, *arguments):
        command = [self._program, "-u", "-f", "/dev/null", "-S", f"{self._folder.name}/s"]
        return subprocess.check_output([*command, *arguments], env=self._env, text=True)

    def press(self, *keys):
        self._tmux("send-keys", *keys)

    def press_when_asked(self, key):
        """For a program that reads single keys: it drops those that come before it listens."""
        wait_for(self._reads_single_keys)
        self.press(key)

    def _reads_single_keys(self):
        device = self._tmux("display-message", "-p", "#{pane_tty}").strip()
        descriptor = os.open(device, os.O_RDONLY | os.O_NOCTTY)
        try:
            return not termios.tcgetattr(descriptor)[3] & termios.ICANON
        finally:
            os.close(descriptor)

    def type(self, line):
        self.press("-l", "--", line)
        self.press("Enter")

    def screen(self):
        return self._tmux("capture-pane", "-p", "-J")

    def wait_for(self, text):
        try:
            wait_for(lambda: text in self.screen())
        except AssertionError:
            raise AssertionError(f"{text!r} is not on the screen:\n{self.screen()}") from None

    def close(self):
        self._tmux("kill-server")
        self._folder.cleanup()
