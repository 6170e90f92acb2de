"""Reads places.toml, and turns its names into the paths of this machine."""

import os
import re
import shutil
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec


class Cli(msgspec.Struct, forbid_unknown_fields=True):
    state: list[str] = []
    variable: str = ""
    settings: list[str] = []
    private: list[str] = []
    hosts: list[str] = []
    writable: list[str] = []
    config: list[str] = []
    login: list[str] = []
    payers: dict[str, str] = {}

    def payers_in(self, settings: Mapping[str, str]) -> dict[str, str]:
        """Each payer that the settings choose, strongest first, with the setting's name."""
        return {
            payer: name
            for pattern, payer in self.payers.items()
            for name, value in settings.items()
            if re.fullmatch(pattern, f"{name}={value}")
        }


class Places(msgspec.Struct, forbid_unknown_fields=True):
    hidden: list[str]
    project_settings: list[str]
    autorun: list[str]
    registry_settings: list[str]
    scripts: list[str]
    registries: list[str]
    registry_variables: list[str]
    clouds: dict[str, dict[str, list[str]]]
    caches: dict[str, list[str]]
    clis: dict[str, Cli]


@cache
def places() -> Places:
    text = Path(__file__).with_name("places.toml").read_text(encoding="utf-8")
    return msgspec.convert(tomllib.loads(text), Places)


def is_variable(name: str) -> bool:
    return name.startswith("$")


def paths_of(names: Iterable[str], folder: Path, variables: Mapping[str, str]) -> list[Path]:
    """The real paths among `names`. A relative one lies in `folder`."""
    home = variables.get("HOME") or str(Path.home())
    paths = (home + name[1:] if f"{name}/".startswith("~/") else name for name in names)
    return [Path(os.path.realpath(folder / path)) for path in paths if not is_variable(path)]


@cache
def caches() -> list[Path]:
    """The package caches of this machine. One that is missing is made, since a sandbox cannot."""
    names = [
        os.environ.get(name[1:], "") if is_variable(name) else name
        for program, own in places().caches.items()
        if shutil.which(program)
        for name in own
    ]
    found = paths_of([n for n in names if n.startswith(("/", "~"))], Path("/"), os.environ)
    for path in found:
        with suppress(OSError):
            path.mkdir(parents=True, exist_ok=True)
    return found


def listening_sockets() -> list[Path]:
    """The socket files that a program of this machine serves. A read-only one still connects."""
    found = set()
    with suppress(OSError):
        for row in Path("/proc/net/unix").read_bytes().split(b"\n")[1:]:
            fields = row.split(None, 7)
            if len(fields) == 8 and fields[7].startswith(b"/"):
                found.add(os.fsdecode(fields[7]))
    return [Path(os.path.realpath(name)) for name in sorted(found) if os.path.exists(name)]
