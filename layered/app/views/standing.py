"""Where a workspace stands, and the one next step. Every view draws this value, which is pure."""

import shlex
import time
from typing import Literal, NamedTuple

from msgspec import Struct

from layered.contracts.markdown.text import code, shorten
from layered.contracts.phrases import phrase
from layered.contracts.request_kinds import PauseCause
from layered.contracts.words import either
from layered.messages import N_, Language, _, spoken_language
from layered.settings.schema import Settings
from layered.state import budget
from layered.state.entries import UNDOING, WORKERS, Goal
from layered.state.ledger import Ledger
from layered.strategic.planning import goals

Action = Literal[
    "", "pause", "resume", "retry", "budget", "answer", "merge", "review", "pr", "goal"
]
# By a standing's code. Any other is a warning.
_TONES = {"running": "busy", "planning": "busy", "met": "good", "done": "good", "idle": "quiet"}
_MENDING: dict[PauseCause, str] = {
    "agent": N_("mend the agent (layered doctor helps)"),
    "git": N_("mend what git names above"),
    "setup": N_("correct [worktree] in layered.toml"),
    "machine": N_("mend what is named above"),
    "restarts": N_("find what keeps stopping the task"),
}


class Step(NamedTuple):
    """What is to be done next: the page's button for it, and the command."""

    action: Action
    command: str
    turn: str = "guardian"


class Standing(Struct):
    code: str
    tone: str
    text: str
    action: Action
    next: str
    turn: str
    needs_you: int
    problems: list[str]  # What the guardian must mend.
    doubts: list[str]  # What to know before believing a ✅, or that the goal is met.
    resting: dict[str, float]  # Until when each agent that hit a limit rests.


class Surroundings(Struct):
    """What the journal does not tell."""

    has_strategist: bool
    waiting_on: str | None  # The integration branch that holds finished work.
    short: int  # Tasks that failed or are partial.
    to_review: int
    run_command: str = "layered run"
    in_lane: Step | None = None  # What a task that is handed out waits for.
    has_new_save: bool = False
    folder: str = "workspace"
    has_work_to_propose: bool = False
    doubts: list[str] = []


def broken_checks(ledger: Ledger) -> list[str]:
    return [
        f"{name}: " * bool(name) + phrase("note.undo_broke", spoken_language(), detail=command)
        for name, commands in ledger.broken.items()
        for command in commands
    ]


def standing(ledger: Ledger, settings: Settings, around: Surroundings) -> Standing:
    problems = [*ledger.flags.values(), *broken_checks(ledger)]
    needs_you = around.short + len([*ledger.requests, *ledger.blocked(), *problems])
    name, text = _held_up(ledger, settings, around, needs_you) or _at_rest(
        ledger, around, needs_you
    )
    step = _urgent_step(ledger, around) or _step_of_the_run(ledger, settings, around)
    step = step or _step_at_rest(ledger, settings, around)
    rests = budget.resting(ledger, time.time())
    return Standing(
        name, _TONES.get(name, "warning"), text, *step, needs_you, problems, around.doubts, rests
    )


def _held_up(
    ledger: Ledger, settings: Settings, around: Surroundings, needs_you: int
) -> tuple[str, str] | None:
    now, busy = time.time(), len(ledger.under_way())
    has_work = bool(goals.next_due(ledger) or ledger.ready(settings.default_agent))
    if ledger.halt:
        text = _("Paused. Still to end: {count}", count=busy) if busy else _("Paused.")
        return "paused", text
    if broken := next((r for r in ledger.requests.values() if r.rules.is_pause), None):
        return "broken", shorten(broken.message.split("\n")[0], 200)
    if busy > sum(entry.id in ledger.waiting_tasks() for entry in ledger.under_way()):
        queued = len(ledger.open) - busy
        text = _("Working: {busy} running, {queued} to come.", busy=busy, queued=queued)
        return "running", text
    if has_work and (spent := budget.exhausted(ledger, settings, now, new_task=True)):
        return "budget", _("Stopped: {spent}.", spent=spent)
    if has_work and (rests := budget.resting(ledger, now)):
        return "resting", _(
            "{names} hit a limit. Work goes on when it ends.", names=", ".join(rests)
        )
    if has_work and not around.has_strategist:
        return "absent", _("Work is queued, and no run is under way.")
    if goals.next_due(ledger):
        return "planning", _("Planning the next tasks.")
    if ledger.answerable():
        return "asking", _("Waiting for your answer. Needs you: {count}", count=needs_you)
    if has_work:
        return "running", _("Starting the next task.")
    return None


def _at_rest(ledger: Ledger, around: Surroundings, needs_you: int) -> tuple[str, str]:
    goal = ledger.goals.get("")
    if branch := around.waiting_on:
        text = _("Your checkout was in the way, so finished work waits on {name}.", name=branch)
        return "gathering", text
    if ledger.broken:
        return "red", _("An undo has left checks red. Needs you: {count}", count=needs_you)
    if needs_you:
        return "short", _("Nothing more can run. Needs you: {count}", count=needs_you)
    if goal and goal.achieved:
        return "met", _("The goal is met.")
    if goal:
        return "given_up", _("The goal is not met, and is set aside.")
    if ledger.ended and not ledger.open:
        return "done", _("All tasks have ended.")
    return "idle", _("Nothing is running.")


def _urgent_step(ledger: Ledger, around: Surroundings) -> Step | None:
    if undoing := [path for path in ledger.flags if path.startswith(UNDOING)]:
        return Step("", f"layered undo {undoing[0].removeprefix(UNDOING)}")
    if ledger.halt:
        return Step("resume", "layered resume")
    if pause := next((r for r in ledger.requests.values() if r.rules.is_pause), None):
        mending = _(_MENDING[pause.cause or "agent"])
        text = _("{mending}, then {run_command}", mending=mending, run_command=around.run_command)
        return Step("retry", text)
    if request := next(iter(ledger.requests.values()), None):
        return Step("answer", either(request.commands))
    return None


def _step_of_the_run(ledger: Ledger, settings: Settings, around: Surroundings) -> Step | None:
    now, ready = time.time(), ledger.ready(None)
    is_pursuing = any(not goal.achieved and not goal.stopped for goal in ledger.goals.values())
    if (ready or goals.next_due(ledger)) and budget.exhausted(ledger, settings, now, new_task=True):
        return Step("budget", "layered budget")
    if around.in_lane:
        return around.in_lane
    if around.has_strategist and WORKERS in ledger.flags:
        command = _("layered worker --cluster HOST:PORT  # on a machine that has the agents")
        return Step("", command)
    if not (is_pursuing or ready or ledger.under_way() or around.has_new_save):
        return None
    is_resting = budget.resting(ledger, now) and not ledger.under_way()
    if around.has_strategist:
        return Step("retry" if is_resting else "pause", "layered status", "strategist")
    by_chat = not settings.agents and all(entry.mode != "checks" for entry in ready[:1])
    return Step("", "layered relay" if by_chat else around.run_command, "strategist")


def _step_at_rest(ledger: Ledger, settings: Settings, around: Surroundings) -> Step:
    if path := next(iter(ledger.flags), None):
        return Step("", f"layered check {around.folder}/{path}")
    if around.waiting_on:
        return Step("merge", f"git merge {shlex.quote(around.waiting_on)}")
    for name, cause in ledger.blocked().items():
        was_rejected = ledger.ended.status(cause) == "undone"
        command = f"layered cancel {name}" if was_rejected else f"layered retry {cause}"
        return Step("answer", command)
    if around.to_review:
        return Step("review", "layered review")
    for commands in ledger.broken.values():
        title = shlex.quote(_("Mend what the undo broke"))
        return Step("goal", f"layered add {title} --check {shlex.quote(commands[0])}")
    if around.has_work_to_propose:
        return Step("pr", "layered pr")
    if not settings.agents:
        return Step("goal", "layered relay")
    return Step("goal", _('layered add "what to do" --check "a command that proves it"'))


def assumptions(goal: Goal | None) -> list[str]:
    return [_("Assumed: {text}", text=text) for text in (goal.assumed if goal else [])]


def caveats(goal: Goal | None, language: Language) -> list[str]:
    """What must be said beside a goal that is met."""
    if not goal or not goal.achieved:
        return []
    tested, asked = goal.examined
    said = [phrase("note.goal_exam", language, tested=tested, asked=asked)] if asked else []
    if goal.caveat:
        said.append(phrase("planner_says", language, detail=shorten(goal.caveat, 600)))
    return said + [phrase("goal_still_red", language, detail=code(c)) for c in goal.still_red]
