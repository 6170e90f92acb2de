"""A tree to work in. This class is the project itself; `Worktree` is a tree of our own."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from layered.checkout.bounds import bounds_of
from layered.checkout.commits import committing
from layered.checkout.tracking.changes import ChangeTracker, Place
from layered.checkout.tracking.trail import Snapshot, Trail
from layered.contracts.wire import Port
from layered.environment import CommandRun, Environment
from layered.git.repository import top_level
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

    def __init__(self, folder: Path, workspace: Path | None) -> None:
        self.folder = folder  # Where agents and checks run.
        self.workspace = workspace  # Where layered's own files are.

    @property
    def place(self) -> Place:
        top = git_top(self.folder)
        return Place(
            top=top or self.folder, folder=self.folder, in_git=bool(top), workspace=self.workspace
        )

    @property
    def top(self) -> Path:
        return self.place.top

    @property
    def repository(self) -> Path:
        """The top of the user's own checkout."""
        return self.top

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
            port=port,
            supervisor=supervisor,
            task_id=task_id,
            attempt=attempt,
            bounds=self.bounds,
            workspace=self.workspace,
            variables=self.variables(),
        )

    def tracker(
        self,
        protect: Sequence[str] = (),
        task_id: str = "",
        is_test: Callable[[str], bool] | None = None,
    ) -> ChangeTracker:
        """Takes this tree's snapshots, and keeps them for `task_id` if one is given."""
        pins = snapshot_refs(self.workspace, task_id) if self.workspace and task_id else ""
        return ChangeTracker(self.place, protect, pins, is_test=is_test)

    def untouched(self) -> Snapshot | None:
        """The tree's snapshot, once, if nothing has run here since it was reset."""
        return None

    def commit(
        self, environment: Environment, tracker: ChangeTracker, trail: Trail, message: str
    ) -> CommandRun | None:
        """Commit what the task changed. Returns the run of `git commit` if a hook rejected it."""
        if not (paths := tracker.committable(trail)):
            return None
        return committing.commit_in_place(environment, self.top, paths, message)
