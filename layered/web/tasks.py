"""Tasks and their events in the shapes of the task API."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from layered.app import requests
from layered.app.intake import submit
from layered.app.intake.submit import NewTask
from layered.app.views import queries
from layered.app.views.narration import event_text
from layered.app.workspace import Entry, Workspace
from layered.contracts.markdown.text import shorten
from layered.contracts.models import Task
from layered.contracts.reader import parse_result
from layered.contracts.wire import Request, TaskState
from layered.errors import LayeredError
from layered.messages import _
from layered.web.calls import Call

Status = Literal["pending", "running", "awaiting_approval", "completed", "failed"]
_STATUSES: dict[TaskState, Status] = {
    "queued": "pending",
    "blocked": "pending",
    "running": "running",
    "waiting": "awaiting_approval",
    "done": "completed",
}
_REFUSALS = ("deny", "reject", "fail", "ignore", "cancel", "stop")


class Creation(Struct, omit_defaults=True):
    """Give a `prompt`, or a whole task `document` in Markdown."""

    prompt: str | None = None
    document: str | None = None
    agent: str | None = None
    model: Annotated[str, Meta(pattern=r"^[A-Za-z0-9][!-~]{0,199}$")] | None = None
    sessionID: str | None = None
    context: dict[str, Any] | None = None


class Interaction(Struct):
    action: Literal["approve", "reject"]
    reply: Literal["once", "always", "session", "reject"] | None = None
    reason: str | None = None
    requestID: str | None = None


class ApiTask(Struct, omit_defaults=True):
    id: str
    sessionID: str
    status: Status
    agent: str
    prompt: str
    context: dict[str, Any]
    createdAt: str
    updatedAt: str
    title: str
    state: TaskState
    worker: str | None = None
    output: str | None = None
    error: str | None = None
    pendingConfirmation: dict[str, Any] | None = None
    task: dict[str, Any] | None = None
    result: dict[str, Any] | None = None


def _time(moment: float) -> str:
    text = datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds")
    return text.replace("+00:00", "Z")


def _posted(ws: Workspace, task_id: str) -> Creation:
    with suppress(msgspec.DecodeError, LayeredError):
        return msgspec.json.decode(submit.posted_body(ws, task_id), type=Creation)
    return Creation()


def _new_task(ws: Workspace, body: Creation) -> NewTask:
    agent = ws.settings.agent_called(body.agent)
    if agent is not None and agent not in ws.settings.agents:
        known = ", ".join([*ws.settings.agents, *ws.settings.aliases])
        raise LayeredError(
            _("unknown agent {agent!r}", agent=shorten(agent, 60)),
            fix=_("name one of {known}, or add it under [aliases]", known=known),
        )
    if body.document:
        task = submit.one_task(body.document)
    elif body.prompt and body.prompt.strip():
        title = shorten(body.prompt.strip().partition("\n")[0], 80)
        task = Task(
            language=ws.language, title=title, type="request", priority="P1", goal=body.prompt
        )
    else:
        raise LayeredError(_("a task needs a prompt, or a document"))
    if body.document and not agent and not body.model:
        return submit.NewTask(task, body.document.encode(), "document:1")
    options = msgspec.structs.replace(
        task.options, agent=agent or task.options.agent, model=body.model or task.options.model
    )
    return submit.from_values(ws, msgspec.structs.replace(task, options=options))


def get_task(call: Call) -> ApiTask:
    """A task, with its parsed document and result."""
    states = call.ws.refresh().states()
    entry = call.entry
    return view(call.ws, entry, entry.status or states[entry.id])


def create_task(call: Call) -> ApiTask:
    """Queue a task. Its acceptance commands need approval, unless `allow_commands` covers them."""
    ws, body = call.ws, call.body
    entry = submit.post(ws, lambda: _new_task(ws, body), msgspec.json.encode(body), call.key)
    if _posted(ws, entry.id) not in (body, Creation()):
        raise LayeredError(
            _("this Idempotency-Key was used for another body"), fix=_("use a new key")
        )
    call.id, call.status = entry.id, 201
    return get_task(call)


def confirmation(request: Request) -> dict[str, Any]:
    """Describe a request under the original server's names, and those that its client reads."""
    return {
        "requestID": request.id,
        "tool": request.kind,
        "permission": request.kind,
        "description": request.message,
        "message": request.message,
        "args": {"options": request.options},
        "actions": ["approve", "reject"],
    }


def pending(ws: Workspace, task_id: str) -> list[Request]:
    return [request for request in ws.ledger.requests_of(task_id) if request.rules.is_confirmation]


def finish(ws: Workspace, entry: Entry) -> dict[str, Any]:
    """Build the data of a `finish` event.

    Anything short of done is a failure to old clients, so the whole result stands beside it.
    """
    data = queries.result_data(ws, entry) if entry.status != "cancelled" else None
    parsed = parse_result(data) if data else None
    found = {"success": entry.status == "done", "output": parsed.document.summary if parsed else ""}
    if entry.status != "done":
        found["error"] = ": ".join(filter(None, [entry.status, entry.output]))
    return found | {
        "state": entry.status,
        **entry.grounds.flat(),
        "result": parsed and parsed.to_json(),
    }


def view(ws: Workspace, entry: Entry, state: TaskState, *, whole: bool = True) -> ApiTask:
    posted = _posted(ws, entry.id)
    asked = pending(ws, entry.id)
    task = queries.approved_task(ws, entry) if whole or not posted.prompt else None
    status = _STATUSES.get(state, "failed")
    found = ApiTask(
        entry.id,
        posted.sessionID or entry.id,
        "pending" if state == "waiting" and not asked else status,
        posted.agent or entry.agent or ws.settings.default_agent or "",
        posted.prompt or (task and task.goal) or entry.title,
        posted.context or {"source": entry.source},
        _time(entry.added_at),
        _time(entry.updated_at),
        entry.title,
        state,
        worker=entry.worker or None,
        pendingConfirmation=confirmation(asked[0]) if asked else None,
        task=msgspec.to_builtins(task) if whole else None,
    )
    if entry.status:
        ending = finish(ws, entry)
        found.output = ending["output"]
        found.error = ending.get("error")
        found.result = ending["result"] if whole else None
    return found


def interact(call: Call) -> ApiTask:
    """Approve or reject what the task is asking."""
    body: Interaction = call.body  # An approval holds once, whatever its `reply` says.
    asked = [one for one in pending(call.ws, call.entry.id) if body.requestID in (None, one.id)]
    if not asked:
        raise LayeredError(_("nothing is pending for this task"))
    options = asked[0].options
    text = body.reason or ""
    if body.action == "reject" or body.reply == "reject":
        option = next((option for option in options if option in _REFUSALS), options[-1])
    else:
        option = "check" if "check" in options and not text else options[0]
    if option == "reply" and not text:
        text = body.action
    requests.answer(call.ws, asked[0].id, option, text)
    return get_task(call)


def to_event(
    ws: Workspace, entry: Entry, line: dict[str, Any]
) -> tuple[str, dict[str, Any]] | None:
    """Turn a line of a task's events into an API event, or None.

    Whether a line makes a frame depends on the line alone, so frames keep their numbers.
    """
    if line.get("type") == "settled" and entry.status and line.get("seq") == entry.settled_seq:
        return "finish", finish(ws, entry)
    with suppress(msgspec.ValidationError):
        request = msgspec.convert(line.get("request"), Request)
        if line.get("type") == "asked" and request.rules.is_confirmation:
            return "confirmation", confirmation(request) | {
                "answered": request.id not in ws.ledger.requests
            }
    if line.get("type") == "poll":
        return "progress", {
            "stage": "running",
            "message": line.get("summary"),
            "percentage": line.get("percent"),
        }
    if not (text := event_text(line)):
        return None
    return "progress", {"stage": line.get("kind") or line.get("type"), "message": text.strip(" │")}
