"""Finds edits to installed dependencies. They do not land, and the next install drops them."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import NamedTemporaryFile

from layered.checkout.tracking.ignored import holds_dependencies

_SOURCE = (".py", ".js", ".mjs", ".cjs", ".ts", ".php", ".rb")
_FIND = shutil.which("find") or "/usr/bin/find"  # Several times as fast as a walk in Python.
_MANIFESTS = ("package.json", "composer.json")


def patched_since(top: Path, ignored: Iterable[str], moment: float) -> Iterator[str]:
    """The source files that were written since then, in a package that was not installed anew."""
    folders = [f"./{name}" for name in ignored if holds_dependencies(top / name)]
    if not folders:
        return
    with NamedTemporaryFile(prefix="layered-") as marker:
        os.utime(marker.name, (moment, moment))
        command = [_FIND, *folders, "-newer", marker.name, "-type", "f", "-print0"]
        output = subprocess.run(command, cwd=top, capture_output=True).stdout
    new = [Path(name) for name in os.fsdecode(output).split("\0") if name]
    installed = {path.parent for path in new if path.name in _MANIFESTS}
    for record in (path for path in new if path.name == "RECORD"):
        rows = (top / record).read_text(errors="replace").splitlines()
        installed |= {record.parents[1] / row.partition(",")[0] for row in rows}
    for path in new:
        is_generated = any(part.startswith(".") and part != ".pnpm" for part in path.parts[1:])
        is_source = path.suffix in _SOURCE and not is_generated
        if is_source and installed.isdisjoint([path, *path.parents]):
            yield str(path)
