"""Rewrites a document in the template's form. A deviation is whatever that would change."""

import re
from collections import Counter

import msgspec

from layered.contracts import vocabulary
from layered.contracts.encoding import decode
from layered.contracts.markdown.blocks import Line
from layered.contracts.markdown.inline import is_only_divider
from layered.contracts.markdown.outline import outline, scan
from layered.contracts.markdown.text import code, shorten, split_lines
from layered.contracts.models import Diagnostic, Document, ExtraSection, State, kind_of
from layered.contracts.patch import Patch
from layered.contracts.phrases import phrase
from layered.contracts.reader import Parsed, parse
from layered.contracts.writer import render
from layered.errors import closest
from layered.messages import _

_WORD = re.compile(r"[^\W_]+")
_LIST_NUMBER = re.compile(r"^[\s#>]*[(（]?(?:[\d.]{1,9}|[一二三四五六七八九十]{1,3})[.)、）．]")
_OPTION = re.compile(r"[a-z_]+:\s")
_MOST_NAMED = 20
# Sections that are not rewritten. Their items may have lines below them, a strike or a mark,
# which the models do not hold.
_KEPT_AS_TYPED = ("queue", "blockers")


def tidied(data: bytes, parsed: Parsed[Document]) -> bytes:
    """Rewrite a valid document in the template's form, keeping its encoding and line ends."""
    patch = Patch(data, kind_of(parsed.document))
    if isinstance(parsed.document, State):
        text = _tidied_state(patch)
    else:
        text = _render_without_loss(patch, parsed.document)
    return patch.encode(patch.ended(text.split("\n")[:-1]))


def _render_without_loss(
    patch: Patch, document: Document, skipped: frozenset[int] = frozenset()
) -> str:
    """Render `document`, with a last section for the lines whose words would be lost.

    The models have no place for some text, such as a remark after a status.
    """
    text = render(document)
    folded = vocabulary.fold(text)
    words = set(map(vocabulary.fold, _WORD.findall(text)))
    known = words | vocabulary.all_words() | {"x"}
    front = patch.reading.outline.page.front
    texts = [line.rstrip("\r\n") for line in patch.lines[front.start : front.end]]
    texts += [line.text for line in patch.reading.outline.page.lines if line.number not in skipped]
    lost: list[str] = []
    for line in texts:
        body = _LIST_NUMBER.sub("", line)
        name, __, rest = body.replace("：", ":").partition(":")
        parts = [part for part in (name, rest) if vocabulary.fold(part) not in known]
        missing = {vocabulary.fold(word) for part in parts for word in _WORD.findall(part)} - known
        if missing and (len(lost) > 200 or any(word not in folded for word in missing)):
            lost.append(line)
    if not lost:
        return text
    heading = phrase("as_first_written", document.language)
    section = ExtraSection(heading, "\n".join(lost))
    extra = msgspec.structs.replace(document.extra, sections=[*document.extra.sections, section])
    return render(msgspec.structs.replace(document, extra=extra))


def _tidied_state(patch: Patch) -> str:
    found = patch.reading.outline
    typed = {key: found.lines_of(key) for key in _KEPT_AS_TYPED}
    skipped = frozenset(line.number for lines in typed.values() for line in lines)
    rest = "".join(line for number, line in enumerate(patch.lines, 1) if number not in skipped)
    lines = _render_without_loss(patch, parse(rest, "state").document, skipped).split("\n")
    for section in reversed(outline(scan("\n".join(lines)), "state").sections):
        own = typed.get(section.key or "", [])
        if filled := [line.number for line in own if line.kind not in ("blank", "rule")]:
            kept = [line.text for line in own if filled[0] <= line.number <= filled[-1]]
            lines[section.heading.number : section.heading.number] = kept
    return "\n".join(lines)


def _significant_lines(text: str) -> list[Line]:
    """Return the lines to compare. Spacing, rules and the width of a table's divider may vary."""
    lines = [Line(number, line.strip()) for number, line in enumerate(split_lines(text), 1)]
    return [line for line in lines if line.text and not is_only_divider(line.text)]


def deviations(data: bytes, parsed: Parsed[Document]) -> list[Diagnostic]:
    fix = _("run `layered fmt`")
    text = decode(data).text
    front = scan(text).front
    written = [
        line for line in _significant_lines(text) if not front.start < line.number <= front.end
    ]
    wanted = [line.text for line in _significant_lines(decode(tidied(data, parsed)).text)]
    while wanted and _OPTION.match(wanted[0]):  # Options may stand in any order and style.
        del wanted[0]
    absent = Counter(wanted) - Counter(line.text for line in written)
    surplus = Counter(line.text for line in written) - Counter(wanted)
    found = []
    for line in [line for line in written if surplus[line.text]][:_MOST_NAMED]:
        meant = closest(line.text[:200], [text for text in list(absent)[:50] if len(text) < 400])
        absent.pop(meant or "", None)
        message = _("{text} is not in the template's form", text=code(shorten(line.text, 60)))
        edits = ((line.text, meant),) if meant else ()
        advice = _("write {meant}, or {fix}", meant=code(meant), fix=fix) if meant else fix
        found.append(Diagnostic(line.number, "style", message, advice, edits))
    for missing in [text for text in absent if text.startswith("#") or not found][:_MOST_NAMED]:
        message = _("the template has {missing}", missing=code(shorten(missing, 60)))
        found.append(Diagnostic(1, "style", message, fix))
    moved = (line for line, text in zip(written, wanted, strict=False) if line.text != text)
    if not found and (first := next(moved, None)):
        found.append(Diagnostic(first.number, "style", _("the template has another order"), fix))
    return found
