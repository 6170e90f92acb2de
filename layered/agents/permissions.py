"""Decides an agent's permission prompt, or that the guardian must."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from layered.settings.shell import Words, parts_of, unallowed_parts

Decision = Literal["allow", "deny", "ask"]
# A file in one of these can make a program run, so writing it is more than an edit.
_POWERFUL = {".git", ".claude", ".codex", ".gemini", ".mcp.json", "layered.toml", "journal.jsonl"}
# After `always`, these are allowed with any arguments that follow their first word.
_HAVE_SUBCOMMANDS = {"git", "npm", "pnpm", "yarn", "pip", "uv", "poetry", "cargo", "go", "make"}
_TAKE_ANY_ARGUMENTS = {"pytest", "ruff", "mypy", "jest", "vitest", "tsc", "eslint", "mkdir"}


@dataclass(frozen=True, slots=True)
class Action:
    # A decision is a remote task's request that is no permission, such as whether it is done.
    # An escape is a command that is to run outside the agent's own sandbox.
    kind: Literal["read", "edit", "command", "escape", "decision", "other"]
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
    grants: Sequence[str] = ()  # What the guardian has answered `always` to.
    is_sandboxed: bool = False


def decide(action: Action, permissions: Permissions) -> Decision:
    inside = bool(action.paths) and all(
        _is_plain(path, permissions.folder) for path in action.paths
    )
    if permissions.is_sandboxed:  # A tool of an MCP server may write where no sandbox reaches.
        is_harmless = not permissions.read_only or action.kind in ("read", "command")
        return "allow" if is_harmless else "deny"
    if action.kind == "read" and (inside or permissions.otherwise == "allow"):
        return "allow"
    if permissions.read_only:
        only_reads = action.kind == "command" and _unallowed(action.text, permissions, []) == []
        return "allow" if only_reads else "deny"
    if action.kind == "decision":
        return "deny" if permissions.otherwise == "deny" else "ask"
    if action.kind == "edit" and inside:
        return "allow"
    is_a_check = action.text in permissions.checks
    if action.kind == "command" and (is_a_check or _lacking(action.text, permissions) == []):
        return "allow"
    if (wanted := grants_for(action, permissions)) and set(wanted) <= set(permissions.grants):
        return "allow"
    return permissions.otherwise


def grants_for(action: Action, permissions: Permissions) -> list[str]:
    """What the answer `always` would allow. Empty for an action that must be asked each time."""
    if "\n" in action.text or action.kind in ("escape", "decision"):
        return []
    if action.kind != "command":
        return [f"use {action.text}"]
    if (parts := _lacking(action.text, permissions)) is None:
        return [f"run {action.text}"]
    return list(dict.fromkeys(map(_grant_for, parts)))


def _grant_for(words: Words) -> str:
    if words[0] in _TAKE_ANY_ARGUMENTS:
        return f"run {words[0]} …"
    is_plain_word = len(words) > 1 and re.fullmatch(r"(?!run$|exec$|dlx$)[a-z][\w-]*", words[1])
    if words[0] in _HAVE_SUBCOMMANDS and is_plain_word:
        return f"run {words[0]} {words[1]} …"
    return f"run {shlex.join(words)}"


def granted_commands(grants: Sequence[str]) -> list[str]:
    return [grant.removeprefix("run ") for grant in grants if grant.startswith("run ")]


def _lacking(command: str, permissions: Permissions) -> list[Words] | None:
    """The parts of a command that neither the settings nor the task's checks allow."""
    parts = _unallowed(command, permissions, permissions.allow_commands)
    of_checks = [words for check in permissions.checks for words in parts_of(check) or []]
    return parts and [words for words in parts if words not in of_checks]


def _unallowed(command: str, permissions: Permissions, allowed: list[str]) -> list[Words] | None:
    return unallowed_parts(command, allowed, partial(_is_inside, folder=permissions.folder))


def what_is_allowed(permissions: Permissions) -> str:
    """For an agent that was denied something."""
    if permissions.read_only:
        return "This task is read-only: you may only read the project's files."
    granted = granted_commands(permissions.grants)
    commands = [*(f"{c} …" for c in permissions.allow_commands), *permissions.checks, *granted]
    listed = ", ".join(f"`{command}`" for command in dict.fromkeys(commands[:30]))
    may_run = f", and run {listed}" if listed else ""
    return f"You may read and edit the project's files{may_run}."


def _parts_inside(path: str, folder: Path) -> tuple[str, ...] | None:
    try:
        parts = (folder / path).resolve().relative_to(folder.resolve()).parts
    except (ValueError, OSError, RuntimeError):
        return None
    return None if path.startswith("~") else parts


def _is_inside(path: str, folder: Path) -> bool:
    """For a word of a command, which may follow a `cd` and so must not climb."""
    return (
        not re.search(r"(^|/)\.[.*?]?[.*?](/|$)", path) and _parts_inside(path, folder) is not None
    )


def _is_plain(path: str, folder: Path) -> bool:
    parts = _parts_inside(path, folder)
    return parts is not None and _POWERFUL.isdisjoint(part.lower() for part in parts)
