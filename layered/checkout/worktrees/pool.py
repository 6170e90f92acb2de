"""Which task has which worktree. A tree that holds unfinished work stays with its task."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from layered.checkout.worktrees.worktree import Worktree, worktrees_folder
from layered.state.entries import Entry
from layered.store.workspace import Workspace

_RECORD = "worktrees.json"


class Lease(msgspec.Struct):
    name: str
    owner: str  # Of a free tree, its last owner.
    is_free: bool = False
    is_ready: bool = False  # It was set up for its owner, so what it holds is that owner's work.


def owner_of(entry: Entry) -> str:
    """With the time, since a workspace that is made again gives out the same IDs."""
    return f"{entry.id} {entry.added_at}"


class TreePool:
    """Only a tree that was given back is used again, so losing the record loses no work."""

    def __init__(self, ws: Workspace) -> None:
        self._ws = ws

    def leases(self) -> list[Lease]:
        return self._ws.control.disk.load(_RECORD, list[Lease]) or []

    @contextmanager
    def _changing(self) -> Iterator[list[Lease]]:
        with self._ws.control.lock("tree-pool").held():
            leases = self.leases()
            yield leases
            self._ws.control.disk.write(_RECORD, msgspec.json.encode(leases))

    def held_by(self, owner: str) -> Lease | None:
        held = (lease for lease in self.leases() if lease.owner == owner and not lease.is_free)
        return next(held, None)

    def take(self, owner: str) -> Lease:
        """The tree that `owner` holds, else a free one, else a new one.

        The one that it had last is preferred: an agent finds its conversation by the folder.
        """
        with self._changing() as leases:
            own = [lease for lease in leases if lease.owner == owner]
            free = [lease for lease in leases if lease.is_free]
            lease = min([*own, *free], key=lambda lease: lease.is_free, default=None)
            if lease is None:
                lease = Lease(self._new_name(leases), owner)
                leases.append(lease)
            elif lease.is_free:
                lease.owner = owner
                lease.is_free = lease.is_ready = False
            return lease

    def _new_name(self, leases: list[Lease]) -> str:
        folder, known = worktrees_folder(self._ws), {lease.name for lease in leases}
        names = (f"tree-{number}" for number in itertools.count(1))
        return next(name for name in names if name not in known and not (folder / name).exists())

    def update(self, lease: Lease) -> None:
        """Record a lease. A tree that is given back goes last, so its folder stays its longest."""
        with self._changing() as leases:
            leases[:] = [*(other for other in leases if other.name != lease.name), lease]

    def give_back(self, lease: Lease) -> None:
        self.update(Lease(lease.name, lease.owner, is_free=True))

    def drop(self, name: str) -> None:
        """Forget a tree that was removed, or that is to be kept for good."""
        with self._changing() as leases:
            leases[:] = [lease for lease in leases if lease.name != name]

    @contextmanager
    def borrowed(self, owner: str) -> Iterator[Worktree]:
        """A tree for a use that leaves no work in it."""
        lease = self.take(owner)
        try:
            yield Worktree(self._ws, lease.name)
        finally:
            self.give_back(lease)
