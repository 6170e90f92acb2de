"""Finds the report, or a model's findings, in a reply."""

import re

from layered.contracts.markdown.blocks import Line
from layered.contracts.markdown.outline import fences, outline, scan
from layered.contracts.markdown.text import mask_spans, shorten
from layered.contracts.models import Diagnostic, ExtraSection, Problem, Result
from layered.contracts.phrases import phrase
from layered.contracts.reader import Parsed, parse_result
from layered.contracts.readers.result import REFUSAL
from layered.contracts.replies.chatter import IN_A_BLOCK, is_offer
from layered.contracts.replies.coverage import LeftOut, left_out, lines_in
from layered.contracts.replies.documents import Found, Reply
from layered.messages import _

_MOST_REPORTS = 6
_CORRECTS = re.compile(
    r"^\W*(correction\b|更正|纠正)|(status|状态)\W*(should|is really|is actually|应|改为|其实)",
    re.IGNORECASE,
)
_FALLS_SHORT = re.compile(
    r"[❌⚠]|\b(partial(ly)?|not (really |fully |quite )?(done|finished|complete)|still fail\w*)\b"
    r"|^\W*(wait|actually)\b|部分完成|[未没]有?(完成|做完)|仍然?失败|^\W*(等等|等一下|其实)",
    re.IGNORECASE,
)
# In a summary this may be about something else, so it is shown, and the checks decide.
_ADMITS = re.compile(
    r"(\bI (could not|couldn['’]t|was unable to) (get|finish|make|fix)\b|\bstill fail(s|ing)?\b"
    r"|未能(完成|修复|实现)|仍然?(失败|未通过))[^。\n]{0,200}",
    re.IGNORECASE,
)
_DECLINES = re.compile(
    r"\b(sorry|apologi[sz]e)\b"
    r"|\bi (can ?not|can['’]t|do not|don['’]t|couldn['’]t|am unable|['’]m unable)"
    r"|\b(please|could you|can you) (paste|share|provide|send|attach)"
    r"|抱歉|无法|没有?(看|收|找)到|请.{0,20}(贴|提供|发给|发送|上传)",
    re.IGNORECASE,
)


def find_report(text: str, task_id: str) -> Parsed[Result]:
    return read_reply(text, task_id)[0]


def read_reply(text: str, task_id: str) -> tuple[Parsed[Result], list[LeftOut]]:
    """A reply's report, and all else in it. A status that later text contradicts is none."""
    reply = Reply(text)
    parsed, used = _report_in(reply, task_id)
    report = parsed.document
    lines = reply.text.split("\n")
    after = "\n".join(lines[max(used, default=len(lines)) :]).strip("`~-\n ")
    if after and not (is_offer(after) and "\n" not in after and len(after) < 120):
        report.extra.sections.append(ExtraSection(phrase("afterword", report.language), after))
    if report.status == "done" and (line := _contradiction(reply, used)):
        report.status = None
        message = _("the report says done, but this says: {text}", text=shorten(line.text, 200))
        fix = _("keep the one that is true")
        parsed.diagnostics.append(Diagnostic(line.number, "error", message, fix))
    elif report.status == "done" and (admitted := _ADMITS.search(report.summary[:20_000])):
        said = phrase("done_but", report.language, detail=shorten(admitted[0], 300))
        report.problems.append(Problem(said, phrase("high", report.language)))
    return parsed, left_out(text, used)


def _contradiction(reply: Reply, used: set[int]) -> Line | None:
    """A line that takes a `done` back: a correction in the report, or a worse status below it."""
    first, last = min(used, default=0), _end_of_the_form(reply, used)
    for line in reply.page.lines:
        said = mask_spans(line.text[:1000]) if line.kind == "text" and line.number > first else ""
        if _CORRECTS.search(said) or (line.number > last and _FALLS_SHORT.search(said)):
            return line
    return None


def _end_of_the_form(reply: Reply, used: set[int]) -> int:
    """A report's last line, without the paragraphs below its last rule, list or table."""
    end = max(used, default=0)
    sections = [one for one in outline(reply.page, "result").sections if one.key]
    if not sections or end < sections[-1].heading.number:
        return end
    lines = [line for line in sections[-1].lines if line.number in used]
    ends = [line.number for line in lines if line.kind == "rule"]
    if sections[-1].key not in ("summary", "metadata"):
        ends += [line.number for line in lines if IN_A_BLOCK.match(line.text)]
        ends += [line.number for line in lines[:1]]
    return max(ends, default=end)


def _report_in(reply: Reply, task_id: str) -> tuple[Parsed[Result], set[int]]:
    """The report and its lines. One with a title counts before a status line around it."""
    found = reply.documents("result")[-_MOST_REPORTS:]
    titled = [(one, parse_result(one.in_place)) for one in found if not _is_quoted(reply, one)]
    stated = [(one, parsed) for one, parsed in titled if parsed.document.status]
    ours = [(one, parsed) for one, parsed in stated if parsed.document.id in (task_id, None)]
    if not ours:
        whole = parse_result(reply.without_closing)
        # A report for another task, or one with a mistake, is the real cause of having none.
        others = [parsed for _one, parsed in stated or titled]
        chosen = others[-1] if others and whole.document.status is None else whole
        return chosen, lines_in(reply.without_closing)
    (first, earlier), (last, parsed) = ours[0], ours[-1]
    if len({one.document.status for _one, one in ours}) > 1:
        message = _(
            "two reports differ: {later} here and {earlier} on line {line}",
            later=parsed.document.status,
            earlier=earlier.document.status,
            line=first.line,
        )
        parsed.document.status = None
        fix = _("keep the one that is true")
        parsed.diagnostics.append(Diagnostic(last.line, "error", message, fix))
    used = lines_in(last.in_place)
    if not parsed.document.summary:
        above = "\n".join(reply.text.split("\n")[: last.line - 1])
        parsed.document.summary = above.strip("`\n ")
        used |= lines_in(above)
    return parsed, used


def _is_quoted(reply: Reply, found: Found) -> bool:
    """Whether a fenced report is one that the reply says it will not give."""
    above = [line.lstrip() for line in reply.text.split("\n")[: found.line - 1]]
    said = [line for line in above if line.strip(" `~") and not line.startswith(("```", "~~~"))]
    return found.is_fenced and any(map(REFUSAL.search, said[-1:]))


def find_findings(text: str) -> Result:
    """Parse a model's answer in a collab."""
    return parse_result(_answer(text)).document


def _answer(text: str) -> str:
    reply = Reply(text)
    inner = [body for _start, body in fences(reply.page)[-3:] if _has_the_form(body)]
    return inner[-1] if inner and not _has_the_form(reply.text) else reply.without_closing


def _has_the_form(text: str) -> bool:
    sections = outline(scan(text), "result").sections
    return any(section.key in ("summary", "problems") for section in sections)


def has_the_form(text: str) -> bool:
    return _has_the_form(_answer(text))


def is_no_review(text: str) -> bool:
    """Whether an answer is only thoughts, a refusal, or a request for the material."""
    answer = _answer(text).strip()
    declines = len(answer) < 800 and bool(_DECLINES.search(answer))
    return not answer or (declines and not _has_the_form(answer))
