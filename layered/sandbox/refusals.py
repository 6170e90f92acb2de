"""Recognises the sandbox's refusals in a program's output, and says which setting lifts each."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

from layered.sandbox.mounts import Bounds, access_to, mounts_for
from layered.settings.schema import SandboxSettings
from layered.system.state_home import state_home

_REFUSED = re.compile(
    r"^.{0,400}?(?:(read-only file system|EROFS|只读文件系统)"
    r"|no such file|ENOENT|没有那个文件).{0,400}",
    re.IGNORECASE | re.MULTILINE,
)
_PATH = re.compile(r"""['"‘`](/[^'"’`\n]+)['"’`]|(?<![\w.~-])(~?/[^\s'":,;()]+)""")
_MOST = 5


def refusals_in(
    output: str, bounds: Bounds, settings: SandboxSettings, variables: Mapping[str, str]
) -> list[str]:
    """The lines for `[sandbox]` that would allow what `output` shows to be refused."""
    lines = list(_REFUSED.finditer(output[-64_000:]))[:50]
    if not lines:
        return []
    mounts = mounts_for(bounds, settings, variables, [])
    home = variables.get("HOME") or str(Path.home())
    found = []
    for line in lines:
        # The first path on a line is often the program's own.
        for quoted, bare in _PATH.findall(line[0])[-1:]:
            path = Path(os.path.realpath(re.sub("^~", lambda _: home, quoted or bare)))
            if ".git" in path.parts or path.is_relative_to(state_home()):
                continue  # No setting should open these.
            access = access_to(path, mounts)
            if line[1] and access in ("read", "hide"):
                there = next(one for one in (path, *path.parents) if os.path.exists(one))
                found.append(_line("write", path if there == Path(home) else there, home))
            elif not line[1] and access in ("hide", "private") and os.path.exists(path):
                found.append(_line("read", path, home))
    return list(dict.fromkeys(found))[:_MOST]


def _line(key: str, path: Path, home: str) -> str:
    name = f"~/{path.relative_to(home)}" if path.is_relative_to(home) else str(path)
    return f"{key} = [{json.dumps(name, ensure_ascii=False)}]"
