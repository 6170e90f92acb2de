"""Commits what a task changed, and nothing else, with the user's hooks on."""

import shlex
from pathlib import Path

from layered.environment import CommandRun, Environment
from layered.git import status
from layered.git.repository import git

_BATCH = 500


def stage(top: Path, paths: list[str]) -> None:
    for start in range(0, len(paths), _BATCH):
        git(
            top,
            "update-index",
            "--add",
            "--remove",
            "--replace",
            "--",
            *paths[start : start + _BATCH],
        )


def commit(
    environment: Environment, top: Path, changed: list[str], message: str, *, alone: bool
) -> CommandRun | None:
    """A hook's rejection comes back as a failed check. `alone`: the index is not the user's."""
    command = f"git commit -q -m {shlex.quote(message)}"
    run: CommandRun | None = None
    staged: list[str] = []
    for _ in "first", "restaged":
        dirty = status.uncommitted(top)[1]
        if not (paths := [name for name in changed if name in dirty]):
            return None
        before = [dirty[name][1] for name in paths]
        if run and not run.passed and before == staged:
            break  # The hook rewrote nothing, so it would only say the same again.
        staged = before
        stage(top, paths)
        only = "" if alone else " --only -- " + shlex.join(f":(top,literal){p}" for p in paths)
        run = environment.run(command + only)
        if run.passed and staged == [status.content_id(top / name) for name in paths]:
            break
    assert run
    return None if run.passed else CommandRun("git commit", run.code, run.output, run.duration_s)
