"""Says what is missing and how to mend it. It starts no agent."""

import json
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

from layered.app.notify.notifiers import send_trial
from layered.app.setup.readiness import exam_text, payers_text, sandbox_state
from layered.app.setup.trial import Found, try_project
from layered.app.workspace import Warn, open_at
from layered.contracts.models import Result, State, Task
from layered.contracts.reader import parse
from layered.contracts.templates import shipped_folder
from layered.contracts.writer import render
from layered.errors import LayeredError
from layered.git import objects
from layered.git.repository import OLDEST, GitError, git_version, top_level
from layered.messages import _
from layered.settings.schema import KNOWN_AGENTS, AgentSettings
from layered.store import locate
from layered.store.control import GRANTS
from layered.store.workspace import STATE, TASK, Workspace
from layered.strategic.landing.preflight import preflight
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


def examine(named: str | None, warn: Warn) -> Iterator[Finding]:
    root = locate.find(named)
    try:
        ws = open_at(root, warn)
    except LayeredError:
        ws = Workspace(root)  # The same error comes again below, as a finding.
    for part in _folders, _agents, _permissions, _documents, _templates, partial(_trial, say=warn):
        try:
            yield from part(ws)
        except LayeredError as error:
            yield Finding("error", f"{error.where}: {error.problem}".lstrip(": "), error.fix)
            if part is _folders:
                return


def _folders(ws: Workspace) -> Iterator[Finding]:
    yield Finding("ok", _("workspace {root}", root=ws.root))
    yield Finding("ok", _("project {project}", project=ws.project))
    if not shutil.which("git"):
        text = _("git is not installed, so changes cannot be seen")
        yield Finding("warning", text, _("install git"))
    elif git_version() < OLDEST:
        found, oldest = (".".join(map(str, version)) for version in (git_version(), OLDEST))
        text = _("git {found} is too old", found=found)
        yield Finding("error", text, _("install git {oldest} or later", oldest=oldest))
    elif not top_level(ws.project):
        text = _("the project is not in git, so a task that changes nothing can pass")
        yield Finding("warning", text, _("run `git init`"))
    control = next(p for p in (ws.control.disk.root, *ws.control.disk.root.parents) if p.exists())
    for folder in ws.root, control:
        if not os.access(folder, os.W_OK):
            text = _("{folder} is not writable", folder=folder)
            yield Finding("error", text, _("change its permissions"))
    if not ws.control.is_trusted():
        text = _("the workspace is not trusted")
        yield Finding("warning", text, _("read it, then run `layered trust`"))
    yield Finding("ok", _("journal, {seq} lines", seq=ws.refresh().seq))


def _agents(ws: Workspace) -> Iterator[Finding]:
    agents = ws.settings.agents
    if not agents:
        found = [name for name in KNOWN_AGENTS if shutil.which(name)]
        first = "" if found else _("install one ({claude}), then ", claude=_INSTALL["claude"])
        fix = _(
            '{first}put agent = "{agent}" at the top of {path}',
            first=first,
            agent=[*found, "claude"][0],
            path=ws.shown("layered.toml"),
        )
        text = _("no agent is set up; `layered relay` works between two chats")
        yield Finding("ok", _("{text}. For an agent, {fix}", text=text, fix=fix))
    for name, agent in agents.items():
        program = agent.program
        if not agent.is_local:
            yield _address(name, agent)
        elif path := find_program(program, ws.project, {**os.environ, **agent.env}):
            text = _("agent {name} ({kind}): {path}", name=name, kind=agent.kind, path=path)
            yield Finding("ok", text)
        else:
            text = _("agent {name}: {program} was not found", name=name, program=program)
            fix = _INSTALL.get(program, _("correct `command` under [agents.{name}]", name=name))
            yield Finding("error", text, fix)
    if agents:
        yield Finding("ok", payers_text(ws))
        yield Finding("ok" if ws.settings.examines else "warning", exam_text(ws.settings))
    for request in ws.ledger.requests.values():
        if request.rules.is_pause:
            yield Finding("warning", _("in the last run, {message}", message=request.message))


def _permissions(ws: Workspace) -> Iterator[Finding]:
    if any(agent.is_local for agent in ws.settings.agents.values()):
        state = sandbox_state(ws.settings)
        text = _("sandbox: {text}", text=state.text)
        yield Finding("warning" if state.fix else "ok", text, state.fix)
    if names := "; ".join(ws.control.grants()):
        path = ws.control.disk.root / GRANTS
        text = _("agents may always {names} (edit {path} to change that)", names=names, path=path)
        yield Finding("ok", text)


def try_notifiers(ws: Workspace) -> Iterator[Finding]:
    if not ws.settings.notify:
        fix = _("add a table [notify.NAME]; see docs/collab.md")
        yield Finding("error", _("no notifier is set up"), fix)
    for name, notifier in ws.settings.notify.items():
        if error := send_trial(notifier, ws.project):
            text = _("notifier {name}: {error}", name=name, error=error)
            yield Finding("error", text, _("correct [notify.{name}]", name=name))
        else:
            yield Finding("ok", _("notifier {name}: a trial message was delivered", name=name))


def _address(name: str, agent: AgentSettings) -> Finding:
    """Whether the server of an `openai` or `remote` agent answers, and takes its key."""
    import httpx2

    variable, names = agent.key_variable, {"name": name, "address": agent.address}
    key = {**os.environ, **agent.env}.get(variable, "")
    if agent.kind == "openai" and variable and not key:
        text = _("agent {name}: {variable} is not set", name=name, variable=variable)
        return Finding("error", text, _("set it to the API key"))
    # Neither of these calls a model or makes a task.
    url = agent.address + ("/models" if agent.kind == "openai" else "/api/v1/tasks")
    try:
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        with httpx2.stream("GET", url, headers=headers, timeout=10) as response:
            status = response.status_code
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        text = _("agent {name}: {address} cannot be reached: {error}", **names, error=error)
        fix = _("start its server, or correct `base_url` under [agents.{name}]", name=name)
        return Finding("error", text, fix)
    if status in (401, 403):
        text = _("agent {name}: {address} refuses the key ({status})", **names, status=status)
        variable = variable or _("a variable, and name that as `api_key_env`")
        return Finding("error", text, _("put its key in {variable}", variable=variable))
    return Finding("ok", _("agent {name} ({kind}): {address} answers", **names, kind=agent.kind))


def _documents(ws: Workspace) -> Iterator[Finding]:
    for name in STATE, TASK:
        if data := ws.disk.data(name):
            for error in parse(data, name=name).errors:
                yield Finding("error", f"{ws.shown(name)}:{error.line}: {error.message}", error.fix)


def _templates(ws: Workspace) -> Iterator[Finding]:
    for name in ws.templates.overrides:
        if not (shipped_folder() / name).exists():
            text = _("templates/{name} overrides no template", name=name)
            yield Finding("warning", text, _("check its name"))
    for kind in Task, Result, State:
        render(kind(language=ws.language), ws.templates)


def _trial(ws: Workspace, say: Warn) -> Iterator[Finding]:
    """Whether work could land. This runs the project's commands, so it needs trust."""
    if not ws.is_trusted or not objects.resolve(ws.project, "HEAD"):
        return
    found = try_project(ws, say) if ws.settings.worktree.preflight else Found()
    if found.always:
        fix = f"[checks] always = {json.dumps(found.always)}"
        fix += f"; [worktree] setup = {json.dumps(found.setup)}" if found.setup else ""
        yield Finding("warning", _("the project has tests, and no task must pass them"), fix)
    elif found.rewriting and ws.settings.checks.of_the_project:
        text = _("these checks change tracked files: {names}", names="; ".join(found.rewriting))
        yield Finding("warning", text, _("use a form that only reads, such as one with --check"))
        return  # The preflight may run a check in the checkout.
    said: list[str] = []
    try:
        preflight(ws, lambda: False, said.append)
    except GitError as error:
        text = _("tasks could not be committed: {problem}", problem=error.problem)
        yield Finding("warning", text, error.fix)
        return
    yield from (Finding("warning", text) for text in said[1:])
    if len(said) == 1:
        yield Finding("ok", _("the project's check passes in a fresh worktree"))
