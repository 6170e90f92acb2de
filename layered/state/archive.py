"""The tasks that have ended. All but the last few are packed, so that history costs no memory."""

import zlib
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

import msgspec
from msgspec import Struct

from layered.state.entries import Entry

PACKED = 100  # Tasks in a pack. At least as many always stay unpacked.


class _Pack(Struct, frozen=True):
    catalogue: str  # "\nID\tSTATUS" for each task: all that scheduling and counting need.
    data: bytes

    @staticmethod
    def of(entries: dict[str, Entry]) -> "_Pack":
        catalogue = "".join(f"\n{entry.id}\t{entry.status}" for entry in entries.values())
        return _Pack(catalogue, zlib.compress(msgspec.msgpack.encode(entries), 1))

    def status(self, task_id: str) -> str | None:
        if (start := self.catalogue.find(f"\n{task_id}\t")) < 0:
            return None
        return self.catalogue[start + len(task_id) + 2 :].partition("\n")[0]

    def entries(self) -> dict[str, Entry]:
        return msgspec.msgpack.decode(zlib.decompress(self.data), type=dict[str, Entry])


_unpacked = lru_cache(2)(_Pack.entries)


class Archive(Struct):
    """The ended tasks, read like a dict by ID, oldest first. To change one, get it with `thaw`."""

    packs: list[_Pack] = []
    loose: dict[str, Entry] = {}

    def __len__(self) -> int:
        return len(self.loose) + sum(pack.catalogue.count("\n") for pack in self.packs)

    def __iter__(self) -> Iterator[str]:
        return (name for name, _ in self._rows())

    def __getitem__(self, task_id: str) -> Entry:
        if entry := self.get(task_id):
            return entry
        raise KeyError(task_id)

    def get(self, task_id: str) -> Entry | None:
        if task_id in self.loose or not task_id:
            return self.loose.get(task_id)
        pack = next((pack for pack in self.packs if pack.status(task_id)), None)
        return _unpacked(pack).get(task_id) if pack else None

    def status(self, task_id: str) -> str | None:
        if entry := self.loose.get(task_id):
            return entry.status
        return next(filter(None, (pack.status(task_id) for pack in self.packs)), None)

    def values(self) -> Iterator[Entry]:
        for pack in self.packs:
            yield from pack.entries().values()
        yield from self.loose.values()

    def _rows(self) -> Iterator[list[str]]:
        for pack in self.packs:
            yield from (row.split("\t") for row in pack.catalogue.split("\n")[1:])
        yield from ([entry.id, entry.status or ""] for entry in self.loose.values())

    def statuses(self) -> Counter[str]:
        return Counter(status for _, status in self._rows())

    def short(self) -> list[str]:
        """The tasks that failed or are partial, oldest first."""
        return [name for name, status in self._rows() if status in ("partial", "failed")]

    def add(self, entry: Entry) -> None:
        self.loose[entry.id] = entry
        if len(self.loose) >= 2 * PACKED:
            self.packs.append(_Pack.of(dict(islice(self.loose.items(), PACKED))))
            self.loose = dict(islice(self.loose.items(), PACKED, None))

    def thaw(self, task_id: str) -> Entry | None:
        """Return an entry that may be changed, first moving it out of its pack if it is in one."""
        if task_id in self.loose or not task_id:
            return self.loose.get(task_id)
        for index, pack in enumerate(self.packs):
            if pack.status(task_id) and task_id in (entries := pack.entries()):
                self.loose = {task_id: entries.pop(task_id), **self.loose}
                self.packs[index] = _Pack.of(entries)
        return self.loose.get(task_id)
