"""A tree to work in. This class is the project itself; `Worktree` is a tree of our own."""

import os
import threading
import weakref
from collections.abc import Collection
from functools import partial
from pathlib import Path

from layered.checkout.bounds import bounds_of
from layered.checkout.commits import committing, hooks
from layered.checkout.tracking.changes import ChangeTracker, Place, Watch
from layered.checkout.tracking.trail import Trail
from layered.contracts.markdown.text import shorten
from layered.contracts.phrases import phrase
from layered.contracts.wire import Port
from layered.environment import CommandRun, Environment
from layered.errors import SetupError
from layered.git import objects
from layered.git.repository import git_top, real, storable
from layered.messages import _, spoken_language
from layered.sandbox import backend, bubblewrap
from layered.sandbox.mounts import Bounds
from layered.secrets import env_files
from layered.settings.schema import Settings
from layered.store.control import Control
from layered.system.process import Supervisor
from layered.system.state_home import private_folder
from layered.worlds.world import World, services_of


def snapshot_refs(workspace: Path, task_id: str = "") -> str:
    """The folder of refs that keeps the snapshots of a workspace, or of one of its tasks."""
    name = private_folder(workspace).root.name
    return f"refs/layered/snapshots/{name}/{task_id.replace('.lock', '-lock')}".rstrip("/")


def can_show_copies(settings: Settings) -> bool:
    """Whether all that runs in place is in a sandbox that can show one file as another."""
    agents = [agent for agent in settings.agents.values() if agent.is_local]
    are_confined = all(agent.permissions == "sandbox" for agent in agents)
    return are_confined and backend.confines_commands(settings) and not bubblewrap.obstacle()


def keeps_work_out(project: Path, settings: Settings) -> list[Path]:
    """The env files that would lead work in place to the user's own database.

    A sandbox shows a copy that cannot be edited, which will not do for a file in git.
    """
    top, shared = git_top(project) or project, settings.worktree.shared
    found = [path for path, one in services_of(top) if path and one.variable not in shared]
    return [path for path in found if path not in env_files(top) or not can_show_copies(settings)]


class Checkout:
    branch: str | None = None  # Set where work is committed before it is checked, and must land.
    is_on_a_worker = False
    _world: World | None = None

    def __init__(self, folder: Path, workspace: Path | None) -> None:
        top = git_top(folder)
        self._opening = threading.Lock()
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
            world=partial(self.world, settings),
            workspace=self.workspace,
            variables=self.variables(),
        )

    def world(self, settings: Settings) -> World:
        """It is made when the first program starts here, and lasts until `close`."""
        with self._opening:
            if not self._world:
                run_id = Control(self.workspace).run_id() if self.workspace else str(os.getpid())
                replaces = self.place.is_worktree or can_show_copies(settings)
                shared = settings.worktree.shared
                self._world = World(self.repository, run_id, shared, replaces_files=replaces)
                self._end = weakref.finalize(self, self._world.end)
                self._world.write_files(self.repository, self.top)
            return self._world

    def close(self) -> None:
        if self._world:
            self._world = None
            self._end()

    def has_state(self, settings: Settings) -> bool:
        """Whether its world holds something that only the set-up brings up to the files."""
        return bool(settings.worktree.teardown) or self.world(settings).has_databases

    def renew(self, environment: Environment) -> CommandRun | None:
        """Begin a new world, and run the set-up in it. Returns the run that failed, if one did."""
        self.close()
        settings = environment.settings.worktree
        for command in settings.teardown:
            environment.world().belongings.hold()
            environment.world().belongings.add(teardown=environment.for_later(command))
        return next((run for run in map(environment.run, settings.setup) if not run.passed), None)

    def set_up(self, environment: Environment, *, has_work: bool = False) -> None:
        """Where the tree `has_work`, its own migration may fail, and the checks will say so."""
        run = self.renew(environment)
        if not run or (has_work and environment.world().has_databases):
            return
        said = shorten(run.output[-400:], 400)
        problem = _(
            "the worktree's setup failed: {command}: {said}", command=run.command, said=said
        )
        fixes = (phrase("sandbox_refused", spoken_language(), detail=one) for one in run.refusals)
        raise environment.world().lacks(run.output) or SetupError(problem, fix=next(fixes, ""))

    def environment_like(self, other: Environment) -> Environment:
        """The environment of the same work, in this tree."""
        return self.environment(
            other.settings, other.port, other.supervisor, other.task_id, other.attempt
        )

    def tracker(self, watch: Watch | None = None, task_id: str = "") -> ChangeTracker:
        """Takes this tree's snapshots, and keeps them for `task_id` if one is given."""
        is_kept = task_id and not self.is_on_a_worker
        pins = snapshot_refs(self.workspace, task_id) if self.workspace and is_kept else ""
        return ChangeTracker(self.place, watch or Watch(), pins, self._unwatched())

    def _unwatched(self) -> list[str]:
        """The paths that are no task's work."""
        return []

    def hook_folder(self) -> Path:
        """This tree's folder of hooks or, where git would not find them from here, the user's."""
        own = hooks.hooks_folder(self.top)
        return own if hooks.hook_files(own) else hooks.hooks_folder(self.repository)

    def edited_copies(self, named: Collection[str]) -> list[str]:
        """The user's ignored files of which the task has edited a copy, or may have meant to."""
        shown = self._world.shown_as if self._world else {}
        return [path.name for path in shown if path.name in named]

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
        may_have_moved = not all(trail.originals[storable(name)] for name in entries)
        for name, new in entries.items():
            old, committed = trail.originals[storable(name)], objects.entry_in(self.top, head, name)
            takes_lines_along = new.startswith("100") if new else may_have_moved
            if committed in (old, new) or not takes_lines_along:
                continue
            if merged := objects.merged_entry(self.top, committed, old, new, new[:6]):
                entries[name] = merged
            else:
                mixed.append(storable(name))
        return entries, mixed

    def left_in_submodules(self, tracker: ChangeTracker, trail: Trail) -> list[str]:
        """The submodules in which the task has changed more than its commit holds."""
        head = objects.head_tree(self.top)
        return [
            storable(name)
            for name, entry in tracker.committable(trail).items()
            if entry.startswith(objects.SUBMODULE)
            and entry != objects.entry_in(self.top, head, name)
        ]
