"""Puts one question to several agents, each read-only and from its own perspective."""

import re
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial

from layered.agents.progress.board import Board, Model
from layered.agents.progress.monitor import Monitor
from layered.agents.protocol import CANCELLED, Call, Failure, Reply, Session
from layered.contracts.markdown.text import shorten
from layered.contracts.replies.cleaning import cleaned
from layered.contracts.replies.reports import has_the_form, is_no_review
from layered.contracts.wire import Progress, Question
from layered.messages import _

_TICK_S = 0.1
# The table of problems is the last part of the form that the prompt asks for.
_TABLE = re.compile(r"^\|[-| :]+\|", re.MULTILINE)
_CLOSED_TABLE = re.compile(r"^\|[-| :]+\| *\n(?:\|.*\n)*+(?:\n|[^|].*\n)", re.MULTILINE)
_REMINDER = (
    "\n\nYour last reply gave no review. All that you need is above and in the current folder. "
    "Answer now, in the form."
)


def _is_whole(prompt: str, text: str) -> bool:
    """Whether a line has followed the table. Until then, the model may be thinking of a row."""
    text = text.replace(prompt.strip(), "")
    return bool(_CLOSED_TABLE.search(cleaned(text) + text[len(text.rstrip("\n")) :][:1]))


@dataclass(frozen=True, slots=True)
class Round:
    """How to put one question to the models.

    `prompt` is given the model and, in a serial round, the models that answered before it.
    """

    prompt: Callable[[Model, list[Model]], str]
    serial: bool = False
    sessions: dict[str, Session] = field(default_factory=dict)


def consult(monitor: Monitor, plan: Round) -> Board:
    """Ask every model on the board, and return the board once all have answered or failed."""
    board = monitor.board

    def serve(model: Model) -> None:
        prompt = plan.prompt(model, board.survivors if plan.serial else [])
        monitor.finish(model.name, _with_one_retry(monitor, plan, model.name, prompt))

    with closing(monitor):
        if plan.serial:
            for model in board.models:
                serve(model)
        else:
            monitor.begin(*(model.name for model in board.models))
            with ThreadPoolExecutor(len(board.models)) as pool:
                list(pool.map(serve, board.models))
    return board


def _with_one_retry(monitor: Monitor, plan: Round, name: str, prompt: str) -> Reply:
    """Ask one model, and ask once more if it fails or stays silent for half the timeout.

    A silent model thus gets its retry while there is time for one. The first try goes on beside the
    retry, since silence is not yet failure; the first answer counts.
    """
    timeout_s = monitor.board.timeout_s
    deadline = monitor.now + timeout_s
    answered: list[Reply] = []

    def once(limit_s: float, prompt: str = prompt) -> Reply:
        if name in monitor.cancelled:
            return Reply(failure=Failure("cancelled", _(CANCELLED)))
        call = Call(name, "collab", prompt, limit_s, True, plan.sessions.get(name))
        call = replace(call, is_whole=partial(_is_whole, prompt), is_answer=has_the_form)
        reply = monitor.call(call, superseded=lambda: bool(answered))
        reply.text = reply.text.replace(prompt.strip(), "").strip()
        if reply.failure and reply.failure.kind == "timeout" and _TABLE.search(cleaned(reply.text)):
            reply.failure = None  # It answered, and did not exit.
        if not reply.failure and not reply.text:
            reply.failure = Failure("error", _("it gave no answer"))
        elif not reply.failure and is_no_review(reply.text):
            said = shorten(cleaned(reply.text), 200)
            reply.failure = Failure("error", _("it gave no review: {said}", said=said))
        reply.text = cleaned(reply.text).strip()
        if not reply.failure:
            answered.append(reply)
        return reply

    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(once, timeout_s)
        tries = [first]
        while (
            not wait(tries, _TICK_S, FIRST_COMPLETED).done
            and monitor.silent_s(name) < timeout_s / 2
        ):
            pass
        failure = first.result().failure if first.done() else Failure("error", _("it is silent"))
        left_s = deadline - monitor.now
        if failure and failure.kind in ("error", "outage") and left_s > 0:
            note = _("trying {name} again: {message}", name=name, message=failure.message)
            monitor.caller.port.emit(Progress("warning", note, name))
            reminder = _REMINDER if first.done() and first.result().text else ""
            tries.append(pool.submit(once, left_s, prompt + reminder))
    replies = [future.result() for future in tries]
    timed_out = [reply for reply in replies if reply.failure and reply.failure.kind == "timeout"]
    if answered:
        return answered[0]
    return timed_out[0] if timed_out else replies[-1]


def question_for(monitor: Monitor, subject: str) -> Question:
    """Build the question to the guardian about a collab that did not end in SUCCESS."""
    if monitor.board.state == "DEGRADED":
        return monitor.question(
            "degraded", monitor.message("degraded"), ["use", "retry", "fail"], subject
        )
    return monitor.question(
        "collab_failed", monitor.message("failed"), ["solo", "retry", "fail"], subject
    )


def unasked_choice(monitor: Monitor) -> str | None:
    """Return "use" or "fail" for the board's answers, or None if the guardian must choose."""
    board = monitor.board
    policy = monitor.caller.settings.on_degraded
    if board.state == "SUCCESS" or (board.state == "DEGRADED" and policy == "accept"):
        return "use"
    all_cancelled = all(model.status == "cancelled" for model in board.models)
    return "fail" if policy == "fail" or all_cancelled else None
