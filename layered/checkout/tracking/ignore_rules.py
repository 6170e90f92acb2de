"""What a change to .gitignore means for the files that are there."""

import os
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cache
from pathlib import Path

from layered.checkout.tracking.ignored import holds_dependencies
from layered.git.repository import GitError, git, git_names, joined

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


def is_exposed(top: Path, name: str, named: Collection[str], since: float) -> bool:
    """Whether a path that git has ceased to ignore shows files of the user's, which must not land.

    Of a folder, git may still ignore all that is older than the task.
    """
    path = top / name
    if path.name in named and not (holds_dependencies(path) or _HOLDS_SECRETS.fullmatch(path.name)):
        return False
    options = "-z", "--cached", "--others", "--exclude-standard", "--", f":(literal){name}"
    shown = (top / one for one in git_names(top, "ls-files", *options))
    return not path.is_dir() or any(one.exists() and one.stat().st_mtime < since for one in shown)
