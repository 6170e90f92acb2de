"""Registers the server and installs the skills in a project, keeping all else in those files."""

import json
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomlkit

from layered.contracts.encoding import decode
from layered.contracts.templates import shipped
from layered.errors import InvalidError
from layered.messages import _
from layered.system.disk import Disk, rewrite

_SKILLS = ("layered-strategist", "layered-executor", "discuss")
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


def _in_json(text: str) -> str:
    settings = json.loads(text or "{}")
    settings.setdefault("mcpServers", {}).setdefault("layered", {}).update(_server())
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


def _files(agent: str, disk: Disk) -> Iterator[tuple[str, bytes | None]]:
    """Yield each file with its new content, or with None if the user's own file has the name."""
    name = {
        "claude": ".mcp.json",
        "codex": ".codex/config.toml",
        "gemini": ".gemini/settings.json",
    }[agent]
    source = decode(disk.data(name) or b"")
    try:
        register = _in_toml if agent == "codex" else _in_json
        text = source.text if source.text.strip() else ""
        yield name, source.encode(register(text))
    except (ValueError, AttributeError, TypeError, tomlkit.exceptions.TOMLKitError) as error:
        fix = _("mend it, or add the server by hand: {entry}", entry=json.dumps(_server()))
        where = f"{name}:{getattr(error, 'lineno', None) or getattr(error, 'line', 1)}"
        raise InvalidError(
            _("it cannot be read, so nothing was changed: {error}", error=error),
            fix=fix,
            where=where,
        ) from error
    folder = ".claude/skills" if agent == "claude" else ".agents/skills"
    texts = {f"{folder}/{skill}/SKILL.md": f"skills/{skill}" for skill in _SKILLS}
    if agent == "gemini":
        texts[".gemini/commands/discuss.toml"] = "skills/discuss.toml"
    for name, template in texts.items():
        is_theirs = (old := disk.data(name)) is not None and _OURS.encode() not in old
        yield name, None if is_theirs else shipped().render(template, mark=_OURS).encode()


def install(agent: str, project: Path) -> list[str]:
    """Write the agent's MCP settings and skills, and return a line on each file's fate."""
    disk = Disk(project)
    told = []
    for name, data in list(_files(agent, disk)):
        old = disk.data(name)
        if data is not None and old is None:
            disk.append(name, data, durable=True)
        elif data is not None and old is not None and old != data:
            rewrite(project / name, data, expected=old)
        fate = _("up to date") if old == data else "written"
        told.append(f"{name}: {fate if data else 'left alone, since it is your own'}")
    return told
