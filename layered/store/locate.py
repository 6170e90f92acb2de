"""Finds the workspace that a command, a server or an editor means."""

import os
from collections.abc import Iterable
from pathlib import Path

from layered.errors import LayeredError
from layered.git.repository import top_level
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
    pairs = [(folder, folder / "workspace") for folder in folders]
    signs = [one / sign for pair in pairs for sign in _SIGNS for one in pair]
    signs += [one / RESULT for pair in pairs for one in pair]
    return next((sign.parent for sign in signs if os.path.lexists(sign)), None)


def find(named: str | None = None) -> Path:
    if named := named or os.environ.get(WORKSPACE_VARIABLE):
        folder = Path(named).expanduser().resolve()
        if not folder.is_dir():
            raise LayeredError(
                _("there is no folder {named}", named=named),
                fix=_("run `layered -w {named} init`", named=named),
            )
        return (nearest([folder]) or folder).resolve()
    here = Path.cwd()
    top = top_level(here)
    above = [folder for folder in here.parents if not top or folder.is_relative_to(top)]
    if found := nearest([here, *above]):
        return found.resolve()
    raise LayeredError(
        _("there is no workspace here"),
        fix=_(
            "run `layered init`, which also brings back one that was deleted; or name one with -w"
        ),
    )
