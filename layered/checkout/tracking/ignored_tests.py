"""Stores the test files that git ignores. No snapshot holds them, yet a runner obeys them."""

import os
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path

from layered.checkout.tracking import own_files
from layered.checkout.tracking.guarded import walk
from layered.checkout.tracking.ignored import holds_dependencies
from layered.git.repository import git, real, storable

_MOST = 2000
_LARGEST = 1 << 20


def entries(top: Path, ignored: Iterable[str], is_test: Callable[[str], bool]) -> dict[str, str]:
    """Git's entry for each test file among the `ignored` files and folders."""
    names: list[str] = []
    for name in map(real, ignored):
        if not os.path.isdir(top / name):
            names += [name] if is_test(name) else []
        elif is_test(f"{name}/") and not _is_skipped(top, name):
            names += islice(walk(top, top / name, lambda inner: _is_skipped(top, inner)), _MOST)
    names = [name for name in names[:_MOST] if "\n" not in name and _is_small_file(top / name)]
    if not names:
        return {}
    paths = "".join(f"{top / name}\n" for name in names).encode(errors="surrogateescape")
    ids = git(top, "hash-object", "-w", "--no-filters", "--stdin-paths", stdin=paths).split()
    modes = ["100755" if (top / name).stat().st_mode & 0o100 else "100644" for name in names]
    return {
        storable(name): f"{mode} {object_id.decode()}"
        for name, mode, object_id in zip(names, modes, ids, strict=True)
    }


def _is_skipped(top: Path, name: str) -> bool:
    return own_files.is_noise(top, name) or holds_dependencies(top / name)


def _is_small_file(path: Path) -> bool:
    is_secret = path.name.startswith(".env") or path.name == ".npmrc"
    if is_secret or os.path.islink(path) or not os.path.isfile(path):
        return False
    return path.stat().st_size <= _LARGEST and bool(path.stat().st_mode & 0o400)
