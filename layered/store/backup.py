"""A copy of the journal, the tasks and the settings in the control folder.

Git ignores the records, so `git clean -x` deletes them, and so does deleting the project.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from layered.errors import InvalidError, StoreError
from layered.settings import schema
from layered.store import journal
from layered.system.disk import STAGING, Disk

_FOLDER = "backup"
LAST_STATE = f"{STAGING}/last-state.md"  # What we wrote last: the last good session-state.md.
_IN_A_RECORD = ("task.md", "result.md", "trail.json", "memo.json", "posted.json")
_COPIED = re.compile(rf"tasks/[^/]+/({'|'.join(_IN_A_RECORD)})|{LAST_STATE}")
_ANY_SIZE = 1 << 31


class BackedUpDisk(Disk):
    """A workspace's files. A copy that cannot be written fails nothing, and is made again later."""

    def __init__(self, root: Path, control: Disk) -> None:
        super().__init__(root)
        self._control = control

    def write(self, name: str, data: bytes, *, durable: bool = False) -> None:
        super().write(name, data, durable=durable)
        if _COPIED.fullmatch(name):
            with suppress(StoreError):
                # A person edits task.md in place, so only that needs a copy of its own.
                copy = f"{_FOLDER}/{name}"
                if name.endswith("/task.md") or not self._control.link(copy, self.root / name):
                    self._control.write(copy, data)

    def append(
        self, name: str, data: bytes, *, durable: bool = False, at: int | None = None
    ) -> None:
        super().append(name, data, durable=durable, at=at)
        if name != journal.NAME:
            return
        with suppress(StoreError):
            copy = self._control.stat(f"{_FOLDER}/{name}")
            if copy and copy.st_size == at:
                self._control.append(f"{_FOLDER}/{name}", data)
            else:
                self._copy([*_record_files(self, ""), LAST_STATE, name])

    def _copy(self, names: list[str]) -> None:
        for name in names:
            with suppress(InvalidError):
                data = self.data(name, limit=_ANY_SIZE)
                if data is not None and data != self._control.data(f"{_FOLDER}/{name}"):
                    self._control.write(f"{_FOLDER}/{name}", data)

    def back_up_settings(self, templates: list[str]) -> None:
        """Copy the files that only people write. Call it when they are known to be trusted."""
        with suppress(StoreError):
            self._copy([schema.NAME, ".gitignore", *(f"templates/{name}" for name in templates)])

    @property
    def has_backup(self) -> bool:
        return self._control.stat(f"{_FOLDER}/{journal.NAME}") is not None

    def restore(self, *, with_settings: bool) -> list[str]:
        """Bring back each file that is missing, the journal last. Returns their names."""
        names = [*_record_files(self._control, f"{_FOLDER}/"), LAST_STATE, ".gitignore"]
        if with_settings:
            folder = self._control.root / _FOLDER
            names += [str(path.relative_to(folder)) for path in folder.glob("templates/**/*.j2")]
            names.append(schema.NAME)
        restored = []
        self.make_root()
        for name in [*names, journal.NAME]:
            data = self._control.data(f"{_FOLDER}/{name}", limit=_ANY_SIZE)
            if data is not None and self.stat(name) is None:
                Disk.write(self, name, data, durable=name == journal.NAME)
                restored.append(name)
        return restored

    def set_backup_aside(self, suffix: str) -> None:
        if self._control.stat(_FOLDER):
            self._control.move(_FOLDER, f"{_FOLDER}-{suffix}")


def _record_files(disk: Disk, prefix: str) -> Iterator[str]:
    for task_id in disk.names(f"{prefix}tasks"):
        for name in _IN_A_RECORD:
            if disk.stat(f"{prefix}tasks/{task_id}/{name}"):
                yield f"tasks/{task_id}/{name}"
