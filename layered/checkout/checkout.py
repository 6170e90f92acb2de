"""A tree to work in. This class is the project itself; `Worktree` is a tree of our own."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from layered.checkout.bounds import bounds_of
from layered.checkout.commits import committing, hooks
from layered.checkout.tracking.changes import ChangeTracker, Place
from layered.checkout.tracking.trail import Trail
from layered.contracts.wire import Port
from layered.environment import CommandRun, Environment
from layered.git import objects
from layered.git.repository import real, storable, top_level
from layered.sandbox.mounts import Bounds
from layered.settings.schema import Settings
from layered.system.process import Supervisor
from layered.system.state_home import private_folder

git_top = cache(top_level)


def snapshot_refs(workspace: Path, task_id: str = "") -> str:
    """The folder of refs that keeps the snapshots of a workspace, or of one of its tasks."""
    name = private_folder(workspace).root.name
    return f"refs/layered/snapshots/{name}/{task_id.replace('.lock', '-lock')}".rstrip("/")


class Checkout:
    branch: str | None = None  # Set where work is committed before it is checked, and must land.
    is_on_a_worker = False

    def __init__(self, folder: Path, workspace: Path | None) -> None:
        top = git_top(folder)
        self.folder = folder  # Where agents and checks run.
        self.workspace = workspace  # Where layered's own files are.
        self.top = top or folder
        self.repository = self.top  # The top of the user's own checkout.
        self.place = Place(top=self.top, folder=folder, in_git=bool(top), workspace=workspace)

    def variables(self) -> dict[str, str]:
        """What processes need in their environment to use this tree's code."""
        return {}

    def bounds(self) -> Bounds:
        """What a program in the sandbox may touch here."""
        return bounds_of(self.place, self.repository)

    def environment(
        self, settings: Settings, port: Port, supervisor: Supervisor, task_id: str, attempt: int
    ) -> Environment:
        return Environment(
            settings=settings,
            folder=self.folder,
            repository=self.repository,
            port=port,
            supervisor=supervisor,
            task_id=task_id,
            attempt=attempt,
            bounds=self.bounds,
            workspace=self.workspace,
            variables=self.variables(),
        )

    def environment_like(self, other: Environment) -> Environment:
        """The environment of the same work, in this tree."""
        return self.environment(
            other.settings, other.port, other.supervisor, other.task_id, other.attempt
        )

    def tracker(
        self,
        protect: Sequence[str] = (),
        task_id: str = "",
        is_test: Callable[[str], bool] | None = None,
    ) -> ChangeTracker:
        """Takes this tree's snapshots, and keeps them for `task_id` if one is given."""
        is_kept = task_id and not self.is_on_a_worker
        pins = snapshot_refs(self.workspace, task_id) if self.workspace and is_kept else ""
        return ChangeTracker(self.place, protect, pins, self._unwatched(), is_test)

    def _unwatched(self) -> list[str]:
        """The paths that are no task's work."""
        return []

    def hook_folder(self) -> Path:
        """This tree's folder of hooks or, where git would not find them from here, the user's."""
        own = hooks.hooks_folder(self.top)
        return own if hooks.hook_files(own) else hooks.hooks_folder(self.repository)

    def edited_copies(self) -> list[str]:
        """The copies of the user's ignored files, such as `.env`, that were changed here."""
        return []

    def pre_commit(
        self, environment: Environment, tracker: ChangeTracker, trail: Trail
    ) -> CommandRun | None:
        """Run the pre-commit hook, and count what it rewrites as part of the task's work.

        Returns the hook's run if it rejected the work.
        """
        if not self.place.in_git or not (entries := tracker.committable(trail)):
            return None
        if not hooks.hooks_in(self.top, folder := self.hook_folder(), hooks.BEFORE_THE_CHECKS):
            return None
        tracker.begin(trail, environment.attempt)
        rejection, names = committing.pre_commit(environment, self.top, folder, entries)
        tracker.end(trail, lambda name: real(name) in names)
        return rejection

    def commit(
        self, environment: Environment, tracker: ChangeTracker, trail: Trail, message: str
    ) -> CommandRun | None:
        """Commit the task's files as they were stored. Returns the run if a hook rejected that."""
        entries, mixed = self.own_part(tracker, trail)
        if mixed or not entries:
            return None
        has_hooks = hooks.hooks_in(self.top, self.hook_folder(), hooks.AT_THE_COMMIT)
        if has_hooks:
            tracker.begin(trail, environment.attempt)
        rejection, amended = committing.commit_in_place(environment, self.top, entries, message)
        tracker.end(trail, lambda name: real(name) in amended)
        return rejection

    def own_part(self, tracker: ChangeTracker, trail: Trail) -> tuple[dict[str, str], list[str]]:
        """The task's files as HEAD has them, with the task's change and none of the user's.

        Also returns the files in which the two cannot be told apart.
        """
        head = objects.head_tree(self.top)
        entries, mixed = tracker.committable(trail), []
        for name, new in entries.items():
            old, committed = trail.originals[storable(name)], objects.entry_in(self.top, head, name)
            if committed in (old, new) or not new.startswith("100"):
                continue
            sides = (objects.content(self.top, entry) for entry in (committed, old, new))
            if committed and (merged := objects.merged(self.top, *sides)) is not None:
                entries[name] = objects.store(self.top, merged, new[:6])
            else:
                mixed.append(storable(name))
        return entries, mixed

    def users_files_in(self, trail: Trail) -> list[str]:
        """The copies of the user's ignored files that the task has taken out of .gitignore."""
        return []

    def left_in_submodules(self, tracker: ChangeTracker, trail: Trail) -> list[str]:
        """The submodules in which the task has changed more than its commit holds."""
        head = objects.head_tree(self.top)
        return [
            storable(name)
            for name, entry in tracker.committable(trail).items()
            if entry.startswith(objects.SUBMODULE)
            and entry != objects.entry_in(self.top, head, name)
        ]
