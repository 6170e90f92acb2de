"""Private copies of the user's files that no snapshot holds. They lie outside git.

A version is known by its size and time, so one that has not changed is not copied again.
"""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import msgspec
from reflink_copy import reflink_or_copy

from layered.checkout.tracking import ignored
from layered.checkout.tracking.trail import Snapshot, Trail
from layered.git import worktrees
from layered.git.repository import real, storable
from layered.secrets import ENV_COPIES, ENV_FILE
from layered.system.disk import digest, rewrite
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


def in_the_way(top: Path, name: str) -> list[str]:
    """The files that must go before a new file can have this name."""
    path = top / name
    for folder in reversed(Path(name).parents[:-1]):
        if (top / folder).is_symlink() or (top / folder).is_file():
            return [str(folder)]
    if path.is_dir() and not path.is_symlink():
        inner = (one for one in path.rglob("*") if one.is_symlink() or one.is_file())
        return [str(one.relative_to(top)) for one in inner]
    return [name] if os.path.lexists(path) else []


class Copies:
    def __init__(self, top: Path) -> None:
        self._top = top
        self._disk = private_folder(top)

    def look(self, names: Iterable[str]) -> Stamps:
        """The files under these paths that cannot be made again, and are not too large."""
        paths = (self._top / real(name) for name in names)
        return {
            storable(file.removeprefix(f"{self._top}/")): _stamp(facts)
            for path in paths
            if not ignored.is_built(path) and not _MADE_AGAIN.fullmatch(path.name)
            for file, facts in (ignored.files_in(path) or {}).items()
        }

    def keep(self, stamps: Stamps) -> str:
        """Copy these files. Returns the name of their list, for a snapshot to hold."""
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

    def note_changes(self, trail: Trail, before: Snapshot, found: Stamps) -> None:
        """Note how the files that were kept for `before` differ from those that are `found` now."""
        was = self._disk.load(f"{_LISTS}/{before.copies}.json", Stamps) or {}
        now = {name: found.get(name) or stamp_of(self._top / real(name)) for name in was} | found
        moved = {stamp for name, stamp in found.items() if name not in was}
        outputs = [name for name in before.ignored if ignored.is_output(Path(name))]
        outputs += _rebuilt(was, now, before.ignored)
        trail.outputs = sorted({*trail.outputs, *outputs})
        for name, new in now.items():
            old = was.get(name, "")
            if old != new and (new or old not in moved) and (old or not trail.is_output(name)):
                trail.copied[name] = trail.copied.get(name, (old,))[0], new

    def put_back(self, name: str, stamp: str) -> bool:
        """Make a file that version, or delete it. All that is in its way is copied first."""
        if stamp and not os.path.lexists(self.path(name, stamp)):
            return False
        for other in in_the_way(self._top, real(name)):
            _copy(self._top / other, self.path(storable(other), stamp_of(self._top / other)))
            (self._top / other).unlink()
        if stamp:
            worktrees.delete(self._top / real(name))  # At most empty folders.
            _copy(self.path(name, stamp), self._top / real(name))
        return True

    def replace(self, name: str, data: bytes | None) -> None:
        """Write or delete an ignored file, which keeps its mode. What it held is copied first."""
        path = self._top / name
        if data is not None and path.exists():
            self.keep({storable(name): stamp_of(path)})
            rewrite(path, data, expected=path.read_bytes())
            return
        self.put_back(storable(name), "")
        if data is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)

    def path(self, name: str, stamp: str) -> Path:
        folder = ENV_COPIES if ENV_FILE.fullmatch(name.rpartition("/")[2]) else "copies"
        return self._disk.root / folder / digest(name.encode()) / stamp


def _rebuilt(was: Stamps, now: Stamps, folders: list[str]) -> Iterator[str]:
    """The files that went from a folder which was emptied and filled again, as a build does."""
    for folder in folders if not all(now.values()) else []:
        inside = [name for name in now if name.startswith(f"{folder}/")]
        if any(now[name] for name in inside) and all(now[n] != was.get(n) for n in inside):
            yield from (name for name in inside if not now[name])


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
