"""Has a CodeCoder server, or another layered, do the work. The checks still run here."""

import os
from contextlib import suppress
from typing import TYPE_CHECKING

from layered.agents.adapters.pump import pumped
from layered.agents.failures import classify
from layered.agents.permissions import Action
from layered.agents.protocol import Failure
from layered.agents.turn import Turn
from layered.contracts.markdown.text import VERBATIM, fence
from layered.messages import _

if TYPE_CHECKING:
    from layered.client.api import Confirmation


def converse(turn: Turn) -> None:
    from layered.client.api import ApiError, Client, confirmation_in, finish_in

    settings = turn.settings
    token = {**os.environ, **settings.env}.get(settings.key_variable)
    task_id = ""
    finish = None
    try:
        client = Client(
            settings.base_url,
            token,
            http_timeout_s=settings.http_timeout,
            sse_timeout_s=settings.sse_timeout,
        )
        with client:
            try:
                task_id = client.create(
                    turn.call.prompt, agent=settings.agent, model=settings.model
                )
                turn.note("tool", _("remote task {task_id}", task_id=task_id))
                for event in pumped(turn, client.events(task_id)):
                    if event.type == "progress":
                        turn.stream(f"{event.data.get('message', '')}\n")
                    elif event.type == "finish":
                        finish = finish_in(event.data)
                    elif event.type == "confirmation":
                        asked = confirmation_in(event.data)
                        allowed, why = _decide(turn, asked)
                        reason = "" if allowed else why
                        client.interact(task_id, asked.request_id, approve=allowed, reason=reason)
            finally:
                if task_id and not finish:
                    with suppress(ApiError):
                        client.cancel(task_id)
    except ApiError as error:
        if not task_id and error.status in (None, 400):
            fix = error.fix or _("correct its settings")
            raise Failure("unavailable", error.problem, fix) from error
        raise classify("the server", error.problem, error.status) from error
    if not finish or not finish.success:
        raise Failure("error", (finish and finish.error) or _("the remote task failed"))
    # The server's own word on success is the report's status.
    report = f"Status: done\n## Summary\n{fence(finish.output, VERBATIM)}"
    turn.reply.text = report if turn.call.role == "work" else finish.output


def _decide(turn: Turn, asked: "Confirmation") -> tuple[bool, str]:
    """Whether to approve what the server asks and, if not, what to tell it."""
    if asked.is_permission and turn.settings.auto_approve and not turn.call.read_only:
        return True, ""
    text = f"{asked.permission}: {asked.message}"
    return turn.permit(Action("other" if asked.is_permission else "decision", text))
