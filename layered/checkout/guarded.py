"""The files that a task must not change: those under `protect`, the settings and the templates.

Git may ignore them, or there may be no git, so they are found by walking and read directly.
"""

import hashlib
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from layered.checkout.own_files import CACHES

_NOT_WALKED = {*CACHES, ".git", "node_modules"}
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


class GuardedFiles:
    """`homes` are the workspace and, in a worktree, that tree's copy of it."""

    def __init__(
        self,
        top: Path,
        folder: Path,
        homes: list[Path],
        protect: Sequence[str],
        is_skipped: Callable[[str], bool],
    ) -> None:
        self._top = top
        self._folder = folder
        self._homes = homes
        self._protect = protect
        self._is_skipped = is_skipped

    def is_setting(self, name: str) -> bool:
        if not name.endswith(("layered.toml", ".j2")):
            return False
        path = Path(os.path.normpath(self._top / name))
        return any(
            path == home / "layered.toml"
            or (path.is_relative_to(home / "templates") and name.endswith(".j2"))
            for home in self._homes
        )

    def names(self) -> list[str]:
        found = [os.path.relpath(home / "layered.toml", self._top) for home in self._homes]
        for home in self._homes:
            templates = walk(self._top, home / "templates", self._is_skipped)
            found += [name for name in templates if name.endswith(".j2")]
        if self._protect:
            from pathspec import GitIgnoreSpec

            spec = GitIgnoreSpec.from_lines(map(self._anchored, self._protect))
            # Patterns are relative to the project's folder, which may lie below the top.
            prefix = os.path.relpath(self._folder, self._top) + "/"
            names = walk(self._top, self._folder, self._is_skipped)
            found += [name for name in names if spec.match_file(name.removeprefix(prefix))]
        return found

    def _anchored(self, pattern: str) -> str:
        for prefix in "./", f"{self._folder}/":
            if pattern.startswith(prefix):
                return "/" + pattern.removeprefix(prefix)
        return pattern
