"""A real terminal, from a tmux server of the test's own."""

import shutil
import subprocess
import tempfile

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
