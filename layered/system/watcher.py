"""Wakes a waiting loop when a file of the workspace changes. An event is only a hint to look."""

import os
import select
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from watchdog import events
from watchdog.observers import Observer

POLL_S = 1.0  # Synced and network folders give no events.
# Without a filter, reading a file would wake its reader.
_CHANGES: list[type[events.FileSystemEvent]] = [events.FileDeletedEvent, events.EventsLostEvent]
if sys.platform == "linux":
    # No renames: watchdog would hold all events for 0.5 s after each dispatch, to pair its halves.
    # An editor that saves by a rename has just closed its draft, and we append to the journal.
    _CHANGES += [events.FileClosedEvent]
else:
    _CHANGES += [events.FileModifiedEvent, events.FileCreatedEvent, events.FileMovedEvent]


class Watcher(events.FileSystemEventHandler):
    def __init__(self, folders: Iterable[Path]) -> None:
        # A pipe, not a threading.Event: a signal handler may call `wake`.
        self._read, self._write = os.pipe()
        os.set_blocking(self._write, False)
        self._observer = Observer()
        self._observer.start()
        self._watched: set[Path] = set()
        for folder in folders:
            self.watch(folder)

    def watch(self, folder: Path) -> None:
        if folder not in self._watched and folder.is_dir():
            self._watched.add(folder)
            with suppress(OSError):  # Out of inotify watches: the poll remains.
                self._observer.schedule(self, str(folder), event_filter=_CHANGES)

    def dispatch(self, event: events.FileSystemEvent) -> None:
        self.wake()

    def wake(self) -> None:
        if self._write >= 0:
            with suppress(OSError):
                os.write(self._write, b".")

    def wait(self, timeout_s: float = POLL_S, also: Iterable[int] = ()) -> list[int]:
        """Sleep until something may have changed. Returns those of `also` that can be read."""
        timeout_s = min(max(timeout_s, 0), POLL_S)
        ready = select.select([self._read, *also], [], [], timeout_s)[0]
        if self._read in ready:
            os.read(self._read, 65536)
        return [descriptor for descriptor in ready if descriptor != self._read]

    def close(self) -> None:
        self._observer.stop()
        self._observer.join()
        write = self._write
        self._write = -1  # First, so that a late `wake` does not write to a closed descriptor.
        os.close(write)
        os.close(self._read)
