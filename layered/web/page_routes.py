"""The routes that the page draws from, and its form. Markdown leaves here as safe HTML."""

import re
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from layered.app.intake import submit
from layered.app.panels import discussions
from layered.app.views import gathered
from layered.app.views.diff import diff
from layered.app.views.page import task as task_page
from layered.app.views.page.home import home
from layered.app.views.page.index import PAGE, TaskIndex
from layered.contracts.models import Criterion, Priority, Task, TaskOptions
from layered.contracts.wire import Request
from layered.errors import LayeredError
from layered.messages import _
from layered.web import buttons, diffs, markdown
from layered.web.calls import Call, NotFound, Route, Text

Number = Annotated[int, Meta(ge=0, le=10**12)]


class Search(Struct):
    words: str = ""
    group: str = ""
    page: Number = 0


class DiffPart(Struct):
    attempt: Number = 0
    file: Number | None = None
    start: Number = 0


class LogPart(Struct):
    offset: Number = 0


class Output(Struct):
    attempt: Number = 1
    name: str = ""


class Form(Struct):
    """A `document` in Markdown, or the other fields. `checks` has a command on each line."""

    document: str = ""
    title: str = ""
    goal: str = ""
    checks: str = ""
    priority: Priority = "P1"
    agent: str = ""
    after: str = ""


def _request(index: TaskIndex, request: Request) -> dict[str, Any]:
    message = buttons.message_of(request)
    if request.choices:  # The card asks them in its own way.
        message = message.partition("\n\n")[2]
    giving_up = ["stop"] if request.kind == "planning" else []
    return {
        "id": request.id,
        "kind": request.cause or request.kind,
        "task": index.get(request.task or ""),
        "message": message,
        "html": markdown.blocks(message) if buttons.is_prose(request) else "",
        "discussion": request.subject.rpartition("/")[0] if request.kind == "decision" else "",
        "options": request.options,
        "labels": buttons.labels_of(request),
        "grants": request.grants,
        "choices": request.choices,
        "ends_work": ["cancel"] if request.rules.can_cancel_task else giving_up,
    }


def _rendered(line: dict[str, Any]) -> None:
    closing = "`" * (line["why"].count("`") % 2)  # It may have been cut within a code span.
    line["why"] = markdown.inline(line["why"] + closing)


def view_home(call: Call) -> dict[str, Any]:
    """What the page's home shows. The tasks are those that match the search."""
    search: Search = call.body
    with call.index.current() as index:
        tasks, total = index.find(search.words, search.group, search.page)
        requests = [_request(index, one) for one in index.ws.ledger.requests.values()]
        more = {"tasks": tasks, "total": total, "page_size": PAGE, "requests": requests}
        found: dict[str, Any] = msgspec.to_builtins(home(index) | more)
    for line in [*found["short"], *found["tasks"]]:
        _rendered(line)
    standing = found["headline"]
    standing["problems"] = list(map(buttons.with_buttons, standing["problems"][:30]))
    standing["doubts"] = list(map(markdown.inline, standing["doubts"]))
    for line in found["running"]:
        line["progress"] = call.progress.get(line["id"], {}).get("message", "")
    return found


def view_task(call: Call) -> dict[str, Any]:
    """What the page shows of a task."""
    with call.index.current() as index:
        entry = index.ws.ledger.get(call.id)
        if not entry or entry.hidden:
            raise NotFound(_("there is no such task"))
        requests = [_request(index, one) for one in index.ws.ledger.requests_of(entry.id)]
        facts = task_page.task_facts(index, entry)
    task, story = facts.pop("task"), facts.pop("story")
    result = story and story.result
    found: dict[str, Any] = msgspec.to_builtins(facts | {"requests": requests})
    _rendered(found["line"])
    found["progress"] = markdown.blocks(found["progress"])
    for attempt in found["attempts"]:
        attempt["reasons"] = list(map(markdown.inline, attempt["reasons"]))
    for model in found["models"]:
        model["output"] = markdown.blocks(model["output"])
    found["task"] = {
        "background": markdown.blocks(task.background),
        "goal": markdown.blocks(task.goal),
        "constraints": list(map(markdown.inline, task.constraints)),
        "criteria": [markdown.inline(one.text) for one in task.criteria],
        "inputs": [one.path for one in task.inputs],
    }
    found["result"] = result and {
        "summary": markdown.blocks(story.summary),
        "concerns": list(map(markdown.inline, story.concerns)) if entry.status == "done" else [],
        "costs": result.options.costs,
        "verification": [
            [row.verdict, markdown.inline(row.criterion), markdown.inline(row.evidence)]
            for row in result.verification
        ],
        "problems": [
            [row.severity, *map(markdown.inline, (row.problem, buttons.with_buttons(row.advice)))]
            for row in result.problems
        ],
        "suggestions": list(map(markdown.inline, result.suggestions)),
        "exam": markdown.blocks(story.exam),
        "sections": [
            [one.heading, markdown.blocks(one.text)]
            for one in result.extra.sections
            if one.text != story.exam
        ],
    }
    return found


def view_diff(call: Call) -> dict[str, Any]:
    """A task's change by file or, with `file`, more rows of one."""
    wanted: DiffPart = call.body
    patch = diff(call.ws, call.entry, wanted.attempt or None)
    if wanted.file is not None:
        return {"rows": diffs.part(patch, wanted.file, wanted.start)}
    files = diffs.listing(patch, lambda path: task_page.is_test(call.ws, path))
    remarks = [] if wanted.attempt else task_page.remarks_on(call.ws, call.entry)
    for file in files:
        own = (remark for remark in remarks if remark.file == file["path"])
        file["remarks"] = [[remark.line, markdown.inline(remark.text)] for remark in own]
    return {"files": files}


def view_log(call: Call) -> dict[str, Any]:
    """A task's log from a byte's `offset` on."""
    return task_page.log_from(call.ws, call.entry, call.body.offset)


def view_output(call: Call) -> Text:
    """A check's output, a prompt or a reply; or, in base64, a file of evidence."""
    text = task_page.output_of(call.ws, call.entry, call.body.attempt, call.body.name)
    if text is None:
        raise NotFound(_("there is no such file"))
    return Text(text)


def view_discussion(call: Call) -> dict[str, Any]:
    """What the page shows of a discussion."""
    forum = call.forum
    standing = forum.standing()
    messages = [
        {**msgspec.structs.asdict(one), "content": markdown.blocks(one.content or "")}
        for one in forum.log.read()
        if one.type in ("response", "followup", "error", "end")
    ]
    thinking = {one.sender for one in standing.lines if one.type == "status"}
    with call.index.current() as index:
        requests = [
            _request(index, one)
            for one in index.ws.ledger.requests.values()
            if one.kind == "decision" and one.subject.rpartition("/")[0] == forum.log.id
        ]
        task = index.get(forum.log.id) or index.get(forum.log.id.rpartition("-")[0])
    answering = [name for name in standing.waiting if name in thinking]
    more = {"messages": messages, "answering": answering, "requests": requests, "task": task}
    return discussions.facts(forum, standing) | more


def add_typed_task(call: Call) -> dict[str, Any]:
    """Queue a task that the guardian has typed. Its commands are approved with it."""
    form: Form = call.body
    if form.document.strip():
        task = submit.one_task(form.document)
        new = submit.NewTask(task, form.document.encode(), "document:1")
    elif form.title.strip():
        commands = [line.strip().removeprefix("$ ") for line in form.checks.splitlines()]
        after = re.findall(r"[^\s,，、;；]+", form.after)
        task = Task(
            language=call.ws.language,
            title=form.title,
            type="implement",
            priority=form.priority,
            goal=form.goal,
            criteria=[Criterion(command=command) for command in commands if command],
            options=TaskOptions(agent=form.agent, after=[call.ws.entry(name).id for name in after]),
        )
        new = submit.from_values(call.ws, task)
    else:
        raise LayeredError(_("a task needs a title"))
    (task_id,) = submit.submit(call.ws, [new], "api", is_typed=True)
    return {"id": task_id, "notes": submit.check_advice(call.ws, [new])}


def end_discussion(call: Call) -> dict[str, Any]:
    """End a discussion with a decision."""
    forum = call.forum
    return discussions.facts(forum, forum.end(call.body.text))


def take_in(call: Call) -> dict[str, bool]:
    """Fast-forward your branch to the work that waits on an integration branch."""
    gathered.take_in_gathered(call.ws)
    return {"merged": True}


ROUTES = [
    Route("GET", "/view/home", view_home, query=Search),
    Route("GET", "/view/tasks/{id}", view_task),
    Route("GET", "/view/tasks/{id}/diff", view_diff, query=DiffPart),
    Route("GET", "/view/tasks/{id}/log", view_log, query=LogPart),
    Route("GET", "/view/tasks/{id}/output", view_output, query=Output),
    Route("GET", "/view/discussions/{id}", view_discussion),
    Route("POST", "/view/tasks", add_typed_task, Form),
    Route("POST", "/discussions/{id}/end", end_discussion, Text),
    Route("POST", "/merge", take_in),
]
