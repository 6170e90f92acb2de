"""Private copies of the user's files that no snapshot holds. They lie outside git.

A version is known by its size and time, so one that has not changed is not copied again.
"""

import os
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import msgspec
from reflink_copy import reflink_or_copy

from layered.checkout.tracking import ignored
from layered.git.repository import real, storable
from layered.system.disk import digest
from layered.system.state_home import private_folder

Stamps = dict[str, str]  # The version of each file.
_MADE_AGAIN = re.compile(r".*\.(egg-info|so|dylib|pyd|a|pid|sock|lock)|.*-shm")
_NEWEST_KEPT = 3  # Versions of a large file.
_LISTS = "copies/lists"
_MOST_LISTS = 50  # Tasks that are open at the same time may share one.
_LARGE = 1 << 20


def stamp_of(path: Path) -> str:
    with suppress(OSError):
        return _stamp(path.lstat())
    return ""


def _stamp(facts: os.stat_result) -> str:
    return f"{facts.st_size}-{facts.st_mtime_ns}"


class Copies:
    def __init__(self, top: Path) -> None:
        self._top = top
        self._disk = private_folder(top)

    def look(self, names: Iterable[str]) -> Stamps:
        """The files under these paths that cannot be made again, and are not too large."""
        paths = (self._top / real(name) for name in names)
        return {
            storable(str(file.relative_to(self._top))): _stamp(facts)
            for path in paths
            if not ignored.is_built(path) and not _MADE_AGAIN.fullmatch(path.name)
            if ignored.is_small(path)
            for file, facts in ignored.files_in(path)
        }

    def keep(self, stamps: Stamps) -> str:
        """Copy these files. Returns a name under which `listed` gives them again."""
        if not stamps:
            return ""
        for name, stamp in stamps.items():
            if not os.path.lexists(copy := self.path(name, stamp)):
                self._disk.make_folder(str(copy.parent.relative_to(self._disk.root)))
                with suppress(FileNotFoundError, PermissionError):  # It is in use, or not ours.
                    _copy(self._top / real(name), copy)
                _thin_out(copy.parent)
        listing = msgspec.json.encode(stamps)
        self._disk.write(f"{_LISTS}/{digest(listing)}.json", listing)
        for old in _oldest_first(self._disk.root / _LISTS)[:-_MOST_LISTS]:
            old.unlink(missing_ok=True)
        return digest(listing)

    def listed(self, name: str) -> Stamps:
        """What `keep` was given."""
        return self._disk.load(f"{_LISTS}/{name}.json", Stamps) or {}

    def put_back(self, name: str, stamp: str) -> bool:
        """Make a file that version, or delete it. What it holds now is copied first."""
        path = self._top / real(name)
        if stamp and not os.path.lexists(self.path(name, stamp)):
            return False
        if now := stamp_of(path):
            _copy(path, self.path(name, now))
        if stamp:
            _copy(self.path(name, stamp), path)
        else:
            path.unlink(missing_ok=True)
        return True

    def path(self, name: str, stamp: str) -> Path:
        return self._disk.root / "copies" / digest(name.encode()) / stamp


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.layered")
    draft.unlink(missing_ok=True)
    if source.is_symlink():
        draft.symlink_to(os.readlink(source))
    else:
        reflink_or_copy(source, draft)
    shutil.copystat(source, draft, follow_symlinks=False)
    os.replace(draft, target)


def _oldest_first(folder: Path) -> list[Path]:
    return sorted(folder.iterdir(), key=lambda path: path.lstat().st_ctime_ns)


def _thin_out(folder: Path) -> None:
    """Drop old versions of a large file, such as a database. One that then shrank may be wanted."""
    for path, following in pairwise(_oldest_first(folder)[: 1 - _NEWEST_KEPT]):
        if _LARGE < path.lstat().st_size <= following.lstat().st_size:
            path.unlink()
