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
# A name with a plain value, at any depth of a JSON, TOML or env file.
_SETTING = re.compile(
    r"""(?m)(?:^|(?<=[{,]))\s*(?:export )?"?(\w+)"? *[=:] *["']?(\{|[^\s"',}]*)"""
)
_REGION = re.compile(r"""(?:REGION\w*|region|CLOUD_LOCATION)["' ]*[=:]["' ]*([a-z][a-z\d-]+)""")


def cli_of(agent: AgentSettings) -> Cli:
    """An `acp` or a `command` agent is known by a program in its command."""
    names = [agent.kind, *(Path(word).stem for word in agent.command[:3])]
    return next(filter(None, map(places().clis.get, names)), Cli())


def state_of(cli: Cli, variables: Mapping[str, str], folder: Path = Path()) -> list[Path]:
    moved = variables.get(cli.variable)
    return paths_of([moved] if moved else cli.state, folder, variables)


def _text_of(cli: Cli, variables: Mapping[str, str], *more_files: str) -> str:
    names = [*more_files, *cli.config]
    homes = state_of(cli, variables)[:1]
    paths = [path for home in homes for path in paths_of(names, home, variables)]
    readable = (path for path in paths if os.access(path, os.R_OK) and path.is_file())
    return "\n".join(path.read_text(errors="replace") for path in readable)


def settings_of(cli: Cli, variables: Mapping[str, str], *more_files: str) -> dict[str, str]:
    """The variables, and over them what the CLI's files set. There a name's first value holds."""
    return {**variables, **dict(reversed(_SETTING.findall(_text_of(cli, variables, *more_files))))}


def _with_model(bounds: Bounds, agent: AgentSettings, variables: Mapping[str, str]) -> Bounds:
    """Add the keys and hosts of the agent's model. No file that an agent can write has a say."""
    cli, clouds = cli_of(agent), places().clouds
    lines = [f"base_url={agent.base_url}", *map("=".join, variables.items())]
    text = "\n".join([*lines, _text_of(cli, variables, "~/.aws/config")])
    shown = [*bounds.shown, *(f"${name}" for name in agent.env)]
    hosts = [*cli.hosts, *hosts_in(" ".join(_BASE_URL.findall(text)))]
    settings, regions = settings_of(cli, variables), {"global", *_REGION.findall(text)}
    # A script may start any of the CLIs.
    chosen = {payer for one in places().clis.values() for payer in one.payers_in(settings)}
    for cloud in filter(None, map(clouds.get, chosen)):
        shown += cloud["shown"]
        hosts += [host.format(region) for host in cloud["hosts"] for region in regions]
    return replace(bounds, shown=shown, model_hosts=hosts)


@contextmanager
def with_state(
    bounds: Bounds, agent: AgentSettings, variables: Mapping[str, str]
) -> Iterator[Bounds]:
    """Yield `bounds` with what the agent's CLI needs."""
    bounds, cli = _with_model(bounds, agent, variables), cli_of(agent)
    if not (folders := state_of(cli, variables, bounds.folder)):
        yield bounds
        return
    home = folders[0]
    private = [home / name for name in cli.private]
    writable = paths_of(cli.writable, home, variables)
    for folder in *folders, *private, *writable:
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=folder not in writable, exist_ok=True)
    scripts = [path for pattern in places().scripts for path in home.glob(pattern)]
    with _standing_in(home, cli.settings):
        yield replace(
            bounds,
            write=[*bounds.write, *folders, *writable],
            read=[*bounds.read, *scripts, *(home / name for name in cli.settings)],
            private=[*bounds.private, *private],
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
        with in_use.held(wait_s=0) as is_last:
            if is_last:
                _take_away(home, names, disk)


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
