"""Moves commits through a git remote, by refs of our own. No hook of the user's runs."""

import time
from contextlib import suppress
from pathlib import Path

from layered.errors import LayeredError
from layered.git.objects import resolve
from layered.git.repository import QUIET, GitError, git
from layered.messages import N_, _

_TIMEOUT_S = 600
_PAUSES_S = (0.2, 1, 3)
_TRANSFER_OPTIONS = ("--no-recurse-submodules", "--quiet")


class Remote:
    def __init__(self, top: Path, name: str) -> None:
        self._top = top
        self.name = name

    def identify(self) -> str:
        """Check that this clone can push, and return the repository's first commit.

        That commit is the same in every clone, whatever its URL.
        """
        top = self._top
        if not resolve(top, "HEAD"):
            fix = _("run it in a clone of the project that has a commit")
            raise LayeredError(_("a cluster needs a git repository"), fix=fix, where=str(top))
        if git(top, "rev-parse", "--is-shallow-repository").strip() == b"true":
            raise LayeredError(_("this clone is shallow"), fix=_("run `git fetch --unshallow`"))
        try:
            probe = "push", "--dry-run", "--", self.name, "HEAD:refs/layered/probe"
            git(top, *QUIET, *probe, timeout_s=_TIMEOUT_S)
        except GitError as error:
            fix = _(
                "`git push {name}` must work here with no prompt; see `remote` in [cluster]",
                name=self.name,
            )
            raise LayeredError(error.problem, fix=fix) from error
        return git(top, "rev-list", "--first-parent", "--max-parents=0", "HEAD").decode().strip()

    def push(self, refs: dict[str, str]) -> None:
        """Point each ref on the remote at its commit, or delete the ref if its commit is empty."""
        moves = [f"+{commit}:{ref}" if commit else f":{ref}" for ref, commit in refs.items()]
        self._git(
            "push", *_TRANSFER_OPTIONS, "--no-follow-tags", "--no-signed", "--", self.name, *moves
        )
        for ref, commit in refs.items():
            if commit and (branch := ref.removeprefix("refs/heads/")) != ref:
                with suppress(GitError):
                    git(self._top, "update-ref", "-d", f"refs/remotes/{self.name}/{branch}")

    def fetch(self, refs: dict[str, str]) -> None:
        """Bring in the commit of each ref. No ref here changes."""
        change_no_refs = "--no-tags", "--no-write-fetch-head", "--refmap="
        self._git("fetch", *_TRANSFER_OPTIONS, *change_no_refs, "--", self.name, *refs)
        for ref, commit in refs.items():
            if not resolve(self._top, commit):
                text = N_("{ref} on {name} does not hold {commit}")
                raise GitError(_(text, ref=ref, name=self.name, commit=commit))

    def refs(self, *prefixes: str) -> list[str]:
        listed = self._git("ls-remote", "--", self.name, *(f"{prefix}*" for prefix in prefixes))
        names = (line.partition("\t")[2] for line in listed.decode(errors="replace").splitlines())
        return [name for name in names if name.startswith(prefixes)]

    def _git(self, *arguments: str) -> bytes:
        """Run git, with retries, since a network hiccups."""
        for pause_s in _PAUSES_S:
            with suppress(GitError):
                return git(self._top, *QUIET, *arguments, timeout_s=_TIMEOUT_S)
            time.sleep(pause_s)
        return git(self._top, *QUIET, *arguments, timeout_s=_TIMEOUT_S)
