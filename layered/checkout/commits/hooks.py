"""Puts a repository's hooks in the sandbox, while `git commit` stays outside, where it can sign."""

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from layered.checkout.bounds import git_path
from layered.environment import Environment
from layered.git import worktrees
from layered.git.index import Index
from layered.git.repository import configured_hooks, git_version
from layered.sandbox.mounts import Bounds

BEFORE_THE_CHECKS = ("pre-commit",)  # The one that may change what is committed.
AT_THE_COMMIT = ("prepare-commit-msg", "commit-msg", "post-commit")
_ALL = BEFORE_THE_CHECKS + AT_THE_COMMIT
_TAKES_CONFIGURED_HOOKS = 2, 54
Hooks = dict[str, list[list[str]]]  # The commands for each event.


def hooks_folder(top: Path) -> Path:
    return git_path(top, "--git-path", "hooks")


def hook_files(folder: Path, names: Sequence[str] = _ALL) -> list[Path]:
    return [folder / name for name in names if os.access(folder / name, os.X_OK)]


def hooks_in(top: Path, folder: Path, names: Sequence[str] = _ALL) -> Hooks:
    """The commands that git would run for these events: the configured ones, and then the file."""
    found: Hooks = {}
    for hook in configured_hooks(top):
        for event in set(hook.events).intersection(names):
            if git_version() >= _TAKES_CONFIGURED_HOOKS:
                found.setdefault(event, []).append(["/bin/sh", "-c", f'{hook.command} "$@"', event])
    for path in hook_files(folder, names):
        found.setdefault(path.name, []).append([str(path)])
    return found


@contextmanager
def wrapped(environment: Environment, index: Index, hooks: Hooks) -> Iterator[Path]:
    """Yield a folder that has only these hooks, each in the sandbox if checks are."""
    common = git_path(index.top, "--git-common-dir")

    def line(words: list[str]) -> str:
        if environment.confines_commands:
            bounds, variables = _bounds(environment, index), environment.variables_for("check")
            words = [*environment.sandbox_words(bounds, variables, words), *words]
        return f'{shlex.join(words)} "$@" || exit\n'

    with TemporaryDirectory(prefix="layered-") as name:
        for event, commands in hooks.items():
            wrapper = Path(name, event)
            wrapper.write_bytes(os.fsencode("#!/bin/sh\n" + "".join(map(line, commands))))
            wrapper.chmod(0o700)
        try:
            yield Path(name)
        finally:  # Git never makes this file here. It would name another folder's settings.
            (common / "commondir").unlink(missing_ok=True)


def _bounds(environment: Environment, index: Index) -> Bounds:
    """A hook may stage and stash, so it can write git's objects and refs, but not its settings."""
    bounds = environment.bounds()
    common = git_path(index.top, "--git-common-dir")
    settings = [common / name for name in ("config", "hooks", "info", "modules")]
    if own := worktrees.git_folder(index.top):
        settings += [own / "commondir", own / "gitdir"]
    return replace(
        bounds,
        write=[*bounds.write, common, *([index.path.parent] if index.path else [])],
        private=[],
        read=[*(path for path in bounds.read if path.resolve() != common), *settings],
    )
