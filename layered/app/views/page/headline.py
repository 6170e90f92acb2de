"""The one line that says what the run is doing or why it stopped, and what goes on from there."""

import time
from typing import Literal

from msgspec import Struct

from layered.app.views.narration import moment
from layered.contracts.markdown.text import shorten
from layered.messages import _
from layered.settings.schema import Settings
from layered.state import budget
from layered.state.ledger import Ledger
from layered.strategic.planning import goals

Action = Literal[
    "", "pause", "resume", "retry", "budget", "answer", "merge", "review", "pr", "goal"
]


class Headline(Struct):
    code: str
    tone: Literal["busy", "warning", "good", "quiet"]
    text: str
    action: Action


class Surroundings(Struct):
    has_strategist: bool
    gathering_note: str | None
    short: int  # Tasks that failed or are partial.
    to_review: int


def headline(ledger: Ledger, settings: Settings, around: Surroundings) -> Headline:
    return _held_up(ledger, settings, around) or _at_rest(ledger, around)


def _held_up(ledger: Ledger, settings: Settings, around: Surroundings) -> Headline | None:
    now, busy = time.time(), len(ledger.under_way())
    is_due = any(goals.is_due(ledger, goal) for goal in ledger.goals.values())
    has_work = bool(is_due or ledger.ready(settings.default_agent))
    if ledger.halt:
        text = _("Paused. Still to end: {count}", count=busy) if busy else _("Paused.")
        return Headline("paused", "warning", text, "resume")
    if broken := next((r for r in ledger.requests.values() if r.rules.is_pause), None):
        return Headline("broken", "warning", shorten(broken.message.split("\n")[0], 200), "retry")
    if has_work and (spent := budget.exhausted(ledger, settings, now, new_task=True)):
        return Headline("budget", "warning", _("Stopped: {spent}.", spent=spent), "budget")
    if busy > sum(entry.id in ledger.waiting_tasks() for entry in ledger.under_way()):
        queued = len(ledger.open) - busy
        text = _("Working: {busy} running, {queued} to come.", busy=busy, queued=queued)
        return Headline("running", "busy", text, "pause")
    if has_work and (rests := budget.resting(ledger, now)):
        name = min(rests, key=rests.__getitem__)
        text = _("{agent} rests until {until}.", agent=name, until=moment(rests[name]))
        return Headline("resting", "warning", text, "retry")
    if has_work and not around.has_strategist:
        return Headline("absent", "warning", _("No strategist is running."), "")
    if is_due:
        return Headline("planning", "busy", _("Planning the next tasks."), "pause")
    if count := len(ledger.answerable()):
        return Headline(
            "asking", "warning", _("Waiting for your answer: {count}", count=count), "answer"
        )
    if has_work:
        return Headline("running", "busy", _("Starting the next task."), "pause")
    return None


def _at_rest(ledger: Ledger, around: Surroundings) -> Headline:
    goal = ledger.goals.get("")
    if around.gathering_note:
        return Headline("gathering", "warning", around.gathering_note, "merge")
    following: Action = "pr" if ledger.gathering.branch else "goal"
    following = "review" if around.to_review else following
    if goal and goal.achieved and not around.short:
        return Headline("met", "good", _("The goal is met."), following)
    if around.short:
        text = _("Nothing more can run. Not done: {count}", count=around.short)
        return Headline("short", "warning", text, following)
    if goal and not goal.achieved:
        return Headline("given_up", "warning", _("The goal is not met, and is set aside."), "goal")
    if ledger.ended and not ledger.open:
        return Headline("done", "good", _("All tasks have ended."), following)
    return Headline("idle", "quiet", _("Nothing is running."), "goal")
