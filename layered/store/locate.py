"""Finds the workspace that a command, a server or an editor means."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from layered.errors import LayeredError
from layered.messages import _
from layered.settings import schema
from layered.store import journal
from layered.store.control import WORKSPACE_VARIABLE
from layered.store.workspace import RESULT, STATE, TASK

# The surest sign of a workspace comes first.
_SIGNS = (schema.NAME, journal.NAME, STATE, TASK)


def nearest(folders: Iterable[Path]) -> Path | None:
    """The workspace at, or in `workspace/` under, the first of `folders` that has one.

    Agents leave task-result.md wherever they work, so that file alone counts only if
    nothing else is found.
    """
    last_resort = None
    for folder in folders:
        candidates = folder, folder / "workspace"
        for sign in _SIGNS:
            for candidate in candidates:
                if os.path.lexists(candidate / sign):
                    return candidate
        for candidate in candidates:
            if last_resort is None and os.path.lexists(candidate / RESULT):
                last_resort = candidate
    return last_resort


def _up_to_the_git_top(start: Path) -> Iterator[Path]:
    yield start
    from layered.git.repository import top_level  # Only now: asking git takes time.

    top = top_level(start)
    yield from (folder for folder in start.parents if not top or folder.is_relative_to(top))


def find(named: str | None = None) -> Path:
    if named := named or os.environ.get(WORKSPACE_VARIABLE):
        folder = Path(named).expanduser().resolve()
        if not folder.is_dir():
            raise LayeredError(
                _("there is no folder {named}", named=named),
                fix=_("run `layered -w {named} init`", named=named),
            )
        return (nearest([folder]) or folder).resolve()
    if found := nearest(_up_to_the_git_top(Path.cwd())):
        return found.resolve()
    raise LayeredError(
        _("there is no workspace here"),
        fix=_(
            "run `layered init`, which also brings back one that was deleted; or name one with -w"
        ),
    )
