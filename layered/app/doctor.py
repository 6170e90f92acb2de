"""Says what is missing and how to mend it. It starts no agent."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from layered.contracts.models import Result, State, Task
from layered.contracts.reader import parse
from layered.contracts.templates import shipped_folder
from layered.contracts.writer import render
from layered.errors import LayeredError
from layered.git.repository import top_level
from layered.settings.schema import KNOWN_PROGRAMS
from layered.store.workspace import STATE, TASK, Workspace
from layered.system.process import find_program

_INSTALL = {
    "claude": "npm install -g @anthropic-ai/claude-code",
    "codex": "npm install -g @openai/codex",
    "gemini": "npm install -g @google/gemini-cli",
}


@dataclass(frozen=True, slots=True)
class Finding:
    level: Literal["ok", "warning", "error"]
    text: str
    fix: str = ""


def examine(ws: Workspace) -> Iterator[Finding]:
    for part in _folders, _agents, _documents, _templates:
        try:
            yield from part(ws)
        except LayeredError as error:
            yield Finding("error", f"{error.where}: {error.problem}".lstrip(": "), error.fix)
            if part is _folders:
                return


def _folders(ws: Workspace) -> Iterator[Finding]:
    yield Finding("ok", f"workspace {ws.root}")
    yield Finding("ok", f"project {ws.project}")
    if not shutil.which("git"):
        yield Finding("warning", "git is not installed, so changes cannot be seen", "install git")
    elif not top_level(ws.project):
        text = "the project is not in git, so a task that changes nothing can pass"
        yield Finding("warning", text, "run `git init`")
    control = next(p for p in (ws.control.disk.root, *ws.control.disk.root.parents) if p.exists())
    for folder in ws.root, control:
        if not os.access(folder, os.W_OK):
            yield Finding("error", f"{folder} is not writable", "change its permissions")
    if not ws.control.is_trusted():
        yield Finding(
            "warning", "the workspace is not trusted", "read it, then run `layered trust`"
        )
    yield Finding("ok", f"journal, {ws.refresh().seq} lines")


def _agents(ws: Workspace) -> Iterator[Finding]:
    agents = ws.settings.agents
    if not agents:
        found = [name for name in KNOWN_PROGRAMS if shutil.which(name)]
        first = "" if found else f"install one ({_INSTALL['claude']}), then "
        fix = (
            f'{first}put agent = "{[*found, "claude"][0]}" at the top of {ws.shown("layered.toml")}'
        )
        yield Finding("error", "no agent is set up, so only checks and chat windows can work", fix)
    for name, agent in agents.items():
        program = agent.program
        if path := find_program(program, ws.project, {**os.environ, **agent.env}):
            yield Finding("ok", f"agent {name} ({agent.kind}): {path}")
        else:
            fix = _INSTALL.get(program, f"correct `command` under [agents.{name}]")
            yield Finding("error", f"agent {name}: {program} was not found", fix)
    for request in ws.ledger.requests.values():
        if request.kind == "agent":
            cause, _, fix = request.message.partition("\nfix: ")
            yield Finding("warning", f"in the last run, {cause}", fix)


def _documents(ws: Workspace) -> Iterator[Finding]:
    for name in STATE, TASK:
        if data := ws.disk.data(name):
            for error in parse(data, name=name).errors:
                yield Finding("error", f"{ws.shown(name)}:{error.line}: {error.message}", error.fix)


def _templates(ws: Workspace) -> Iterator[Finding]:
    for name in ws.overrides:
        if not (shipped_folder() / name).exists():
            yield Finding("warning", f"templates/{name} overrides no template", "check its name")
    for kind in Task, Result, State:
        render(kind(language=ws.language), ws.templates)
