"""Tells what a file or a reply holds, and has the right reader read it."""

import re
from collections.abc import Callable

from layered.contracts import vocabulary
from layered.contracts.encoding import decode
from layered.contracts.markdown.blocks import Line
from layered.contracts.markdown.inline import value
from layered.contracts.markdown.outline import Page, fences, outline, scan
from layered.contracts.markdown.text import shorten, split_lines
from layered.contracts.models import Task
from layered.contracts.plans import (
    backlog,
    bmad,
    checklist,
    gsd,
    headings,
    json_plans,
    numbered,
    speckit,
    table,
)
from layered.contracts.plans.model import Plan
from layered.contracts.plans.pieces import Found, keys_of, piece_of, pieces_of, require_few
from layered.contracts.plans.tree import tree_of
from layered.contracts.reader import Parsed
from layered.contracts.readers.reading import Reading
from layered.contracts.readers.task import types_in
from layered.contracts.replies import chatter, intents
from layered.contracts.replies.coverage import left_out, lines_in
from layered.contracts.replies.documents import Found as Document
from layered.contracts.replies.documents import Reply, saved_document, titles
from layered.errors import NeedsGuardian
from layered.messages import _

_READERS = (bmad.read, speckit.read, numbered.read, headings.read, checklist.read, table.read)
_NUMBERED = r"(?:task|任务) ?([\d一二三四五六七八九十]+)"
_JSON_PLAN = r'"(userStories|tasks)"\s*:\s*\[\s*\{[^{]*"title"|"passes"\s*:\s*(true|false)'
Choose = Callable[[list[str]], int | None]
_BOX = re.compile(r"(?<=[\[［【])\s?[-~/>!?.=]?\s?(?=[\]］】])|☐")


def find_tasks(
    data: bytes, where: str, path: str = "", *, is_reply: bool = False, choose: Choose | None = None
) -> Found:
    """The tasks in a file. Bare prose is one task, except in a chat's reply.

    Raises on the first task with an error: a plan is taken whole or not at all. Of two candidates
    for one task, `choose` picks one. Without it, that doubt is raised too.
    """
    text = decode(data, f"{where}:1").text
    if json_plans.looks_like_json(text):
        return pieces_of(json_plans.read(text, where), where, path)
    reply = Reply(text)
    if backlog.is_backlog(reply.page):
        return backlog.read(piece_of(data, 1, where))
    if is_reply or reply.documents("task"):
        reply.require_whole(where)
    documents = _decided(reply, where, choose) if is_reply else reply.documents("task")
    require_few(len(documents), where)
    found = _found_in(reply, documents, data, where, path, is_reply=is_reply)
    _link_by_number(found, documents)
    found.was_rendered = reply.was_rendered
    named = {one.line for one in found.left_out}
    found.left_out += left_out(text, found.used | named)
    found.left_out.sort(key=lambda one: one.line)
    if is_reply and found.pieces:
        starts = [one.line for rivals in reply.rivals("task") for one in rivals]
        last = max(starts + [piece.line for piece in found.pieces])
        for one in found.left_out:  # Words that correct the last task cannot be applied to it.
            if one.line > last and chatter.corrects(one.text):
                problem = _("this corrects the task above it: {text}", text=shorten(one.text, 200))
                fix = _("ask the chat for the corrected task as a whole, or copy only the task")
                raise NeedsGuardian(problem, fix=fix, where=f"{where}:{one.line}")
    return found


def _found_in(
    reply: Reply, documents: list[Document], data: bytes, where: str, path: str, *, is_reply: bool
) -> Found:
    page, text = reply.page, decode(data).text
    state = _state_in(reply, documents[0].line if documents else None)
    is_document = _has_task_fields(page) or any(_is_document(one.text) for one in documents)
    plan = None if documents else gsd.read(reply.text)
    if not plan and not is_document:
        plan = _plan_in(page, where)
    if plan and not (state and not documents) and not (is_reply and _only_asks(page, plan)):
        return pieces_of(plan, where, path)
    if len(documents) == 1 and not is_reply and not state:
        found = Found("document", [piece_of(saved_document(data, "task")[0], 1, where)])
    elif documents:
        found = Found("document", [piece_of(d.text.encode(), d.line, where) for d in documents])
    elif is_document or (outline(page, "task").lines_of("criteria") and not state):
        text = reply.without_closing if is_reply or reply.text.split() != text.split() else ""
        found = Found("document", [piece_of(text.encode() or data, 1, where)])
    elif is_reply or state:
        found = Found("none", [])
    else:
        found = Found("prose", [piece_of(saved_document(data, "task")[0], 1, where)])
    if found.format in ("document", "prose") and not is_document:
        headings = sum(line.kind == "heading" for line in page.lines)
        found.is_unclear = headings > (1 if found.format == "prose" else 5)
    for piece in found.pieces:
        found.used |= lines_in(decode(piece.data or b"").text, piece.line)
    if state:
        found.state = state.text.encode()
        found.used |= lines_in(state.text, state.line)
    return found


def _only_asks(page: Page, plan: Plan) -> bool:
    """Whether a reply's boxes only sketch what would follow the answer to its question."""
    first = min((step.line for step in plan.steps), default=0)
    above = (line.text for line in page.lines if line.number < first)
    return plan.format == "checklist" and any(map(intents.QUESTION.search, above))


def _decided(reply: Reply, where: str, choose: Choose | None) -> list[Document]:
    """A reply's tasks without their afterwords, and with one of each set of rivals."""
    chosen = []
    for rivals in reply.rivals("task"):
        if len(rivals) > 1:
            names = [_("line {line}: {text}", line=one.line, text=one.title) for one in rivals]
            if not choose or (place := choose(names)) is None:
                problem = _("it is not clear which task is meant: {names}", names="; ".join(names))
                fix = _("ask the chat to send only the one that holds, or copy only that one")
                raise NeedsGuardian(problem, fix=fix, where=f"{where}:{rivals[1].line}")
            rivals = [rivals[place]]
        chosen.append(rivals[0].without_afterword())
    return chosen


def _link_by_number(found: Found, documents: list[Document]) -> None:
    """Read `Depends on: Task 1` as the task whose heading has that number."""
    if found.format != "document" or len(documents) < 2:
        return
    by_number = {}
    for piece, document in zip(found.pieces, documents, strict=True):
        if number := re.search(rf"(?m)^#+\W*{_NUMBERED}", document.text, re.IGNORECASE):
            by_number[number[1]] = piece
    own_ids = {piece.task.id for piece in found.pieces}
    for piece in found.pieces:
        names = piece.task.options.after
        bare = [one if one in own_ids else re.sub("(?i)^(task|任务)", "", one) for one in names]
        if any(name in by_number and name not in own_ids for name in bare):
            piece.after = [by_number[name] for name in bare if name in by_number]
            piece.task.options.after = [name for name in bare if name and name not in by_number]
            piece.data = None


def _has_task_fields(page: Page) -> bool:
    """Below a plan's heading `Task 2`, `Type:` is often about code, so it must name a task type."""
    found = outline(page, "task")
    fields = Reading(found, "task").fields
    types = fields.get("type", [])
    if found.title_line and _is_numbered_subheading(found.title_line):
        types = [field for field in types if types_in(value(field.raw))]
    return "id" in fields or bool(types)


def _is_numbered_subheading(line: Line) -> bool:
    return line.level != 1 and bool(re.search(r"[\d一二三四五六七八九十]", line.name[:8]))


def _is_document(text: str) -> bool:
    """A plan's heading `Task 2` may have a priority too, but not the sections of a document."""
    page = scan(text)
    found = titles(page)
    if not found or not _is_numbered_subheading(found[0][0]):
        return True
    return _has_task_fields(page) or bool(outline(page, "task").lines_of("metadata"))


def _plan_in(page: Page, where: str) -> Plan | None:
    pages = [page, *(scan("\n" * (start - 1) + body) for start, body in fences(page)[:3])]
    is_chat = not any(line.kind == "heading" for line in page.lines)
    for one in pages if is_chat else pages[:1]:
        root = tree_of(one)
        if plan := next(filter(None, (read(root) for read in _READERS)), None):
            Parsed(Task(), one.diagnostics).valid(where)  # Raises if the Markdown is broken.
            return plan
    for start, body in fences(page)[:3]:
        if json_plans.looks_like_json(body) and re.search(_JSON_PLAN, body):
            plan = json_plans.read("\n" * (start - 1) + body, where)
            plan.used = lines_in(body, start)
            return plan
    return None


def _state_in(reply: Reply, first_task: int | None) -> Document | None:
    """A session-state.md in the reply, or the section of goals above its tasks."""
    if found := reply.documents("state"):
        return found[-1]
    above = "\n".join(reply.text.split("\n")[: (first_task or 1) - 1])
    names = [line.name for line in scan(above).lines if line.kind == "heading"]
    is_todays = any(re.search("今日|today|goals|队列|queue", name, re.IGNORECASE) for name in names)
    has_section = any(vocabulary.lookup("sections.state", n) in ("goals", "queue") for n in names)
    return Document("state", 1, above, False) if is_todays and has_section else None


def ticked(data: bytes, key: str) -> bytes | None:
    """The plan with one step marked as done, and no other byte changed. None if it has no mark."""
    source = decode(data)
    text = source.text
    if backlog.is_backlog(scan(text)):
        return source.encode(re.sub(*backlog.DONE_MARK, text, count=1))
    plan = _read(text)
    step = dict(zip(keys_of(plan.steps), plan.steps, strict=True)).get(key) if plan else None
    if not plan or not step:
        return None
    if step.is_done:
        return data
    if plan.done_mark:
        place = plan.steps.index(step)
        for mark in re.finditer(plan.done_mark[0], text):
            changed = text[: mark.start()] + mark.expand(plan.done_mark[1]) + text[mark.end() :]
            if (again := _read(changed)) and again.steps[place].is_done:
                return source.encode(changed)
    lines = split_lines(text)
    for number in step.boxes:
        line = lines[number - 1]
        lines[number - 1] = _BOX.sub(lambda box: "☑" if box[0] == "☐" else "x", line, count=1)
    return source.encode("".join(lines)) if step.boxes else None


def _read(text: str) -> Plan | None:
    if json_plans.looks_like_json(text):
        return json_plans.read(text, "")
    return _plan_in(Reply(text).page, "")
