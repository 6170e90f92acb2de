"""What only the guardian decides: answers, and the fate of a task."""

import time
from typing import TYPE_CHECKING

from layered.app.submit import is_agent
from layered.contracts import patch
from layered.contracts.markdown.text import block
from layered.contracts.models import Problem, Result
from layered.contracts.phrases import phrase
from layered.contracts.reader import parse_result, parse_task
from layered.contracts.wire import Answer, Question, Request
from layered.contracts.writer import render
from layered.dispatch import local
from layered.errors import InvalidError, LayeredError
from layered.git import worktrees
from layered.state.entries import Entry
from layered.state.lines import Accepted, Retried
from layered.store import lanes, records, requests, saves
from layered.store.records import NewTask
from layered.store.workspace import Workspace, record_path
from layered.strategic.session_state.state_file import bring_up_to_date
from layered.system.disk import digest

if TYPE_CHECKING:
    from layered.panels.forum import Forum

_SYNONYMS = (
    (
        "allow",
        "approve",
        "confirm",
        "use",
        "accept",
        "solo",
        "yes",
        "y",
        "ok",
        "允许",
        "批准",
        "确认",
        "是",
    ),
    ("deny", "reject", "fail", "no", "n", "拒绝", "否"),
)
_CANCEL_WAIT_S = 15


def require_guardian(what: str) -> None:
    if is_agent():
        raise LayeredError(
            f"only the guardian may {what}, and LAYERED_ROLE says that an agent is calling",
            fix='ask with `layered ask "…"`',
        )


def choose(request: Request, words: str, text: str = "") -> tuple[str, str]:
    """The option that `words` mean, and the text that goes with it."""
    options, said = request.options, words.strip().casefold()
    labels = dict(zip(options, request.labels, strict=False))
    for number, option in enumerate(options, 1):
        if said in (option.casefold(), labels.get(option, option).casefold()) or (
            said == str(number) and "reply" not in options
        ):
            if option == "reply" and not text.strip():
                raise LayeredError(
                    "a reply needs its text", fix=f'layered answer {request.id} reply "…"'
                )
            return option, text
    if "reply" in options and said:
        return "reply", f"{words} {text}".strip()
    for group, fallback in zip(_SYNONYMS, (None, "cancel"), strict=True):
        if said in group and (found := [o for o in options if o in (*group, fallback)]):
            return found[0], text
    raise LayeredError(
        f"{words!r} is not an option of {request.id}", fix=f"answer {' or '.join(options)}"
    )


def find_request(ws: Workspace, name: str) -> Request:
    """By its ID, or by its task's if that has only one."""
    ledger = ws.ledger
    name = f"R-{name}" if name.isdecimal() else name
    if request := ledger.requests.get(name.upper()):
        return request
    if len(found := ledger.requests_of(name)) == 1:
        return found[0]
    number = name.upper().removeprefix("R-")
    if number.isdecimal() and 0 < int(number) <= ledger.asked:
        old = ws.control.answer(f"R-{number}")
        raise InvalidError(
            f"{name} is answered already: {old.option}" if old else f"{name} is no longer open"
        )
    raise LayeredError(f"there is no request {name}", fix="`layered inbox` shows the open ones")


def answer(ws: Workspace, name: str, words: str, text: str = "") -> Answer:
    require_guardian("answer a request")
    with ws.commit() as ledger:
        request = find_request(ws, name)
        given = Answer(request, *choose(request, block(words), block(text)))
        if request.kind == "plan":
            _decide_plan(ws, given)
        if entry := ledger.get(request.task or ""):
            _carry_out(ws, entry, given)
        requests.close(ws, given)
    bring_up_to_date(ws, wait=False)
    return given


def _decide_plan(ws: Workspace, given: Answer) -> None:
    """A task that has changed since it was shown is asked about again, by itself."""
    for name, _, shown in (part.partition(":") for part in given.request.subject.split()):
        data, entry = ws.disk.data(record_path(name)) or b"", ws.ledger.open.get(name)
        if entry and given.option == "reject":
            lanes.cancel(ws, entry)
        elif entry and digest(data) == shown:
            ws.control.approve(name, data, durable=True)


def _carry_out(ws: Workspace, entry: Entry, given: Answer) -> None:
    """What an answer does by itself. The others are used by whoever asked."""
    request, path = given.request, record_path(entry.id)
    match request.kind, given.option:
        case ("confirm" | "question" | "decision", "cancel"):
            lanes.cancel(ws, entry)
        case "planning", "stop":
            language = records.read(ws, entry.id).language
            result = Result(language=language, title=entry.title, id=entry.id, status="partial")
            result.problems = [Problem(phrase("given_up", language))]
            for child in [child for child in ws.ledger.open.values() if child.parent == entry.id]:
                lanes.cancel(ws, child)
            lanes.settle_plan(ws, entry.id, result)
        case "commands", "approve":
            data = ws.disk.data(path) or b""
            if (
                digest(data) == request.subject
            ):  # Otherwise it changed again, and will be asked again.
                ws.control.approve(entry.id, data, durable=True)
        case "commands", "reject":
            if approved := ws.control.approved(entry.id):
                ws.disk.write(saves.kept_save(entry.id, request.subject), ws.disk.data(path) or b"")
                records.take_edit(
                    ws, entry, parse_task(approved).document, approved, exposed=True, where=path
                )
            else:
                lanes.cancel(ws, entry)
        case ("reused", "new") | ("edited", "restart"):
            _use_save(ws, entry, request)


def _use_save(ws: Workspace, entry: Entry, request: Request) -> None:
    path = saves.kept_save(entry.id, request.subject)
    data = ws.disk.data(path) or b""
    if digest(data) != request.subject:
        raise InvalidError(
            "the text has changed since you were asked", fix="answer ignore", where=ws.shown(path)
        )
    name = records.new_ids(ws, 1)[0] if request.kind == "reused" else entry.id
    data = patch.set_id(data, name)
    task = parse_task(data).valid(ws.shown(path))
    if request.kind == "reused":
        records.add(ws, [NewTask(task, data)], "lane", vouched=True)
        return
    lanes.cancel(ws, entry, restart=True)
    if entry.status:
        ws.record(Retried(task=entry.id))
    records.take_edit(ws, entry, task, data, exposed=True, where=ws.shown(path))
    ws.control.approve(entry.id, data, durable=True)


def cancel(ws: Workspace, task_id: str) -> Entry:
    """Returns when the task's processes are gone, or after a while if its executor is stuck."""
    with ws.commit():
        entry = ws.entry(task_id)
        if entry.status:
            raise InvalidError(f"{entry.id} has ended already: {entry.status}")
        lanes.cancel(ws, entry)
    deadline = time.monotonic() + _CANCEL_WAIT_S
    while (entry := ws.entry(entry.id)).lane and time.monotonic() < deadline:
        local.recover_if_dead(ws, entry.lane)
        time.sleep(0.05)
        ws.refresh()
    bring_up_to_date(ws, wait=False)
    return entry


def retry(ws: Workspace, task_id: str) -> Entry:
    with ws.commit() as ledger:
        entry = ws.entry(task_id)
        paused = [r for r in ledger.requests_of(entry.id) if r.kind == "agent"]
        if entry.status is None and not paused:
            raise InvalidError(f"{entry.id} has not ended: it is {ledger.states()[entry.id]}")
        if entry.status == "done":
            raise InvalidError(f"{entry.id} is done", fix="add a new task for more work")
        requests.withdraw(ws, "agent", entry.id)
        if entry.status:
            ws.record(Retried(task=entry.id))
    bring_up_to_date(ws, wait=False)
    return entry


def accept(ws: Workspace, task_id: str) -> Entry:
    """Count a task as done on the guardian's word. Its result keeps the verdict, and says so."""
    require_guardian("accept a task")
    with ws.commit():
        entry = ws.entry(task_id)
        if entry.status not in ("partial", "failed"):
            state = entry.status or "not finished"
            raise InvalidError(f"{entry.id} is {state}, so there is no verdict to overrule")
        branch = worktrees.branch_of(entry.id)
        if (
            entry.base
            and (work := worktrees.resolve(ws.project, branch))
            and not worktrees.contains(
                ws.project, worktrees.tip(ws.project, entry.onto) or "", work
            )
        ):
            problem = (
                f"the work of {entry.id} is on {branch}, where its dependants would not see it"
            )
            raise InvalidError(problem, fix=f"run `git merge {branch}` first")
        path = record_path(entry.id, "result.md")
        parsed = parse_result(ws.disk.data(path) or b"")
        if not parsed.errors:
            result = parsed.document
            result.extra.fields[phrase("accepted", result.language)] = time.strftime(
                "%Y-%m-%d %H:%M"
            )
            ws.disk.write(path, render(result, ws.templates).encode(), durable=True)
        ws.record(Accepted(task=entry.id))
    bring_up_to_date(ws, wait=False)
    return entry


def follow_up(ws: Workspace, forum: "Forum", text: str, target: str | None) -> None:
    """A task that waited for a decision on this discussion takes it up again."""
    forum.follow_up(text, target)
    with ws.commit() as ledger:
        for request in list(ledger.requests.values()):
            if request.kind == "decision" and request.subject.rpartition("/")[0] == forum.log.id:
                requests.withdraw(ws, "decision", request.task)


def ask(ws: Workspace, text: str, options: list[str], task_id: str | None) -> Request:
    with ws.commit() as ledger:
        task_id = task_id if task_id in ledger.open else None
        question = Question(kind="ask", message=text, options=options or ["reply"])
        if task_id:  # Answered while the agent that asks was parked.
            for given in requests.answers(ws, ledger.open[task_id]):
                if requests.is_same(given.request, question):
                    return given.request
        request = requests.ask(ws, task_id, question)
    bring_up_to_date(ws, wait=False)
    return request


def wait_for_answer(ws: Workspace, request: Request) -> Answer:
    while request.id in ws.refresh().requests:
        time.sleep(0.1)
    if given := ws.control.answer(request.id):
        return given
    raise InvalidError(f"{request.id} was withdrawn without an answer")
