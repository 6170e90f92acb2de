"""What a goal leaves open: the planner's questions and assumptions, and the guardian's answer."""

import re
import time

from layered.agents.accounts import payers
from layered.contracts.wire import OpenChoice, Question
from layered.dispatch.port import LanePort
from layered.errors import LayeredError
from layered.messages import _
from layered.state import budget
from layered.state.lines import Decided
from layered.store import requests
from layered.store.workspace import Workspace
from layered.strategic.planning.proposals import LETTERS, Proposal

_PICK = rf"(?ai)([1-9])[.:) ]?([{LETTERS}])\b"
_PICKS = re.compile(rf"(?ai)(?:[1-9][.:) ]?[{LETTERS}]\b[ ,;，；、]*)*")


def first_plan(ws: Workspace, proposal: Proposal) -> Question:
    """A goal's first plan on one screen. As a request, it holds the plan's tasks."""
    settings = ws.settings
    message = ws.templates.render(
        "first-plan",
        language=ws.language,
        plan=proposal,
        letters=LETTERS,
        settings=settings,
        payers=payers(settings, ws.project),
        caps=budget.caps_text(budget.in_force(ws.ledger, settings)),
    )
    return Question(
        kind="choices",
        message=message.strip(),
        options=["approve", "reply"],
        subject=" ".join(task.id or "" for task in proposal.tasks),
        choices=proposal.questions,
    )


def wait_for_answer(ws: Workspace, port: LanePort) -> None:
    """Give the guardian time to answer. After that, the recommendations stand."""
    deadline = time.monotonic() + ws.settings.park_after
    while any(request.kind == "choices" for request in ws.refresh().requests.values()):
        if port.cancelled() or time.monotonic() > deadline:
            requests.withdraw(ws, "choices")
        time.sleep(0.05)


def decided(questions: list[OpenChoice], assumed: list[str], text: str) -> Decided:
    """Read an answer such as `1b 3c`. Words after that are a note, which may overrule anything."""
    note = _PICKS.sub("", text, count=1).strip()
    picked = re.findall(_PICK, text.removesuffix(note))
    picks = {int(number) - 1: LETTERS.index(letter.lower()) for number, letter in picked}
    if any(n >= len(questions) or pick >= len(questions[n].options) for n, pick in picks.items()):
        raise LayeredError(_("there is no such option"), fix=_("answer as in `1b 2a`, or in words"))
    if note:
        return Decided([*(questions[n].taking(pick) for n, pick in picks.items()), note], True)
    if any(picks.values()):
        return Decided([one.taking(picks.get(n, 0)) for n, one in enumerate(questions)], True)
    return Decided(assumed)
