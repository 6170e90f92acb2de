"""Asking the guardian, and answering, in the same way for every front door."""

import os
import re
import time
from collections.abc import Callable
from pathlib import Path

from layered.app.workspace import require_guardian
from layered.contracts import patch
from layered.contracts.markdown.text import block
from layered.contracts.models import Problem, Result
from layered.contracts.phrases import phrase
from layered.contracts.reader import parse_task
from layered.contracts.wire import Answer, Question, Request
from layered.contracts.words import either
from layered.errors import InvalidError, LayeredError
from layered.messages import _
from layered.sandbox import questions
from layered.secrets import cleaner_for
from layered.state.entries import Entry
from layered.state.lines import Accepted, Retried
from layered.store import loose_checks, records, requests, verdicts
from layered.store.records import NewTask
from layered.store.workspace import Workspace, record_path
from layered.strategic.planning.choices import decided
from layered.strategic.session_state.state_file import bring_up_to_date
from layered.system.disk import digest

Answering = Callable[[str, str, str], object]  # Takes a request's ID, an option and text.
# Words that stand for whichever of them a request offers.
_YES = "allow approve confirm use accept solo yes y ok 允许 批准 确认 是".split()  # noqa: SIM905
_NO = "deny reject fail no n 拒绝 否".split()  # noqa: SIM905


def choose(request: Request, words: str, text: str = "") -> tuple[str, str]:
    """The option that `words` mean, and the text that goes with it."""
    said = words.strip().casefold()
    option = _named_option(request, said)
    if option == "reply" and not text.strip():
        raise LayeredError(
            _("a reply needs its text"), fix=f'layered answer {request.id} reply "…"'
        )
    if option is not None:
        return option, text
    if "reply" in request.options and said:
        return "reply", f"{words} {text}".strip()
    meant = _YES if said in _YES else []
    if said in _NO:
        meant = [*_NO, "cancel"]
    for option in request.options:
        if option in meant:
            return option, text
    fix = _("answer {names}", names=either(request.options))
    raise LayeredError(_("{words!r} is not an option of {id}", words=words, id=request.id), fix=fix)


def _named_option(request: Request, said: str) -> str | None:
    """The option with this text, else with this label, else at this position."""
    options = request.options
    # Where free text is welcome, a number is that text and no position.
    positions = [] if "reply" in options else [str(n) for n in range(1, len(options) + 1)]
    for names in options, request.option_labels("zh"), positions:
        for name, option in zip(names, options, strict=False):
            if name.casefold() == said:
                return option
    return None


def ask(ws: Workspace, text: str, options: list[str], task_id: str | None) -> Request:
    """Put a question from an agent or a script. Secrets in it are redacted."""
    question = Question.from_agent(text, options, cleaner_for(ws.settings, ws.project))
    with ws.commit() as ledger:
        task_id = task_id if task_id in ledger.open else None
        if task_id:  # It may have been answered while the agent that asks was parked.
            for given in requests.answers(ws, ledger.open[task_id]):
                if given.request.is_same_as(question):
                    return given.request
        request = requests.ask(ws, task_id, question)
    bring_up_to_date(ws, wait=False)
    return request


def asker_in_sandbox(text: str, options: list[str]) -> questions.Asker | None:
    """Put a question from inside a sandbox. None if this process is in none."""
    folder = os.environ.get(questions.VARIABLE)
    return questions.Asker(Path(folder), text, options) if folder else None


def answer_to(ws: Workspace, request_id: str) -> Answer | None:
    """The answer to a request, or None while the request is open."""
    if request_id in ws.refresh().requests:
        return None
    if not was_asked(ws, request_id):
        raise LayeredError(_("there is no request {request_id}", request_id=request_id))
    if given := ws.control.answer(request_id):
        return given
    raise InvalidError(_("{request_id} was withdrawn without an answer", request_id=request_id))


def was_asked(ws: Workspace, request_id: str) -> bool:
    found = re.fullmatch("R-([0-9]{1,11})", request_id)
    return found is not None and 0 < int(found[1]) <= ws.ledger.asked


def wait_for_answer(ws: Workspace, request: Request) -> Answer:
    while not (given := answer_to(ws, request.id)):
        time.sleep(0.1)
    return given


def find_request(ws: Workspace, name: str) -> Request:
    """Find an open request by its ID, or by the ID of a task that has only one."""
    ledger = ws.ledger
    name = f"R-{name}" if name.isdecimal() else name
    if request := ledger.requests.get(name.upper()):
        return request
    if len(found := ledger.requests_of(name)) == 1:
        return found[0]
    if was_asked(ws, name.upper()):
        if not (old := ws.control.answer(name.upper())):
            raise InvalidError(_("{name} is no longer open", name=name))
        raise InvalidError(_("{name} is answered already: {option}", name=name, option=old.option))
    raise LayeredError(
        _("there is no request {name}", name=name), fix=_("`layered inbox` shows the open ones")
    )


def answer(ws: Workspace, name: str, words: str, text: str = "") -> Answer:
    require_guardian(_("answer a request"))
    with ws.commit() as ledger:
        request = find_request(ws, name)
        given = Answer(request, *choose(request, block(words), block(text)))
        if request.kind == "plan":
            _decide_plan(ws, given)
        if request.kind == "choices":
            _decide_choices(ws, given)
        opens_access = request.kind == "access" and given.option == "allow"
        if opens_access or given.option == "always":
            ws.control.grant(request.grants)
        if opens_access:
            for other in list(ledger.requests.values()):
                if other is not request and other.is_same_as(request):
                    requests.close(ws, Answer(other, "allow"))
        if entry := ledger.get(request.task or ""):
            _carry_out(ws, entry, given)
        requests.close(ws, given)
    bring_up_to_date(ws, wait=False)
    return given


def _decide_plan(ws: Workspace, given: Answer) -> None:
    """Approve or cancel a plan's tasks. One that changed since it was shown is asked again."""
    for name, __, shown in (part.partition(":") for part in given.request.subject.split()):
        data = ws.disk.data(record_path(name)) or b""
        entry = ws.ledger.open.get(name)
        if entry and given.option == "reject":
            verdicts.cancel(ws, entry)
        elif entry and digest(data) == shown:
            ws.control.approve(name, data, durable=True)


def _decide_choices(ws: Workspace, given: Answer) -> None:
    """An answer that differs from the plan takes its tasks back."""
    text = "" if given.text.casefold() in _YES else given.text
    ws.record(line := decided(given.request.choices, ws.ledger.goals[""].assumed, text))
    if line.differs:
        requests.withdraw(ws, "plan")
        for entry in filter(None, map(ws.ledger.open.get, given.request.subject.split())):
            verdicts.cancel(ws, entry)


def _carry_out(ws: Workspace, entry: Entry, given: Answer) -> None:
    """Do what an answer does by itself. Other answers are acted on by whoever asked."""
    request = given.request
    path = record_path(entry.id)
    data = ws.disk.data(path) or b""
    match request.kind, given.option:
        case _, "cancel" if request.rules.can_cancel_task:
            verdicts.cancel(ws, entry)
        case "planning", "stop":
            language = records.read(ws, entry.id).language
            result = Result(language=language, title=entry.title, id=entry.id, status="partial")
            result.problems = [Problem(phrase("given_up", language))]
            for child in [child for child in ws.ledger.open.values() if child.parent == entry.id]:
                verdicts.cancel(ws, child)
            verdicts.settle_plan(ws, entry.id, result)
        case "loose_check", "check":
            task, data = loose_checks.marked(ws, parse_task(data).document, data, request.subject)
            is_edited = digest(ws.disk.data(path) or b"") != entry.digest
            records.take_edit(ws, entry, task, data, exposed=is_edited, where=ws.shown(path))
        case "manual", "done":
            result = Result(language=ws.language, title=entry.title, id=entry.id, status="done")
            result.summary = given.text or phrase("accepted", ws.language)
            verdicts.settle_plan(ws, entry.id, result)
            ws.record(Accepted(task=entry.id))
        # A text that has changed again is asked about again.
        case "commands", "approve" if digest(data) == request.subject:
            ws.control.approve(entry.id, data, durable=True)
        case "commands", "reject":
            if approved := ws.control.approved(entry.id):
                ws.disk.write(records.kept_save(entry.id, request.subject), data)
                records.take_edit(
                    ws, entry, parse_task(approved).document, approved, exposed=True, where=path
                )
            else:
                verdicts.cancel(ws, entry)
        case ("reused", "new") | ("edited", "restart"):
            _use_save(ws, entry, request)
        case "edited", "ignore":
            # Or the edit would be taken up after all, if the task went back to the queue.
            if digest(data) == request.subject and (judged := records.frozen_text(ws, entry)):
                ws.disk.write(path, judged, durable=True)


def _use_save(ws: Workspace, entry: Entry, request: Request) -> None:
    path = records.kept_save(entry.id, request.subject)
    data = ws.disk.data(path) or b""
    if digest(data) != request.subject:
        problem = _("the text has changed since you were asked")
        raise InvalidError(problem, fix=_("answer ignore"), where=ws.shown(path))
    name = records.new_ids(ws, 1)[0] if request.kind == "reused" else entry.id
    data = patch.set_id(data, name)
    task = parse_task(data).valid(ws.shown(path))
    if request.kind == "reused":
        records.add(ws, [NewTask(task, data)], "lane", vouched=True)
        return
    verdicts.cancel(ws, entry, restart=True)
    if entry.status:
        ws.record(Retried(task=entry.id))
    data = records.take_edit(ws, entry, task, data, exposed=True, where=ws.shown(path))
    ws.control.approve(entry.id, data, durable=True)
