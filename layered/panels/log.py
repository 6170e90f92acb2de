"""Discussion logs: JSONL files that the original `mad` can append to at the same time."""

import fcntl
import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import msgspec

from layered.contracts.discussion import Message
from layered.errors import InvalidError, LayeredError
from layered.messages import _
from layered.system.disk import Disk, digest
from layered.system.locks import Lock
from layered.system.state_home import private_folder

ARCHIVE = "archive"
_RETRY_S = 0.02
_PATIENCE_S = 10
_STALE_S = 30
LARGEST_LOG = 64 << 20
_decode = msgspec.json.Decoder(Message, strict=False).decode


def home_folder() -> Path:
    named = os.environ.get("MULTI_AGENT_BASE_DIR")
    return Path(named or "~/.multi-agent/discussions").expanduser().resolve()


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _read_line(raw: bytes) -> Message | None:
    """Decode a line of the log, skipping a torn message at its start.

    A writer that does not mind a torn line joins its own message to it, and that message is still
    good.
    """
    start = 0
    for __ in range(20):
        with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return _decode(raw[start:])
        if (start := raw.find(b'{"', start + 1)) < 0:
            break
    return None


class Log:
    def __init__(self, folder: Path, name: str) -> None:
        if not re.fullmatch(r"[^./\0][^/\0]*", name) or len(name.encode()) > 200:
            raise LayeredError(
                _("{name!r} is not a discussion's ID", name=name), fix=_("`list` shows them")
            )
        self.folder = folder
        self.id = name
        self._disk = Disk(folder)
        self._file = f"{name}.jsonl"

    @property
    def is_open(self) -> bool:
        """Whether the log exists and lies in the folder itself."""
        return self._disk.stat(self._file) is not None

    @property
    def exists(self) -> bool:
        return self.is_open or self._disk.stat(f"{ARCHIVE}/{self._file}") is not None

    @property
    def size(self) -> int:
        info = self._disk.stat(self._file)
        return info.st_size if info else -1

    @property
    def result_path(self) -> Path:
        return self.folder / f"{self.id}-result.md"

    def read(self) -> list[Message]:
        data = self._disk.data(self._file, limit=LARGEST_LOG)
        data = data or self._disk.data(f"{ARCHIVE}/{self._file}", limit=LARGEST_LOG) or b""
        return [message for message in map(_read_line, data.split(b"\n")) if message]

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the log's lock file, which the original `mad` respects too.

        Our own processes queue on a lock of the folder, so only the original is ever polled for.
        """
        name = f"{self._file}.lock"
        deadline = time.monotonic() + _PATIENCE_S
        with ExitStack() as held:
            folder = os.open(self.folder, os.O_RDONLY | os.O_CLOEXEC)
            held.callback(os.close, folder)
            while True:
                with suppress(OSError):  # A network folder: the lock file alone must do.
                    fcntl.flock(folder, fcntl.LOCK_EX)
                if self._disk.create(name, f"{os.getpid()}:{round(time.time() * 1000)}".encode()):
                    break
                if self._is_stale(name):
                    self._disk.remove(name)
                    continue
                if time.monotonic() > deadline:
                    fix = _("try again; a lock counts as stale after {stale_s} s", stale_s=_STALE_S)
                    raise InvalidError(
                        _("another program holds the lock"), fix=fix, where=str(self.folder / name)
                    )
                with suppress(OSError):
                    fcntl.flock(folder, fcntl.LOCK_UN)
                time.sleep(_RETRY_S)
            held.callback(self._disk.remove, name)
            yield

    def _is_stale(self, name: str) -> bool:
        if not (file := self._disk.read(name)):
            return False
        stamp = file.data.partition(b":")[2].strip()
        return time.time() - (int(stamp) / 1000 if stamp.isdigit() else file.modified) > _STALE_S

    def append(self, message: Message) -> None:
        """Number a message and append it. The caller holds the log's lock."""
        message.seq = max((m.seq for m in self.read()), default=0) + 1
        message.ts = timestamp()
        fields = msgspec.to_builtins(message)
        if message.type == "followup":
            fields.setdefault("target", None)
        line = json.dumps(fields, ensure_ascii=False, separators=(",", ":")) + "\n"
        is_lasting = message.type != "status"
        self._disk.append(self._file, line.encode(errors="replace"), durable=is_lasting)

    def write_result(self, text: str) -> None:
        self._disk.write(self.result_path.name, text.encode(errors="replace"))

    def archive(self) -> None:
        """Copy the log to the archive. It stays in place too, where the original `mad` looks."""
        if data := self._disk.data(self._file, limit=LARGEST_LOG):
            self._disk.write(f"{ARCHIVE}/{self._file}", data, durable=True)

    def lock_for(self, participant: str, kind: Literal["turn", "driver"]) -> Lock:
        """Return one of a participant's two locks.

        A process holds `turn` while it answers for the participant. The commands that would answer
        in a new round share `driver`.
        """
        name = digest(f"{self.id}/{participant}".encode())
        return Lock(private_folder(self.folder), f"{kind}-{name}")


def new_log(folder: Path, start: Message, name: str | None = None) -> Log:
    Disk(folder).make_root()
    while True:
        log = Log(folder, name or _next_name(folder))
        with log.locked():
            if is_new := not log.read():
                log.append(start)
        if is_new or name:
            return log


def _next_name(folder: Path) -> str:
    """`discussion-001` and so on. Commands look in the home's folder too, so its numbers count."""
    names = [log.id for one in {folder, home_folder()} for log in logs_in(one)]
    numbers = [int(found[1]) for n in names if (found := re.fullmatch(r"discussion-(\d{1,9})", n))]
    return f"discussion-{max(numbers, default=0) + 1:03}"


def logs_in(folder: Path, *, archived: bool = True) -> list[Log]:
    disk = Disk(folder)
    names = disk.names("") + (disk.names(ARCHIVE) if archived else [])
    stems = (name.removesuffix(".jsonl") for name in names if name.endswith(".jsonl"))
    return [Log(folder, stem) for stem in dict.fromkeys(stems) if stem and not stem.startswith(".")]
