"""Lets an agent's CLI write its state, but not the settings and hooks that lie beside it.

Those run later, outside the sandbox. A file that is missing cannot be mounted read-only, so an
empty stand-in takes its place for as long as any sandbox is open.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from layered.sandbox.mounts import Bounds
from layered.sandbox.network import hosts_in
from layered.sandbox.places import Cli, paths_of, places
from layered.settings.schema import AgentSettings
from layered.system.disk import Disk
from layered.system.locks import Lock
from layered.system.state_home import private_folder

_STAND_INS = "stand-ins"
# A model's address in a variable or a CLI's settings. A project's own BASE_URL is none.
_BASE_URL = re.compile(
    r"""(?:\b(?:ANTHROPIC|OPENAI|GOOGLE|GEMINI|OLLAMA|QWEN|KIMI)\w*_(?:BASE_URL|API_BASE)"""
    r"""|\bbase_url|\bbaseURL)["' ]*[=:]["' ]*(\S+)"""
)


def _cli_of(agent: AgentSettings) -> Cli | None:
    """An `acp` or a `command` agent is known by a program in its command."""
    names = [agent.kind, *(Path(word).stem for word in agent.command[:3])]
    return next(filter(None, map(places().clis.get, names)), None)


def _base_hosts(settings: str) -> list[str]:
    return hosts_in(" ".join(_BASE_URL.findall(settings)))


@contextmanager
def with_state(
    bounds: Bounds, agent: AgentSettings, variables: Mapping[str, str]
) -> Iterator[Bounds]:
    """Yield `bounds` with what the agent's CLI needs."""
    shown = [f"${name}" for name in agent.env]
    for variable, names in places().clouds.items():
        if variables.get(variable):
            shown += names
    configured = "\n".join([f"base_url={agent.base_url}", *map("=".join, variables.items())])
    bounds = replace(bounds, shown=[*bounds.shown, *shown], model_hosts=_base_hosts(configured))
    if not (cli := _cli_of(agent)):
        yield bounds
        return
    moved = variables.get(cli.variable)
    folders = paths_of([moved] if moved else cli.state, bounds.folder, variables)
    home = folders[0]
    private = [home / name for name in cli.private]
    for folder in *folders, *private:
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    scripts = [path for pattern in places().scripts for path in home.glob(pattern)]
    files = (home / name for name in cli.names_its_url_in if os.path.isfile(home / name))
    in_files = "\n".join(path.read_text(errors="replace") for path in files)
    with _standing_in(home, cli.settings):
        yield replace(
            bounds,
            write=[*bounds.write, *folders],
            read=[*bounds.read, *scripts, *(home / name for name in cli.settings)],
            private=[*bounds.private, *private],
            model_hosts=[*bounds.model_hosts, *cli.hosts, *_base_hosts(in_files)],
        )


def _empty_form(name: str) -> bytes:
    return b"{}\n" if name.endswith((".json", ".jsonc")) else b""


@contextmanager
def _standing_in(home: Path, names: list[str]) -> Iterator[None]:
    """Make the missing settings, empty. The last sandbox to close takes them away again."""
    disk = private_folder(home)
    in_use = Lock(disk, _STAND_INS)
    in_use.take(wait_s=None, shared=True)
    try:
        for name in names:
            if not os.path.lexists(home / name):
                disk.write(f"{_STAND_INS}/{name.replace('/', '_')}.made", b"")
                _make(home, name)
        yield
    finally:
        in_use.release()
        if in_use.take():
            try:
                _take_away(home, names, disk)
            finally:
                in_use.release()


def _make(home: Path, name: str) -> None:
    with suppress(OSError):
        if name.endswith("/"):
            (home / name).mkdir()
        else:
            with (home / name).open("xb") as file:
                file.write(_empty_form(name))


def _take_away(home: Path, names: list[str], disk: Disk) -> None:
    """Delete the stand-ins, except one that the user has filled meanwhile."""
    for name in names:
        note = f"{_STAND_INS}/{name.replace('/', '_')}.made"
        if not disk.stat(note):
            continue
        with suppress(OSError):
            if name.endswith("/"):
                (home / name).rmdir()
            elif (home / name).read_bytes() == _empty_form(name):
                (home / name).unlink()
        disk.remove(note)


@contextmanager
def without_new_settings(project: Path) -> Iterator[list[Path]]:
    """Stand in for the CLIs' missing folders in a project, and yield them. Git shows none."""
    names = [".claude/", ".codex/", ".gemini/"]
    if any((project / ".claude").glob("*")):
        names[0] = ".claude/settings.local.json"  # Claude has git ignore it.
    with _standing_in(project, names):
        yield [project / name for name in names if not any((project / name).glob("*"))]
