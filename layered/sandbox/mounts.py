"""Decides what a sandboxed program sees at each path. The rule for the longest path holds."""

import fnmatch
import os
import stat
import sys
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from layered.sandbox.places import caches, is_variable, listening_sockets, paths_of, places
from layered.settings.schema import SandboxSettings
from layered.system.state_home import state_home, trees_home

# A private folder is empty, writable and thrown away.
Access = Literal["write", "read", "hide", "private"]
Mounts = dict[Path, Access]
_TEMPORARY = Path("/tmp")
_SERVICES = Path("/run")


@dataclass(frozen=True, slots=True)
class Bounds:
    """What one start may touch, beyond what every sandbox gets."""

    folder: Path
    write: list[Path] = field(default_factory=list)
    read: list[Path] = field(default_factory=list)  # Read-only, also inside `write`.
    private: list[Path] = field(default_factory=list)
    shown: list[str] = field(default_factory=list)  # Names that this start needs, though hidden.
    model_hosts: list[str] = field(default_factory=list)  # What `model` stands for in this start.
    is_users_own: bool = False  # The folder is the user's checkout, where they start CLIs too.

    def writing(self, folder: Path) -> "Bounds":
        return replace(self, write=[*self.write, folder])


def hidden_variables(
    variables: Collection[str], settings: SandboxSettings, shown: Iterable[str]
) -> list[str]:
    def among(names: Iterable[str]) -> set[str]:
        patterns = (name[1:] for name in names if is_variable(name))
        return {name for pattern in patterns for name in fnmatch.filter(variables, pattern)}

    by_default = among(places().hidden) - among([*settings.read, *shown])
    return sorted(among(settings.hide) | by_default)


def mounts_for(
    bounds: Bounds, settings: SandboxSettings, variables: Mapping[str, str], argv: list[str]
) -> Mounts:
    """Each path's access. Of two rules for one path, the later one here holds."""

    def named(names: Iterable[str]) -> list[Path]:
        return paths_of(names, bounds.folder, variables)

    def real(paths: Iterable[Path]) -> list[Path]:
        return [Path(os.path.realpath(path)) for path in paths]

    needed = [*real([*bounds.read, *bounds.write]), *named(_programs(variables, argv))]
    opened = named([*settings.read, *bounds.shown])
    hidden = [path for path in named(places().hidden) if path not in opened]
    layers: list[tuple[Access, Iterable[Path]]] = [
        ("private", real([_TEMPORARY, Path("/var/tmp")])),
        ("hide", [_SERVICES]),
        ("read", filter(None, map(_to_bring_back, needed))),
        ("write", caches()),
        ("hide", hidden),
        ("write", real(bounds.write)),
        ("read", real(bounds.read)),
        ("private", real(bounds.private)),
        ("read", opened),
        ("write", named(settings.write)),
        ("hide", [*named(settings.hide), *real([state_home(), trees_home()])]),
    ]
    mounts: Mounts = {
        path: access for access, paths in layers for path in paths if os.path.exists(path)
    }
    for path in listening_sockets():
        if path not in mounts and access_to(path, mounts) in ("read", "write"):
            is_wanted = any(path.is_relative_to(one) for one in [*opened, *real(bounds.write)])
            if path.is_socket() and not is_wanted:
                mounts[_closed_folder(path) or path] = "hide"
    return _without_repeats(mounts)


def _closed_folder(path: Path) -> Path | None:
    """Another user's folder above `path` that root passes only by a privilege.

    A sandbox has no privilege there, and so it cannot mount anything inside.
    """
    for folder in reversed(path.parents) if os.geteuid() == 0 else []:
        info = folder.stat()
        may_enter = stat.S_IXGRP if info.st_gid in (os.getegid(), *os.getgroups()) else stat.S_IXOTH
        if info.st_uid != 0 and not info.st_mode & may_enter:
            return folder
    return None


def _programs(variables: Mapping[str, str], argv: list[str]) -> list[str]:
    """Where a program and its interpreter may lie."""
    found = [sys.prefix, str(Path(__file__).parents[1]), "/etc/resolv.conf", *argv]
    for name in "PATH", "HOME", "VIRTUAL_ENV", "PYTHONPATH":
        found += variables.get(name, "").split(os.pathsep)
    absolute = [name for name in found if name.startswith("/") and len(name) < 1024]
    return list(dict.fromkeys(name for name in absolute if "\0" not in name))


def _to_bring_back(path: Path) -> Path | None:
    """What to mount so that a path in a replaced folder is there after all."""
    if path.is_relative_to(_SERVICES) and path != _SERVICES:
        return path  # Its neighbours are sockets.
    for folder in _TEMPORARY, Path("/var/tmp"):
        if path.is_relative_to(folder) and path != folder:
            return folder / path.relative_to(folder).parts[0]
    return None


def access_to(path: Path, mounts: Mounts) -> Access:
    return next((mounts[one] for one in (path, *path.parents) if one in mounts), "read")


def _without_repeats(mounts: Mounts) -> Mounts:
    """Parents first, and without the mounts that change nothing: each one costs time."""
    kept: Mounts = {}
    for path in sorted(mounts, key=lambda one: len(one.parts)):
        if mounts[path] == "private" or mounts[path] != access_to(path, kept):
            kept[path] = mounts[path]
    return kept
