"""What a change to .gitignore means for the files that are there."""

import os
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cache
from pathlib import Path

from layered.checkout.tracking.ignored import holds_dependencies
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


def may_be_released(path: Path) -> bool:
    """Whether a task that names an ignored path may take it out of .gitignore, so that it lands."""
    return not holds_dependencies(path) and not _HOLDS_SECRETS.fullmatch(path.name)
