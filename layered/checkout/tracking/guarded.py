"""The files that a task must not change: those under `protect`, the settings and the templates.

Git may ignore them, or there may be no git, so they are found by walking and read directly.
"""

import hashlib
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from layered.checkout.tracking.ignore_rules import matcher
from layered.checkout.tracking.own_files import CACHES

_NOT_WALKED = {*CACHES, ".git", "node_modules"}
_MOST_MOUNTS = 200  # Each slows a start. A change to any other file still fails the verdict.
_LARGEST_READ = 32 * 1024 * 1024


def walk(top: Path, start: Path, is_skipped: Callable[[str], bool]) -> Iterator[str]:
    """The files under `start`, relative to `top`, without dependencies and caches."""
    for folder, folders, names in os.walk(start):
        if "pyvenv.cfg" in names and folder != str(start):
            folders.clear()
            continue
        prefix = "" if folder == str(top) else os.path.relpath(folder, top) + "/"
        folders[:] = [n for n in folders if n not in _NOT_WALKED and not is_skipped(prefix + n)]
        yield from (prefix + name for name in names if not is_skipped(prefix + name))


def raw_entry(path: Path) -> str:
    """A file's mode and digest, in the form of a git entry but without git's conversions."""
    try:
        info = path.lstat()
        if stat.S_ISDIR(info.st_mode):
            return ""
        if stat.S_ISLNK(info.st_mode):
            mode, data = "120000", os.fsencode(os.readlink(path))
        elif stat.S_ISREG(info.st_mode) and info.st_size <= _LARGEST_READ:
            mode = "100755" if info.st_mode & 0o100 else "100644"
            data = path.read_bytes()
        else:
            return f"{info.st_size} {info.st_mtime_ns}"
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except PermissionError:
        return "unreadable"
    blob = b"blob %d\0" % len(data) + data
    return f"{mode} {hashlib.sha1(blob).hexdigest()}"


@dataclass
class GuardedFiles:
    """`homes` are the workspace and, in a worktree, that tree's copy of it."""

    top: Path
    folder: Path
    homes: list[Path]
    protect: Sequence[str]
    is_skipped: Callable[[str], bool]

    def is_setting(self, name: str) -> bool:
        if not name.endswith(("layered.toml", ".j2")):
            return False
        path = Path(os.path.normpath(self.top / name))
        return any(
            path == home / "layered.toml"
            or (path.is_relative_to(home / "templates") and name.endswith(".j2"))
            for home in self.homes
        )

    def names(self) -> list[str]:
        found = [os.path.relpath(home / "layered.toml", self.top) for home in self.homes]
        for home in self.homes:
            templates = walk(self.top, home / "templates", self.is_skipped)
            found += [name for name in templates if name.endswith(".j2")]
        return [*found, *self._protected()]

    def _protected(self) -> list[str]:
        if not self.protect:
            return []
        names = walk(self.top, self.folder, self.is_skipped)
        return [name for name in names if self.is_protected(name)]

    def is_protected(self, name: str) -> bool:
        # Patterns are relative to the project's folder, which may lie below the top.
        prefix = os.path.relpath(self.folder, self.top) + "/"
        anchored = map(self._anchored, self.protect)
        return bool(self.protect) and matcher(*anchored)(name.removeprefix(prefix))

    def read_only(self, changed: Sequence[str]) -> list[Path]:
        """The protected files, or whole folders of them, for a sandbox to mount read-only.

        Those that are `changed` already stay writable, so that they can be put back.
        """
        has_exceptions = any(pattern.startswith("!") for pattern in self.protect)

        @cache
        def is_whole(folder: str) -> bool:
            is_touched = any(name.startswith(f"{folder}/") for name in changed)
            return not has_exceptions and not is_touched and self.is_protected(f"{folder}/")

        found: dict[str, None] = {}
        for name in set(self._protected()).difference(changed):
            folders = [str(folder) for folder in reversed(Path(name).parents[:-1])]
            found[next(filter(is_whole, folders), name)] = None
        return [self.top / name for name in sorted(found)[:_MOST_MOUNTS]]

    def _anchored(self, pattern: str) -> str:
        for prefix in "./", f"{self.folder}/":
            if pattern.startswith(prefix):
                return "/" + pattern.removeprefix(prefix)
        return pattern
