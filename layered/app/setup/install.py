"""Registers the server and installs the skills in a project, keeping all else in those files."""

import json
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import tomlkit

from layered.contracts.encoding import decode
from layered.contracts.templates import shipped
from layered.errors import InvalidError
from layered.messages import _
from layered.system.disk import Disk, rewrite

_HOOK_FILES = {"claude": ".claude/settings.local.json", "codex": ".codex/hooks.json"}
_HOOK_TIMEOUT_S = 3600
_SKILLS = ("layered-verify", "layered-strategist", "layered-executor", "discuss")
_OURS = "Written by `layered setup`"
# Codex hands a server only the variables that are named.
_VARIABLES = [
    "XDG_STATE_HOME",
    "LAYERED_STATE_HOME",
    "LAYERED_ROLE",
    "LAYERED_DEPTH",
    "MULTI_AGENT_BASE_DIR",
]


def _server() -> dict[str, Any]:
    if shutil.which("layered"):
        return {"command": "layered", "args": ["mcp"]}
    return {"command": sys.executable, "args": ["-P", "-m", "layered", "mcp"]}


def _add_server(settings: dict[str, Any]) -> None:
    settings.setdefault("mcpServers", {}).setdefault("layered", {}).update(_server())


def _add_hooks(settings: dict[str, Any]) -> None:
    server = _server()
    command = shlex.join([server["command"], *server["args"][:-1], "verify", "--hook"])
    for event in "UserPromptSubmit", "Stop":
        groups = settings.setdefault("hooks", {}).setdefault(event, [])
        if "layered verify --hook" not in json.dumps(groups):
            hook = {"type": "command", "command": command, "timeout": _HOOK_TIMEOUT_S}
            groups.append({"hooks": [hook]})


def _in_json(add: Callable[[dict[str, Any]], None], text: str) -> str:
    add(settings := json.loads(text or "{}"))
    return (
        text
        if text and settings == json.loads(text)
        else json.dumps(settings, indent=2, ensure_ascii=False) + "\n"
    )


def _in_toml(text: str) -> str:
    settings: Any = tomlkit.parse(text)
    entry = settings.setdefault("mcp_servers", tomlkit.table(is_super_table=True)).setdefault(
        "layered", {}
    )
    entry.update(_server())
    entry.setdefault("env_vars", _VARIABLES)
    return tomlkit.dumps(settings)


def _edited(disk: Disk, name: str, edit: Callable[[str], str]) -> tuple[str, bytes]:
    source = decode(disk.data(name) or b"")
    try:
        return name, source.encode(edit(source.text if source.text.strip() else ""))
    except (ValueError, AttributeError, TypeError, tomlkit.exceptions.TOMLKitError) as error:
        fix = _("mend it, or add the server by hand: {entry}", entry=json.dumps(_server()))
        where = f"{name}:{getattr(error, 'lineno', None) or getattr(error, 'line', 1)}"
        problem = _("it cannot be read, so nothing was changed: {error}", error=error)
        raise InvalidError(problem, fix=fix, where=where) from error


def _files(agent: str, disk: Disk, on_stop: bool) -> Iterator[tuple[str, bytes | None]]:
    """Yield each file with its new content, or with None if the user's own file has the name."""
    if agent == "codex":
        yield _edited(disk, ".codex/config.toml", _in_toml)
    else:
        name = ".mcp.json" if agent == "claude" else ".gemini/settings.json"
        yield _edited(disk, name, partial(_in_json, _add_server))
    if on_stop:
        yield _edited(disk, _HOOK_FILES[agent], partial(_in_json, _add_hooks))
    folder = ".claude/skills" if agent == "claude" else ".agents/skills"
    texts = {f"{folder}/{skill}/SKILL.md": f"skills/{skill}" for skill in _SKILLS}
    if agent == "gemini":
        texts[".gemini/commands/discuss.toml"] = "skills/discuss.toml"
    for name, template in texts.items():
        is_theirs = (old := disk.data(name)) is not None and _OURS.encode() not in old
        yield name, None if is_theirs else shipped().render(template, mark=_OURS).encode()


def install(agent: str, project: Path, *, on_stop: bool) -> list[str]:
    """Write the agent's MCP settings and skills, and return a line on each file's fate."""
    disk = Disk(project)
    told = []
    for name, data in list(_files(agent, disk, on_stop)):
        old = disk.data(name)
        if data is not None and old is None:
            disk.append(name, data, durable=True)
        elif data is not None and old is not None and old != data:
            rewrite(project / name, data, expected=old)
        fate = _("up to date") if old == data else _("written")
        told.append(f"{name}: {fate if data else _('left alone, since it is your own')}")
    return told
