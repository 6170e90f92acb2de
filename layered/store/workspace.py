"""A workspace: where it is, its settings, and the one commit point for its state."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from layered.contracts.encoding import decode
from layered.contracts.models import Language
from layered.errors import InvalidError, LayeredError, StoreError, closest
from layered.git.repository import git_top, top_level
from layered.messages import _
from layered.settings import schema
from layered.settings.loading import load
from layered.settings.schema import Settings
from layered.state.entries import TASK as TASK
from layered.state.entries import Entry
from layered.state.entries import slot as slot
from layered.state.ledger import Ledger
from layered.state.lines import Flagged, Line
from layered.store import upgrade
from layered.store.backup import BackedUpDisk
from layered.store.control import Control
from layered.store.journal import Journal
from layered.system.disk import File

if TYPE_CHECKING:
    from layered.contracts.templates import Templates

STATE = "session-state.md"
RESULT = "task-result.md"
_WATCHED_RESTS = 5  # An editor that saves by itself does so in each pause for thought.


def record_path(task_id: str, name: str = "task.md") -> str:
    return f"tasks/{task_id}/{name}"


def shown(path: Path) -> str:
    """A path as short as the user would type it."""
    with suppress(ValueError, OSError):
        return str(path.relative_to(Path.cwd()))
    return str(path)


class Workspace:
    """A handle on a workspace. Unless it is `configured`, it reads the files on first use.

    Threads may share a handle if they read its ledger only inside `commit`; or see `reopen`.
    """

    is_a_stand_in = False  # For a project that has no workspace.

    def __init__(self, root: Path) -> None:
        self.root = root
        self.control = Control(root)
        self.disk = BackedUpDisk(root, self.control.disk)
        self.journal = Journal(self.disk, self.control.disk)
        self._lock = self.control.lock("workspace")
        self._threads = threading.RLock()
        self._first_seen: dict[str, tuple[str, float]] = {}
        # Set in a run that waits for saves: when the quiet time of each will end.
        self.countdowns: dict[str, float] | None = None

    def configured(
        self, settings_data: bytes, settings: Settings, project: Path, templates: "Templates"
    ) -> "Workspace":
        """Use what a run read at its start, since an agent may have changed the files since."""
        self.settings_data = settings_data
        self.settings = settings
        self.project = project
        self.templates = templates
        return self

    def reopen(self, settings: Settings | None = None) -> "Workspace":
        """Another handle with this one's configuration, or with other `settings` in it."""
        other = Workspace(self.root)
        other.countdowns = self.countdowns
        return other.configured(
            self.settings_data, settings or self.settings, self.project, self.templates
        )

    # Read once, at the start

    @cached_property
    def settings_data(self) -> bytes:
        return self.disk.data(schema.NAME) or b""

    @cached_property
    def settings(self) -> Settings:
        return load(self.settings_data, Path(self.shown(schema.NAME)))

    @cached_property
    def project(self) -> Path:
        if self.settings.project is None:
            by_itself = self.root.name != "workspace" and self.root == Path.cwd()
            return top_level(self.root) or (self.root if by_itself else self.root.parent)
        project = (self.root / Path(self.settings.project).expanduser()).resolve()
        if not project.is_dir():
            fix = _("set `project` to a folder, relative to the workspace")
            raise LayeredError(
                _("there is no folder {project}", project=project),
                fix=fix,
                where=self.shown(schema.NAME),
            )
        return project

    @cached_property
    def top(self) -> Path:
        """The top of the project's repository or, outside git, the project."""
        return git_top(self.project) or self.project

    @cached_property
    def templates(self) -> "Templates":
        from layered.contracts.templates import Templates

        names = self.disk.names("templates")
        names += [f"{sub}/{n}" for sub in names for n in self.disk.names(f"templates/{sub}")]
        files = {n: self.disk.data(f"templates/{n}") or b"" for n in names if n.endswith(".j2")}
        texts = {name: decode(data).text.replace("\r\n", "\n") for name, data in files.items()}
        return Templates({name: upgrade.template(text) for name, text in texts.items()})

    @cached_property
    def language(self) -> Language:
        if self.settings.language:
            return self.settings.language
        from layered.contracts.reader import parse

        for name in STATE, TASK:
            with suppress(InvalidError):
                if data := self.disk.data(name):
                    return parse(data, name=name).document.language
        return "en"

    @property
    def is_trusted(self) -> bool:
        return self.control.is_trusted() and not self.control.is_suspect(self.settings_data)

    def shown(self, name: str) -> str:
        return shown(self.root / name)

    def in_project(self, path: str) -> str:
        """A path that was typed in this folder, as an agent in the project must write it."""
        typed = Path(os.path.abspath(path))
        if os.path.lexists(path) and typed.is_relative_to(self.project):
            return str(typed.relative_to(self.project))
        return str(typed) if os.path.lexists(path) else path

    # State

    @property
    def ledger(self) -> Ledger:
        """The state as of the last `refresh` or `commit`."""
        return self.journal.ledger

    def refresh(self) -> Ledger:
        with self._threads:
            self.journal.catch_up()
        return self.ledger

    def entry(self, task_id: str) -> Entry:
        """Find a task by its ID or, if it is open or among the recent ones, by the ID's end."""
        if entry := self.ledger.get(task_id) or self.ledger.get(task_id.upper()):
            return entry
        ending = f"-{task_id.zfill(2)}"
        named = [name for name in [*self.ledger.recent, *self.ledger.open] if name.endswith(ending)]
        if len(named) == 1:
            return self.entry(named[0])
        if named:
            problem = _("several tasks end in {task_id}", task_id=task_id)
            raise LayeredError(problem, fix=_("name one of {names}", names=", ".join(named[-8:])))
        meant = closest(task_id, [*self.ledger.recent, *list(self.ledger.open)[:200]])
        fix = _("`layered list` shows the IDs")
        if meant:
            fix = _("did you mean {meant}? {fix}", meant=meant, fix=fix)
        raise LayeredError(_("there is no task {task_id}", task_id=task_id), fix=fix)

    @contextmanager
    def commit(self, *, exclusive: bool = True) -> Iterator[Ledger]:
        """Hold the workspace lock, with the ledger up to date. It may be nested.

        If not `exclusive`, only this handle's other threads are kept out: enough for reading.
        """
        with self._threads:
            if self._lock.descriptor is not None:
                yield self.ledger
                return
            with self._lock:
                if exclusive:
                    self._lock.take(wait_s=None)
                yield self.refresh()

    def record(self, *new: Line, durable: bool = True) -> None:
        """Append to the journal. What a restart can work out again need not be `durable`."""
        with self.commit():
            for line, raw in self.journal.append(list(new), durable=durable):
                if line.task:
                    self.log(line.task, raw)

    def log(self, task_id: str, raw: bytes) -> None:
        """Add to a task's events. No state depends on them, so a failure stops nothing."""
        with suppress(StoreError, InvalidError):
            self.disk.append(
                record_path(task_id, "events.jsonl") if task_id else "plans/events.jsonl", raw
            )

    def flag(self, path: str, message: str | InvalidError, *, task: str = "") -> bool:
        """Name a file that cannot be used, or clear its flag with "". True if that is news."""
        line = Flagged(path, str(message), isinstance(message, InvalidError), task=task)

        def is_news(ledger: Ledger) -> bool:
            known = ledger.flags.get(path, ""), path in ledger.invalid
            return known != (line.message, line.is_error)

        if not is_news(self.ledger):
            return False
        with self.commit() as ledger:
            if news := is_news(ledger):
                self.record(line, durable=False)
        return news

    def quiet_left_s(self, name: str, file: File) -> float:
        """The seconds that a hand save must still lie unchanged, even one dated in the future."""
        mark, since = self._first_seen.get(name, ("", 0))
        if mark != file.mark:
            since = time.monotonic()
            self._first_seen[name] = file.mark, since
        quiet_s = max(time.time() - file.modified, time.monotonic() - since)
        if self.countdowns is None or name.endswith(RESULT):
            return max(self.settings.rest - quiet_s, 0)
        left_s = max(self.settings.rest * _WATCHED_RESTS - quiet_s, 0)
        self.countdowns[name] = time.monotonic() + left_s
        return left_s
