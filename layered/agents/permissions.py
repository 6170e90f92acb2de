"""Decides an agent's permission prompt, or that the guardian must."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from layered.settings.shell import is_allowed

Decision = Literal["allow", "deny", "ask"]
# A file in one of these can make a program run, so writing it is more than an edit.
_POWERFUL = {".git", ".claude", ".codex", ".gemini", ".mcp.json", "layered.toml", "journal.jsonl"}


@dataclass(frozen=True, slots=True)
class Action:
    # A decision is a remote task's request that is no permission, such as whether it is done.
    kind: Literal["read", "edit", "command", "decision", "other"]
    text: str  # The exact command, or what is to be done.
    paths: tuple[str, ...] = ()
    detail: str = ""  # A diff, or a tool's arguments.


@dataclass(frozen=True, slots=True)
class Permissions:
    folder: Path
    otherwise: Decision
    read_only: bool
    allow_commands: list[str]
    checks: list[str]  # The task's own: they are about to run on the agent's code anyway.


def decide(action: Action, permissions: Permissions) -> Decision:
    inside = bool(action.paths) and all(
        _is_plain(path, permissions.folder) for path in action.paths
    )
    if action.kind == "read" and (inside or permissions.otherwise == "allow"):
        return "allow"
    if permissions.read_only:
        return "deny"
    if action.kind == "decision":
        return "deny" if permissions.otherwise == "deny" else "ask"
    if action.kind == "edit" and inside:
        return "allow"
    if action.kind == "command" and (
        action.text in permissions.checks or is_allowed(action.text, permissions.allow_commands)
    ):
        return "allow"
    return permissions.otherwise


def _is_plain(path: str, folder: Path) -> bool:
    try:
        parts = (folder / path).resolve().relative_to(folder.resolve()).parts
    except (ValueError, OSError, RuntimeError):
        return False
    return not path.startswith("~") and _POWERFUL.isdisjoint(part.lower() for part in parts)
