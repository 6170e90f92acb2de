"""The API's routes as one table, from which both the server and its OpenAPI document are made."""

import time
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct

from layered.app import requests
from layered.app.guardian import decide, spending
from layered.app.panels import discussions
from layered.app.views import queries
from layered.app.views.diff import diff
from layered.app.workspace import Entry, Workspace
from layered.contracts import wire
from layered.contracts.markdown.text import clip
from layered.contracts.reader import parse_task
from layered.messages import _
from layered.web import page_routes, steering, tasks
from layered.web.calls import Call, NotFound, Route, Text, discussions_of
from layered.web.tasks import ApiTask

_MOST_SHOWN = 300


class Choice(Struct):
    option: str
    text: str = ""


def _shown(ws: Workspace) -> list[tuple[queries.Row, Entry]]:
    last = queries.rows(ws.ledger)[-_MOST_SHOWN:]
    return [(row, entry) for row in last if not (entry := ws.entry(row.id)).hidden]


def get_task(call: Call) -> ApiTask:
    """A task, with its parsed document and result."""
    states = call.ws.refresh().states()
    entry = call.entry
    return tasks.view(call.ws, entry, entry.status or states[entry.id])


def create_task(call: Call) -> ApiTask:
    """Queue a task. Its acceptance commands need approval, unless `allow_commands` covers them."""
    call.id = tasks.create(call.ws, call.body, call.key).id
    call.status = 201
    return get_task(call)


def list_tasks(call: Call) -> list[ApiTask]:
    """The last 300 tasks, from every front door."""
    return [tasks.view(call.ws, entry, row.state, whole=False) for row, entry in _shown(call.ws)]


def delete_task(call: Call) -> dict[str, bool]:
    """Withdraw a task that is not running, and hide it from the API. Its record stays."""
    decide.delete(call.ws, call.entry.id)
    return {"deleted": True}


def interact(call: Call) -> ApiTask:
    """Approve or reject what the task is asking."""
    tasks.interact(call.ws, call.entry, call.body)
    return get_task(call)


def _deciding(action: Callable[..., object], doc: str, body: type[Text] | None = None) -> Route:
    """The route that takes one of the guardian's decisions on a task, and returns the task."""

    def handle(call: Call) -> ApiTask:
        action(call.ws, call.entry.id, *([call.body.text] if body else []))
        return get_task(call)

    handle.__doc__ = doc
    handle.__name__ = f"{action.__name__}_task"
    return Route("POST", f"/tasks/{{id}}/{action.__name__}", handle, body)


def get_diff(call: Call) -> Text:
    """What the task changed."""
    return Text(clip(diff(call.ws, call.entry).decode(errors="replace"), 500_000))


def check_document(call: Call) -> dict[str, Any]:
    """Parse a task document, with its diagnostics. Nothing is queued."""
    return parse_task(call.body.text).to_json()


def get_state(call: Call) -> dict[str, Any]:
    """What `layered status --json` prints, with the tasks, their times and the budget."""
    ws = call.ws
    found: dict[str, Any] = msgspec.to_builtins(vars(queries.Overview(ws)))
    rows = [
        {
            **msgspec.to_builtins(row),
            "started": entry.started or None,
            "ended": entry.ended_at if entry.status else None,
            "cost_usd": entry.usage.cost_usd,
            "progress": call.progress.get(row.id),
        }
        for row, entry in _shown(ws)
    ]
    caps = spending.current(ws).caps_text
    return found | {"tasks": rows, "caps": caps, "language": ws.language, "now": time.time()}


def list_requests(call: Call) -> list[wire.Request]:
    """The requests that wait for the guardian."""
    return list(call.ws.ledger.requests.values())


def answer_request(call: Call) -> Choice:
    """Answer a request with one of its options. The second answer is refused."""
    if not requests.was_asked(call.ws, call.id):
        raise NotFound(_("there is no such request"))
    given = requests.answer(call.ws, call.id, call.body.option, call.body.text)
    return Choice(given.option, given.text)


def list_discussions(call: Call) -> list[dict[str, Any]]:
    """The workspace's discussions."""
    return [discussions.facts(forum) for forum in discussions_of(call.ws).all()[-_MOST_SHOWN:]]


def get_discussion(call: Call) -> dict[str, Any]:
    """Where a discussion stands, with its messages."""
    forum = call.forum
    return discussions.facts(forum) | {
        "messages": [m for m in forum.log.read() if m.type not in ("status", "start")]
    }


def follow_up(call: Call) -> dict[str, Any]:
    """Put a follow-up, which opens another round. `note` says so if nobody will answer it."""
    note = discussions.follow_up(call.ws, call.forum, call.body.text, call.body.to)
    return get_discussion(call) | {"note": note or None}


ROUTES = [
    Route("POST", "/tasks", create_task, tasks.Creation),
    Route("GET", "/tasks", list_tasks),
    Route("GET", "/tasks/{id}", get_task),
    Route("DELETE", "/tasks/{id}", delete_task),
    Route("POST", "/tasks/{id}/interact", interact, tasks.Interaction),
    _deciding(decide.cancel, "Stop a task, or withdraw it."),
    _deciding(decide.retry, "Queue a task again."),
    _deciding(decide.accept, "Count a task as done."),
    _deciding(decide.keep, "Mark an ended task as looked at."),
    _deciding(decide.redo, "Send an ended task back with a comment.", Text),
    _deciding(decide.tell, "Steer a task that has not ended.", Text),
    Route("GET", "/tasks/{id}/diff", get_diff),
    Route("POST", "/check", check_document, Text),
    Route("GET", "/state", get_state),
    Route("GET", "/requests", list_requests),
    Route("POST", "/requests/{id}/answer", answer_request, Choice),
    Route("GET", "/discussions", list_discussions),
    Route("GET", "/discussions/{id}", get_discussion),
    Route("POST", "/discussions/{id}/followup", follow_up, Text),
    *steering.ROUTES,
    *page_routes.ROUTES,
]
STREAMS = {
    "/tasks/{id}/events": "The task's `progress`, `confirmation` and `finish`, from its start.",
    "/events": "The whole workspace's `journal` lines and `progress`, from now.",
}
