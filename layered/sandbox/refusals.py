"""Recognises the sandbox's refusals in a program's output, and says which setting lifts each."""

import json
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path

from layered.messages import _
from layered.sandbox.mounts import Bounds, access_to, mounts_for
from layered.sandbox.network import refused_hosts
from layered.sandbox.places import paths_of
from layered.settings.schema import SandboxSettings
from layered.system.state_home import state_home, trees_home

_REFUSED = re.compile(
    r"^.{0,400}?(?:(read-only file system|EROFS|只读文件系统)"
    r"|no such file|ENOENT|没有那个文件).{0,400}",
    re.IGNORECASE | re.MULTILINE,
)
_PATH = re.compile(r"""['"‘`]([\w.-]*/[^'"’`\n]+)['"’`]|(?<![\w.~-])([\w.~-]*/[^\s'":,;()]+)""")
_MOST = 5


def refusals_in(
    output: str, bounds: Bounds, settings: SandboxSettings, variables: Mapping[str, str]
) -> list[str]:
    """The lines for `[sandbox]` that would allow what `output` shows to be refused."""
    lines = list(_REFUSED.finditer(output[-64_000:]))[:50]
    hosts = refused_hosts(output[-64_000:]) if settings.hosts is not None else []
    found = [f"network = {json.dumps([*(settings.hosts or []), host])}" for host in hosts[:_MOST]]
    if not lines:
        return found
    mounts = mounts_for(bounds, settings, variables, [])
    home = variables.get("HOME") or str(Path.home())
    for line in lines:
        # A path that opens the line and stands alone is the program's own, as in `/bin/sh: 1: …`.
        said = re.sub(r"^/\S+: (?=.*:)", "", line[0])
        for quoted, bare in _PATH.findall(said)[-1:]:
            [path] = paths_of([quoted or bare], bounds.folder, variables)
            if ".git" in path.parts or {state_home(), trees_home()} & {*path.parents}:
                continue  # No setting should open these.
            access = access_to(path, mounts)
            if line[1] and access in ("read", "hide"):
                found.append(_line_to_write(path, Path(home)))
            elif not line[1] and access in ("hide", "private") and os.path.exists(path):
                found.append(_line("read", path, home))
    return list(dict.fromkeys(found))[:_MOST]


def hosts_among(refusals: Iterable[str]) -> list[str]:
    lists = (tomllib.loads(line).get("network", []) for line in refusals)
    return sorted({hosts[-1] for hosts in lists if hosts})


def _line_to_write(path: Path, home: Path) -> str:
    """For a new file, its folder is opened. A folder that many programs share never is."""
    shared = [home, *home.parents, *(home / name for name in (".config", ".local", ".local/share"))]
    if os.path.exists(path) or (os.path.exists(path.parent) and path.parent not in shared):
        return _line("write", path if os.path.exists(path) else path.parent, str(home))
    first_missing = next(one for one in [*reversed(path.parents), path] if not os.path.exists(one))
    wanted = path if first_missing in shared else first_missing
    return _line("write", wanted, str(home)) + _("  # mkdir or touch it first")


def _line(key: str, path: Path, home: str) -> str:
    name = f"~/{path.relative_to(home)}" if path.is_relative_to(home) else str(path)
    return f"{key} = [{json.dumps(name, ensure_ascii=False)}]"
