"""Where layered keeps what must lie outside every project."""

import os
from itertools import takewhile
from pathlib import Path

from layered.system.disk import Disk, digest

HOME_VARIABLE = "LAYERED_STATE_HOME"


def state_home() -> Path:
    """Return the folder that holds all control folders.

    Agents are told the place in a variable, since they may have another HOME.
    """
    if named := os.environ.get(HOME_VARIABLE):
        return Path(named)
    if os.path.isabs(xdg := os.environ.get("XDG_STATE_HOME", "")):
        return Path(xdg, "layered")
    from platformdirs import user_state_path

    return user_state_path("layered")


def private_folder(path: Path) -> Disk:
    return Disk(state_home() / digest(os.fsencode(path.resolve())), private=True)


def trees_home() -> Path:
    """Return the folder that holds all worktrees.

    No folder on its path is hidden, if that can be helped. Many tools pass over such a path:
    there, a web server finds no static file and a watcher no source.
    """
    home = state_home().resolve()
    plain = Path(*takewhile(lambda part: not part.startswith("."), home.parts))
    if plain != home and os.access(plain, os.W_OK):
        return plain / "layered-worktrees"
    return home / "worktrees"
