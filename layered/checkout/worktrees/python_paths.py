"""Makes a worktree's processes use its own code and its own virtual environment."""

import os
import re
import shutil
from contextlib import suppress
from functools import cache
from pathlib import Path


def variables(repository: Path, project: Path, tree: Path, copied: list[str]) -> dict[str, str]:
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
    # `pip install -e` in an environment outside the checkout points at the user's code.
    entries = [*map(str, _editable_roots(repository, project))]
    entries += filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    if entries:
        found["PYTHONPATH"] = os.pathsep.join(map(moved, entries))
    return found


@cache
def _editable_roots(top: Path, project: Path) -> list[Path]:
    """Read from the Python environments in reach, without running any of them."""
    programs = filter(None, map(shutil.which, ("python", "python3", "pytest")))
    prefixes = {project / ".venv", project / "venv", Path.home() / ".local"}
    prefixes |= {Path(program).parent.parent for program in programs}
    prefixes |= {
        Path(found) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if (found := os.environ.get(name))
    }
    roots: list[Path] = []
    for prefix in sorted(prefixes):
        for site in prefix.glob("lib/python*/site-packages"):
            for file in [*site.glob("*.pth"), *site.glob("_*editable*.py")]:
                with suppress(OSError):
                    text = file.read_text(errors="replace")
                    paths = [
                        Path(line.strip()) for line in text.splitlines() if line.startswith("/")
                    ]
                    mapping = "".join(re.findall(r"^MAPPING.*", text, re.MULTILINE))
                    paths += [Path(found).parent for found in re.findall(r"'(/[^']+)'", mapping)]
                    roots += [p.resolve() for p in paths if not p.is_relative_to(site)]
    return [root for root in dict.fromkeys(roots) if root.is_relative_to(top)]
