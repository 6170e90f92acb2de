"""Moves a run's branch to and from its remote. Nothing is forced, and no hook sees the token."""

import base64
import os
from pathlib import Path

from layered.contracts.markdown.text import shorten
from layered.forge.api import ForgeError
from layered.forge.forges import Forge
from layered.git import branches, objects
from layered.git.repository import QUIET, GitError, configured_hooks, git
from layered.messages import _

_TIMEOUT_S = 600


class RemoteBranches:
    def __init__(self, top: Path, remote: str, forge: Forge) -> None:
        self.top = top
        self._remote = remote
        # In the environment, which no other user can read, and only for the forge's own address.
        secret = base64.b64encode(f"x-access-token:{forge.token}".encode()).decode()
        given = os.environ.get("GIT_CONFIG_COUNT", "")
        index = int(given) if given.isdecimal() else 0
        key = f"http.{forge.address.site}/.extraHeader"
        self._variables = {
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_CONFIG_COUNT": str(index + 2),
            # An empty value drops the header that actions/checkout leaves. GitHub refuses two.
            f"GIT_CONFIG_KEY_{index}": key,
            f"GIT_CONFIG_VALUE_{index}": "",
            f"GIT_CONFIG_KEY_{index + 1}": key,
            f"GIT_CONFIG_VALUE_{index + 1}": f"Authorization: Basic {secret}",
        }

    def _git(self, *arguments: str) -> bytes:
        configured_hooks.cache_clear()  # One may have been added during the night.
        try:
            return git(
                self.top, *QUIET, *arguments, timeout_s=_TIMEOUT_S, variables=self._variables
            )
        except GitError as error:
            fix = _("nothing is lost; mend what git names, and run the same again")
            raise ForgeError(shorten(error.problem, 600), fix) from error

    def commit_of(self, branch: str) -> str | None:
        """Where a branch is on the remote. That commit is fetched; no ref here changes."""
        ref = branches.ref_of(branch)
        rows = [row.split() for row in self._git("ls-remote", "--", self._remote, ref).splitlines()]
        commit = next((row[0].decode() for row in rows if os.fsdecode(row[1]) == ref), None)
        if commit and not objects.exists(self.top, commit):
            options = "-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"
            self._git("fetch", *options, "--refmap=", "--", self._remote, ref)
        return commit

    def push(self, branch: str, commit: str) -> None:
        uses_lfs = "grep", "-l", "-F", "filter=lfs", commit, "--", ":(glob)**/.gitattributes"
        if git(self.top, *uses_lfs, ok=1):  # Its pre-push hook does not run here.
            self._git("lfs", "push", self._remote, commit)
        options = "-q", "--no-follow-tags", "--recurse-submodules=no"
        self._git("push", *options, "--", self._remote, f"{commit}:{branches.ref_of(branch)}")
