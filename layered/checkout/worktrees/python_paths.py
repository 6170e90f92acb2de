"""Makes a worktree's processes use its own code and its own virtual environment."""

import os
from pathlib import Path

_HOOK_FOLDER = Path(__file__).with_name("python_hook")


def variables(repository: Path, tree: Path, copied: list[str]) -> dict[str, str]:
    """PATH, VIRTUAL_ENV and PYTHONPATH, with what lies in the user's checkout moved to `tree`."""

    def moved(entry: str) -> str:
        path = Path(entry)
        return (
            str(tree / path.relative_to(repository)) if path.is_relative_to(repository) else entry
        )

    def moved_if_there(entry: str) -> str:
        """An ignored folder that the tree did not get is still better than none."""
        inside = os.path.relpath(entry or ".", repository) + "/"
        is_copied = inside.startswith(tuple(f"{name}/" for name in copied))
        return moved(entry) if is_copied or os.path.isdir(moved(entry)) else entry

    found = {}
    for name in "PATH", "VIRTUAL_ENV":
        if value := os.environ.get(name):
            found[name] = os.pathsep.join(map(moved_if_there, value.split(os.pathsep)))
    entries = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    found["PYTHONPATH"] = os.pathsep.join([str(_HOOK_FOLDER), *map(moved, entries)])
    return found | {"LAYERED_CHECKOUT": str(repository), "LAYERED_TREE": str(tree)}
