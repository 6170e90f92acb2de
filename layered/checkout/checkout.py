"""A tree to work in. This class is the project itself; `Worktree` is a tree of our own."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from layered.checkout import committing
from layered.checkout.changes import ChangeTracker
from layered.contracts.wire import Port
from layered.environment import CommandRun, Environment
from layered.git.repository import top_level
from layered.settings.schema import Settings
from layered.system.process import Supervisor

git_top = cache(top_level)


class Checkout:
    def __init__(
        self,
        folder: Path,
        workspace: Path | None,
        *,
        top: Path | None = None,
        workspace_copy: Path | None = None,
        branch: str | None = None,
    ) -> None:
        self.folder = folder  # Where agents and checks run.
        self.workspace = workspace  # Where layered's own files are.
        self.top = top or git_top(folder) or folder
        self.branch = branch  # Set where work is committed before it is checked, and must land.
        self._workspace_copy = workspace_copy

    def variables(self) -> dict[str, str]:
        """What processes need in their environment to use this tree's code."""
        return {}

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
            workspace=self.workspace,
            variables=self.variables(),
        )

    def tracker(self, protect: Sequence[str] = ()) -> ChangeTracker:
        """Takes this tree's snapshots, and says what changed between them."""
        return ChangeTracker(self.folder, self.workspace, self._workspace_copy, protect)

    def commit(self, environment: Environment, paths: list[str], message: str) -> CommandRun | None:
        """Commit these paths. Returns the run of `git commit` if a hook rejected it."""
        return committing.commit(environment, self.top, paths, message, alone=bool(self.branch))
