"""Every write that layered makes, and the reads that must not be led astray.

A file is replaced whole or not at all, and no path is followed out of the folder it belongs to.
"""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import TypeVar

import msgspec

from layered.contracts.encoding import MAX_BYTES
from layered.errors import InvalidError, StoreError
from layered.messages import _
from layered.system.guard import IS_LINUX

T = TypeVar("T")
STAGING = ".staging"
_SAFE = os.O_NOFOLLOW | os.O_NONBLOCK | os.O_CLOEXEC
_sync = getattr(os, "fdatasync", os.fsync)


def digest(data: bytes) -> str:
    return blake2b(data, digest_size=10).hexdigest()


@dataclass(frozen=True, slots=True)
class File:
    data: bytes
    modified: float
    changed: float  # ctime, which a writer cannot set back.

    @property
    def digest(self) -> str:
        return digest(self.data)

    @property
    def mark(self) -> str:
        """A stamp of the file that differs after any write, even of the same bytes."""
        return f"{self.digest}@{self.modified}"


class Disk:
    """The files under one folder, named relative to it."""

    def __init__(self, root: Path, *, private: bool = False) -> None:
        self.root = root
        self._root = str(root)
        self._private = private

    def _path(self, name: str) -> str:
        path = self._root
        *folders, last = name.split("/")
        for folder in folders:
            path = f"{path}/{folder}"
            if folder == ".." or os.path.islink(path):
                fix = _("make it a real folder inside the workspace")
                raise InvalidError(_("this folder is a symbolic link"), fix=fix, where=f"{path}:1")
        return f"{path}/{last}"

    # Reading

    def open(self, name: str, flags: int = os.O_RDONLY) -> int:
        """Open a regular file and return its descriptor. Refuses a link, a pipe or a device."""
        path = self._path(name)
        try:
            descriptor = os.open(path, flags | _SAFE, 0o666)
        except OSError as error:
            if error.errno not in (errno.ELOOP, errno.ENXIO, errno.EISDIR):
                raise
        else:
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                return descriptor
            os.close(descriptor)
        fix = _("replace the link, pipe or folder with a plain file")
        raise InvalidError(_("this is not a regular file"), fix=fix, where=f"{path}:1")

    def read(self, name: str, *, limit: int = MAX_BYTES + 1, offset: int = 0) -> File | None:
        try:
            descriptor = self.open(name)
        except (FileNotFoundError, NotADirectoryError):
            return None
        with open(descriptor, "rb", buffering=0) as file:
            left = max(os.fstat(descriptor).st_size - file.seek(offset), 0)
            data = file.read(min(limit, left + 1))
            info = os.fstat(descriptor)  # After the read: a write during it shows as recent.
        return File(data, info.st_mtime, info.st_ctime)

    def data(self, name: str, *, limit: int = MAX_BYTES + 1) -> bytes | None:
        file = self.read(name, limit=limit)
        return file.data if file else None

    def load(self, name: str, kind: type[T]) -> T | None:
        """Read a JSON file of our own. A damaged one counts as missing."""
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            return msgspec.json.decode(self.data(name, limit=1 << 28) or b"", type=kind)
        return None

    def tail(self, name: str, offset: int, limit: int = 1 << 22) -> bytes:
        file = self.read(name, limit=limit, offset=offset)
        return file.data if file else b""

    def stat(self, name: str) -> os.stat_result | None:
        try:
            return os.lstat(f"{self._root}/{name}")
        except (FileNotFoundError, NotADirectoryError):
            return None

    def names(self, folder: str) -> list[str]:
        try:
            return sorted(os.listdir(self._path(f"{folder}/")))
        except (FileNotFoundError, NotADirectoryError):
            return []

    # Writing

    @contextmanager
    def _writing(self, name: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            fix = (
                _("free some space")
                if full
                else _("make sure that the folder exists and is writable")
            )
            if not self._private and not os.path.isdir(self._root):
                fix += _("; `layered restore` brings back a workspace that was deleted")
            raise StoreError(
                _("cannot write: {strerror}", strerror=error.strerror or error),
                fix=_(
                    "{fix}, then run the command again; nothing that was stored is lost", fix=fix
                ),
                where=f"{self._root}/{name}",
            ) from error

    def make_root(self) -> None:
        with self._writing(""):
            self.root.mkdir(mode=0o700 if self._private else 0o777, parents=True, exist_ok=True)

    def make_folder(self, folder: str, *, durable: bool = False) -> None:
        """Make a folder and its parents, but never a workspace's root.

        A workspace that was deleted must stay deleted.
        """
        path = self._path(f"{folder}/")
        if os.path.isdir(path):
            return
        if not folder:
            if self._private:
                self.make_root()
            return
        parent = folder.rpartition("/")[0]
        self.make_folder(parent, durable=durable)
        with self._writing(folder):
            with suppress(FileExistsError):
                os.mkdir(path)
            if durable:
                self._sync_folder(parent)

    def _sync_folder(self, folder: str) -> None:
        descriptor = os.open(f"{self._root}/{folder}", os.O_RDONLY | os.O_CLOEXEC)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    @contextmanager
    def _staged(self, name: str, data: bytes, *, durable: bool) -> Iterator[str]:
        """Write `data` to a temporary file in the staging folder, and yield that file's path.

        Nobody watches the staging folder: a rename within a watched one stalls events.
        """
        self.make_folder(name.rpartition("/")[0], durable=durable)
        self.make_folder(STAGING)
        path = self._path(f"{STAGING}/new.{os.urandom(6).hex()}")
        try:
            with self._writing(name):
                with open(path, "xb") as file:
                    if old := self.stat(name):
                        os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode) & 0o666)
                    _write_all(file.fileno(), data)
                    if durable:
                        _sync(file.fileno())
                yield path
        finally:
            with suppress(OSError):
                os.unlink(path)

    def write(self, name: str, data: bytes, *, durable: bool = False) -> None:
        """Replace a file that only the program writes."""
        with self._staged(name, data, durable=durable) as path:
            os.rename(path, self._path(name))
            if durable:
                self._sync_folder(name.rpartition("/")[0])

    def exchange(self, name: str, data: bytes, *, expected: str, durable: bool = False) -> None:
        """Replace a file that a person may be saving at this moment.

        The old file stays in the staging folder, under a name with the digest that it should have.
        A save that came between, or that is still being written, is found there by `displaced`.
        """
        tag = name.replace("/", "+")
        kept = f"{STAGING}/old~{tag}~{expected}~{digest(data)}~{os.urandom(4).hex()}"
        with self._staged(name, data, durable=durable) as path:
            target = self._path(name)
            kept = self._path(kept)
            os.rename(path, kept)
            while not _swap(kept, target):
                with suppress(FileExistsError):
                    _create(kept, target)
                    break

    def displaced(self, name: str) -> Iterator[tuple[str, list[str]]]:
        """Yield the files that `exchange` moved away from `name`, each with two digests.

        A file that has either digest is harmless: it holds no save by a person.
        """
        prefix = f"old~{name.replace('/', '+')}~"
        for kept in self.names(STAGING):
            if kept.startswith(prefix):
                yield f"{STAGING}/{kept}", kept[len(prefix) :].split("~")[:2]

    def append(
        self, name: str, data: bytes, *, durable: bool = False, at: int | None = None
    ) -> None:
        """Add whole lines. With `at`, first cut off what a crash left after that offset."""
        self.make_folder(name.rpartition("/")[0])
        with self._writing(name):
            descriptor = self.open(name, os.O_RDWR | os.O_CREAT | os.O_APPEND)
            try:
                size = os.fstat(descriptor).st_size
                if at is not None and size > at:
                    os.ftruncate(descriptor, at)
                elif at is None and size and os.pread(descriptor, 1, size - 1) != b"\n":
                    data = b"\n" + data
                try:
                    _write_all(descriptor, data)
                    if durable:
                        _sync(descriptor)
                except OSError:
                    if at is not None:
                        os.ftruncate(descriptor, at)
                    raise
                if durable and not size:
                    self._sync_folder(name.rpartition("/")[0])
            finally:
                os.close(descriptor)

    def create(self, name: str, data: bytes) -> bool:
        """Create a file, or return False if it exists.

        A lock file of another program's design is taken in this way.
        """
        with self._writing(name):
            try:
                descriptor = self.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
            except FileExistsError:
                return False
            with suppress(OSError):
                _write_all(descriptor, data)
            os.close(descriptor)
        return True

    def move(self, name: str, to: str) -> None:
        self.make_folder(to.rpartition("/")[0], durable=True)
        with self._writing(to):
            os.rename(self._path(name), self._path(to))

    def link(self, name: str, source: Path) -> bool:
        """Make `name` another name of `source`, far faster than a copy. False if that cannot be."""
        self.make_folder(name.rpartition("/")[0])
        self.remove(name)
        with suppress(OSError):
            os.link(source, self._path(name), follow_symlinks=False)
            return True
        return False

    def remove(self, name: str) -> None:
        with self._writing(name), suppress(FileNotFoundError):
            os.unlink(self._path(name))

    def open_lock(self, name: str) -> int:
        """Open a lock file, creating it if need be, and return its descriptor.

        A lock file is never replaced or removed: two processes could then hold one lock.
        """
        self.make_folder(name.rpartition("/")[0])
        with self._writing(name):
            return self.open(name, os.O_RDWR | os.O_CREAT)


def rewrite(path: Path, data: bytes, *, expected: bytes) -> None:
    """Replace a file outside any workspace, unless it was saved again since it was read."""
    disk = Disk(path.parent)
    draft = f".{path.name}.{os.urandom(4).hex()}"
    try:
        disk.append(draft, data, durable=True)
        os.chmod(path.parent / draft, stat.S_IMODE(path.lstat().st_mode))
        if disk.data(path.name) != expected:
            raise InvalidError(
                _("it was saved again meanwhile"), fix=_("try again"), where=f"{path}:1"
            )
        os.rename(path.parent / draft, path)
    finally:
        disk.remove(draft)


def sign_lock(descriptor: int, pid: int) -> None:
    """Write the holder's PID into a lock file.

    The PID is only for the message that names the holder, so a full disk is no reason to fail.
    """
    with suppress(OSError):
        os.pwrite(descriptor, f"{pid:<10}".encode(), 0)


def _write_all(descriptor: int, data: bytes) -> None:
    view = memoryview(data)
    while view:  # On a full disk, write() first succeeds with fewer bytes.
        view = view[os.write(descriptor, view) :]


def _create(source: str, target: str) -> None:
    """Move `source` to `target`, or raise FileExistsError if somebody has just made `target`."""
    try:
        os.link(source, target)
    except (PermissionError, NotImplementedError):  # A file system without hard links.
        os.rename(source, target)
    else:
        os.unlink(source)


def _swap(first: str, second: str) -> bool:
    """Exchange two files; False if `second` is missing."""
    code = _renameat2(first, second)
    if code in (errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP):
        return _swap_in_steps(first, second)
    if code and code != errno.ENOENT:
        raise OSError(code, os.strerror(code))
    return not code


def _swap_in_steps(first: str, second: str) -> bool:
    """Move `first` to `second`, and keep the old `second` beside where `first` was.

    For systems and file systems without Linux's atomic exchange. A save by rename can slip between
    these steps.
    """
    aside = f"{first}0"
    try:
        os.link(second, aside, follow_symlinks=False)
    except FileNotFoundError:
        return False
    except (PermissionError, NotImplementedError):
        os.rename(second, aside)
    os.rename(first, second)
    return True


def _renameat2(first: str, second: str) -> int:
    """Exchange two files in one step. Returns the error's number, or 0."""
    import ctypes

    function = getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)
    if function is None or not IS_LINUX:
        return errno.ENOSYS
    at_fdcwd = -100
    rename_exchange = 2
    failed = function(at_fdcwd, os.fsencode(first), at_fdcwd, os.fsencode(second), rename_exchange)
    return ctypes.get_errno() if failed else 0
