"""Puts a repository's hooks in the sandbox, while `git commit` stays outside, where it can sign."""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from layered.checkout.bounds import git_path
from layered.environment import Environment
from layered.git import worktrees
from layered.git.index import Index

_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")


def hooks_folder(top: Path) -> Path:
    return git_path(top, "--git-path", "hooks")


def hooks_in(folder: Path) -> list[Path]:
    return [folder / name for name in _HOOKS if os.access(folder / name, os.X_OK)]


@contextmanager
def confined(environment: Environment, index: Index, folder: Path) -> Iterator[Path]:
    """Yield the folder of hooks that git is to use in place of `folder`.

    A hook may stage and stash, so it can write git's objects and refs, but not its settings.
    """
    if not environment.confines_commands:
        yield folder
        return
    bounds = environment.bounds()
    common = git_path(index.top, "--git-common-dir")
    settings = [common / name for name in ("config", "hooks", "info", "modules")]
    if own := worktrees.git_folder(index.top):
        settings += [own / "commondir", own / "gitdir"]
    bounds = replace(
        bounds,
        write=[*bounds.write, common, *([index.path.parent] if index.path else [])],
        read=[*(path for path in bounds.read if path.resolve() != common), *settings],
    )
    variables = environment.variables_for("check")
    with TemporaryDirectory(prefix="layered-") as name:
        for hook in hooks_in(folder):
            words = [*environment.sandbox_words(bounds, variables, [str(hook)]), str(hook)]
            wrapper = Path(name, hook.name)
            wrapper.write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n'))
            wrapper.chmod(0o700)
        try:
            yield Path(name)
        finally:  # Git never makes this file here. It would name another folder's settings.
            (common / "commondir").unlink(missing_ok=True)
