"""What a run has to work with, and whether one that nobody watches could get anything done."""

import os
import time
from typing import NamedTuple

from layered.agents import accounts, confinement
from layered.checks.exam.examiner import examiners_for
from layered.checks.policy import most_calls
from layered.contracts.phrases import phrase
from layered.errors import LayeredError, NeedsGuardian
from layered.git import branches
from layered.messages import _, spoken_language
from layered.sandbox import backend
from layered.settings.schema import NAME, AgentSettings, Settings
from layered.state import budget
from layered.store.workspace import Workspace
from layered.strategic.landing.run_branch import name_for
from layered.system.process import find_program


class SandboxState(NamedTuple):
    text: str
    fix: str = ""  # Empty if it is working.


def sandbox_state(settings: Settings) -> SandboxState:
    obstacle, mend = backend.obstacle(settings), backend.remedy(settings)
    setting = _('set `permissions = "sandbox"` for each agent in {name}', name=NAME)
    if settings.sandbox.hosts is not None:
        text = obstacle or _("on for agents and checks; the network is closed")
        return SandboxState(text, mend if obstacle else "")
    if not settings.wants_sandbox:
        text = _("off, so checks run the agents' code with all your rights")
        if obstacle:
            fix = _("{mend}; then {setting}", mend=mend, setting=setting)
            return SandboxState(f"{text} ({obstacle})", fix)
        return SandboxState(text, setting)
    if obstacle:
        text = _(
            "{obstacle}. Agents use their own where that starts, or else ask; checks run outside",
            obstacle=obstacle,
        )
        return SandboxState(text, mend)
    outside = [n for n, a in settings.agents.items() if a.is_local and a.permissions != "sandbox"]
    if outside:
        text = _("on for checks, but not for {names}", names=", ".join(outside))
        return SandboxState(text, setting)
    return SandboxState(_("on for agents and checks; the network is open"))


def _hindrance(ws: Workspace, agent: AgentSettings) -> str:
    if agent.is_local and not find_program(agent.program, ws.project, {**os.environ, **agent.env}):
        return _("{program} was not found", program=agent.program)
    return (
        backend.obstacle(ws.settings) if confinement.cannot_be_confined(agent, ws.settings) else ""
    )


def _agent_text(ws: Workspace, name: str) -> str:
    agent = ws.settings.agents[name]
    mode: str = _("may not ask") if agent.permissions == "ask" else agent.permissions
    if agent.permissions == "sandbox" and backend.obstacle(ws.settings):
        mode = _("its own sandbox, if any")
    return f"{name} ({_hindrance(ws, agent) or mode})" if agent.is_local else name


def exam_text(settings: Settings) -> str:
    """Who examines and what that can cost, or else how to turn the exam on."""
    if not settings.examines:
        return phrase("no_exam", spoken_language())
    return _(
        "{examiner} examines. A task takes 2 calls if it passes at once, and at most {most}.",
        examiner=examiners_for(settings, settings.default_agent)[0],
        most=most_calls(settings),
    )


def payers_text(ws: Workspace) -> str:
    return _("Who pays: {payers}.", payers=", ".join(accounts.payers(ws.settings, ws.project)))


def overview(ws: Workspace, jobs: int, pattern: str | None) -> list[tuple[str, str]]:
    """A label and a line for each thing that decides how an unattended run goes."""
    settings = ws.settings
    branch = branches.current(ws.project) or _("none")
    where = _("tasks work in your checkout")
    if jobs > 1:
        where = _("{jobs} lanes land their work there", jobs=jobs)
    if named := name_for(ws.refresh(), pattern or settings.branch, time.strftime("%Y-%m-%d")):
        branch = named
        where = _("work lands there, and your checkout is left alone")
    return [
        (_("Agents"), ", ".join(_agent_text(ws, name) for name in settings.agents) or _("none")),
        (_("Sandbox"), sandbox_state(settings).text),
        (_("Checks"), "; ".join(settings.checks.of_the_project) or _("only each task's own")),
        (_("Branch"), f"{branch}; {where}"),
        (_("Caps"), budget.caps_text(budget.in_force(ws.ledger, settings))),
    ]


def opening_lines(ws: Workspace) -> list[str]:
    """What a run says of its agents. Nothing, if all that is known to wait is only checks."""
    modes = {entry.mode for entry in ws.refresh().open.values()}
    if not ws.settings.agents or modes == {"checks"}:
        return []
    network = _("The network is open.")
    if (hosts := ws.settings.sandbox.hosts) is not None:
        network = _("The network is closed, except: {names}", names=", ".join(hosts) or _("none"))
    return [payers_text(ws), exam_text(ws.settings), network]


def require_something_to_do(ws: Workspace, *, is_local: bool) -> None:
    """Refuse a run whose every task would stop at once."""
    ledger, settings = ws.refresh(), ws.settings
    has_goal = any(not goal.achieved and not goal.stopped for goal in ledger.goals.values())
    queue = ledger.queue()
    is_all_for_agents = not ledger.under_way() and all(entry.mode != "checks" for entry in queue)
    if not (has_goal or queue) or not is_all_for_agents:
        return
    if spent := budget.exhausted(ledger, settings, time.time()):
        raise NeedsGuardian(spent, fix=budget.how_to_go_on(ws.control.run_command()))
    names = {entry.agent or settings.default_agent for entry in queue if is_local}
    if has_goal and not queue:
        names = {settings.planner or settings.default_agent}
    hindrances = {name: _hindrance(ws, settings.find_agent(name)) for name in names}
    if hindrances and all(hindrances.values()):
        why = "; ".join(f"{name}: {text}" for name, text in hindrances.items())
        raise LayeredError(
            _("no agent could work. {why}", why=why), fix=_("`layered doctor` says how to mend it")
        )
