"""What a change to .gitignore means for the files that are there."""

import os
import posixpath
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cache
from pathlib import Path

from layered.checkout.tracking.ignored import holds_dependencies
from layered.git import objects
from layered.git.repository import GitError, git, joined

_HOLDS_SECRETS = re.compile(r"\.env(?!.*(example|sample|template|dist)).*|\.npmrc")


@cache
def matcher(*patterns: str) -> Callable[[str], bool]:
    """Says whether a path fits patterns that are written as in .gitignore."""
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(patterns).match_file


def ignored_among(top: Path, names: Collection[str]) -> set[str]:
    if names:
        with suppress(GitError):  # Git answers so when it ignores none of them.
            listed = git(top, "check-ignore", "--no-index", "-z", "--stdin", stdin=joined(names))
            return set(os.fsdecode(listed).split("\0")[:-1])
    return set()


def released(top: Path, names: Collection[str], changed: objects.Differences) -> set[str]:
    """The paths that a changed .gitignore no longer ignores, without dependencies and secrets."""
    found = set()
    for file, (old, _) in changed.items():
        if posixpath.basename(file) != ".gitignore":
            continue
        was_ignored = matcher(*objects.content(top, old).decode(errors="replace").splitlines())
        folder = file.removesuffix(".gitignore")
        for name in (name for name in names if name.startswith(folder)):
            path = top / name
            stays_out = holds_dependencies(path) or _HOLDS_SECRETS.fullmatch(path.name)
            if was_ignored(name.removeprefix(folder) + "/" * path.is_dir()) and not stays_out:
                found.add(name)
    return found - ignored_among(top, found)
