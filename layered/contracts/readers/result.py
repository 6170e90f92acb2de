"""Reads task-result.md, and an agent's reply in that format."""

import math
import re
import unicodedata
from contextlib import suppress
from typing import Any, cast, get_type_hints

import msgspec

from layered.contracts import vocabulary
from layered.contracts.markdown.blocks import Line
from layered.contracts.markdown.inline import Field, read_field, value
from layered.contracts.markdown.outline import split_title
from layered.contracts.markdown.text import spans
from layered.contracts.models import (
    Diagnostic,
    Language,
    Output,
    Problem,
    Proof,
    Result,
    ResultOptions,
    Status,
    Verification,
)
from layered.contracts.readers.problems import listed_problems
from layered.contracts.readers.reading import Reading
from layered.messages import N_, _

_ASIDE = re.compile(r"\(|\s[-—–]\s|—|[,;.。!:]")
_DOUBT = re.compile(
    r"\b(?:not|no|never|except|but|if|unless|pending|almost|mostly|partial|partially|partly)\b"
    r"|n't|\?|[未没不但]|部分",
    re.IGNORECASE,
)
# layered runs the checks itself, so a `done` is none the less done for these words.
_NOT_RUN = re.compile(
    r"(but )?(I |we )?(\w+ )?(not|cannot|\w+n['’]t) (yet |been |able to )*"
    r"((run|executed?) (\w+ ){0,3}?(tests?|checks?|suite|it)|tested)\b"
    r"|(but )?(the )?(tests?|checks?) (\w+ )?(not|\w+n['’]t) (yet |been |be )*(run|executed)\b"
    r"|(但是?|不过)?我?[还尚]?(未能?|没有?|无法|不能)((运行|执行|跑)过?(单元)?)?测试(?!通过)"
    r"|(但是?|不过)?测试[还尚]?(未|没有?)(运行|执行|跑)",
    re.IGNORECASE,
)
REFUSAL = re.compile(
    r"\b(?:not|never|cannot|refuse|would)\b|n['’]t\b|不会|不能|拒绝|不写|无法", re.I
)
_CHOOSE = N_("write exactly one of `Status: done`, `Status: partial` and `Status: failed`")


def read_result(reading: Reading) -> Result:
    status = _status(reading)
    summary = reading.take_text(reading.lines_of("summary"))
    if not any(section.key == "summary" for section in reading.outline.sections):
        summary = reading.take_text(reading.outline.head)
    tabled = [Problem(**row) for row in reading.rows("problems")]
    return Result(
        language=reading.language,
        title=reading.title(),
        id=reading.task_id(),
        status=status,
        time=reading.text_field("time"),
        summary=summary,
        outputs=_outputs(reading),
        problems=[*tabled, *listed_problems(reading)],
        suggestions=reading.strings("suggestions"),
        verification=_verification(reading),
        options=_options(reading),
        extra=reading.extra(),
    )


def status_field(line: Line) -> Field | None:
    """Read a status field on a line of its own. Such a line counts anywhere in the document."""
    if line.kind == "heading":
        line = Line(line.number, line.name)
    field = read_field(line) if line.kind == "text" and not line.text.startswith("    ") else None
    if field and not field.listed and not field.quoted and _names_status(field.name):
        return field
    return None


def _names_status(name: str) -> bool:
    return vocabulary.lookup("fields.result", name) == "status"


def _status_fields(reading: Reading) -> list[Field]:
    """Find every statement of the status, except those that a reply only quotes or refuses."""
    outline = reading.outline
    titled = outline.title_line and split_title(outline.title_line.name)[0] == "result"
    is_document = bool(titled or "id" in reading.fields)
    fields = {field.line: field for field in reading.fields.get("status", [])}
    for line in outline.page.lines:
        if field := status_field(line):
            fields.setdefault(line.number, field)
    for section in outline.sections:
        first = next((line for line in section.lines if line.kind == "text"), None)
        if first and not section.key and _names_status(section.heading.name):
            fields.setdefault(first.number, Field(first.number, section.name, first.text))
    previous = ""
    for line in outline.page.lines:
        refused = previous.endswith((":", "：")) and REFUSAL.search(previous)
        if (field := fields.get(line.number)) and not is_document and (field.quoted or refused):
            del fields[line.number]
            reading.taken.discard(line.number)
        previous = line.text.strip() or previous
    return sorted(fields.values(), key=lambda field: field.line)


def status_words(language: Language) -> list[str]:
    marks = vocabulary.MARKS.items()
    return [f"{mark} {vocabulary.label('values.status', key, language)}" for key, mark in marks]


def _status(reading: Reading) -> Status | None:
    fields = _status_fields(reading)
    words = status_words(reading.language)
    if not fields:
        name = vocabulary.label("fields.result", "status", reading.language)
        edits = tuple(("", f"\n**{name}**: {word}") for word in words)
        problem = _("the result has no status")
        reading.say(Diagnostic(reading.first_line, "error", problem, _(_CHOOSE), edits))
        return None
    line_by_status: dict[Status | None, int] = {}
    for field in fields:
        status, problem = read_status(value(field.raw))
        if status is None:
            has_status = bool(line_by_status) and None not in line_by_status
            if has_status and not statuses_in(field.raw) and not _DOUBT.search(field.raw):
                continue  # After the status, `Status: 404` is about something else.
            reading.refuse(field, problem, _(_CHOOSE), words)
            reading.taken.discard(field.line)
        line_by_status.setdefault(status, field.line)
    if None in line_by_status:
        return None
    if len(line_by_status) > 1:
        (first, first_line), (second, second_line) = list(line_by_status.items())[:2]
        message = _(
            "two different statuses: {second} here and {first} on line {first_line}",
            second=second,
            first=first,
            first_line=first_line,
        )
        reading.error(second_line, message, _("keep the one that is true"))
        reading.taken.difference_update(line_by_status.values())
        return None
    return next(iter(line_by_status))


def statuses_in(text: str) -> set[Status]:
    named = {status for status, mark in vocabulary.MARKS.items() if mark[0] in text}
    for part in re.split(r"[|/]|\bor\b|或", _ASIDE.split(text)[0]):
        if key := vocabulary.exact("values.status", part):
            named.add(cast(Status, key))
    return named


def read_status(text: str) -> tuple[Status | None, str]:
    """Return the status that `text` states, or None and the reason why it states none."""
    text = unicodedata.normalize("NFKC", text).strip()
    named = statuses_in(text)
    lead = statuses_in(_ASIDE.split(text)[0])
    if len(lead) == 1 and "done" not in lead:  # An aside may then say how each part went.
        named = lead
    if len(named) > 1 and ("|" in text or "/" in text):
        return None, _("the status is not chosen yet")
    if len(named) > 1:
        return None, _("{text!r} is two statuses", text=text)
    word = _ASIDE.split(text)[0]
    known = not vocabulary.fold(word) or vocabulary.exact("values.status", word)
    said = _NOT_RUN.sub("", text[:2000]) + text[2000:]
    doubted = named == {"done"} and (_DOUBT.search(said) or "~~" in text or "[ ]" in text)
    if named and known and not doubted:
        return named.pop(), ""
    return None, _("{text!r} does not say whether the task is done, partial or failed", text=text)


def _outputs(reading: Reading) -> list[Output]:
    found = [Output(**row) for row in reading.rows("outputs")]
    for item in reading.items(reading.lines_of("outputs")):
        if item.listed:
            text = reading.take(item)
            quoted = spans(text)
            leading_code = quoted[0].code if quoted and quoted[0].start == 0 else ""
            found.append(Output(text, leading_code))
    return found


def _verification(reading: Reading) -> list[Verification]:
    found = []
    rows = list(reading.rows("verification", as_typed="verdict"))
    for row in rows:
        if proof := vocabulary.exact("values.proof", row.get("verdict", "")):
            criterion, evidence = row.get("criterion", ""), row.get("evidence", "")
            found.append(Verification(criterion, cast(Proof, proof), evidence))
    if len(found) < len(rows):  # Somebody's own table under this name: keep it as text.
        reading.taken.difference_update(line.number for line in reading.lines_of("verification"))
        return []
    return found


def _options(reading: Reading) -> ResultOptions:
    """A few options may stand as metadata lines. A report's line named like another is text."""
    found: dict[str, Any] = {"cost_usd": _cost(reading)}
    found |= {key: reading.number(key) for key in ("dispatch", "attempt", "duration_ms")}
    found |= {key: reading.text_field(key) for key in ("reason", "branch", "proof_reason")}
    for key, kind in get_type_hints(ResultOptions).items():
        for field in [] if key in found else reading.fields.get(key, []):
            with suppress(msgspec.ValidationError):
                if field.data is not None:
                    found[key] = msgspec.convert(field.data, kind, strict=False)
                    continue
            reading.keep_as_extra(field)
    return ResultOptions(**found)


def _cost(reading: Reading) -> float | None:
    if not (field := reading.field("cost_usd")):
        return None
    with suppress(ValueError):
        if math.isfinite(cost := float(field.raw.lstrip("$"))):
            return cost
    problem = _("cost_usd is {raw!r}", raw=field.raw)
    reading.say(Diagnostic(field.line, "warning", problem, _("write a number")))
    return None
