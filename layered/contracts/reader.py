"""Markdown in, a document and its diagnostics out. Reading never raises and never guesses."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Generic, TypeVar, cast

import msgspec

from layered.contracts import vocabulary
from layered.contracts.encoding import decode
from layered.contracts.markdown.outline import Page, outline, scan, split_title
from layered.contracts.models import Diagnostic, Document, Kind, Result, State, Task
from layered.contracts.readers.reading import Reading
from layered.contracts.readers.result import read_result, status_field
from layered.contracts.readers.state import read_state
from layered.contracts.readers.task import read_task
from layered.contracts.words import word
from layered.errors import InvalidError
from layered.messages import _

D = TypeVar("D", bound=Document, covariant=True)

_READERS: dict[Kind, Callable[[Reading], Document]] = {
    "task": read_task,
    "result": read_result,
    "state": read_state,
}
_NAMES: dict[str, Kind] = {
    "current-task": "task",
    "task": "task",
    "task-result": "result",
    "result": "result",
    "session-state": "state",
}


@dataclass(frozen=True, slots=True)
class Parsed(Generic[D]):
    document: D
    diagnostics: list[Diagnostic]

    @property
    def errors(self) -> list[Diagnostic]:
        return [found for found in self.diagnostics if found.severity == "error"]

    def valid(self, path: object) -> D:
        """Return the document, or raise its first error with the others listed below it."""
        if not self.errors:
            return self.document
        first, *others = self.errors
        fix = "\n".join([first.fix, *(other.format(path) for other in others)])
        raise InvalidError(first.message, fix=fix, where=f"{path}:{first.line}")

    def to_json(self) -> dict[str, Any]:
        keys = "line", "severity", "message", "fix"
        diagnostics = [{key: getattr(found, key) for key in keys} for found in self.diagnostics]
        return {**msgspec.to_builtins(self.document), "diagnostics": diagnostics}


def parse(data: str | bytes, kind: Kind | None = None, *, name: str = "") -> Parsed[Document]:
    """Read a document. Without `kind`, its file `name` or its headings say which it is."""
    named = named_kind(name)
    try:
        source = decode(data if isinstance(data, bytes) else data.encode("utf-8", "replace"))
    except InvalidError as error:
        return _refused(kind or named, Diagnostic(1, "error", error.problem, error.fix))
    page = scan(source.text)
    if deep := next((found for found in page.diagnostics if found.code == "too_deep"), None):
        return _refused(kind or named, deep)
    titled, line = titled_kind(page)
    kind = kind or named or titled or _hinted_kind(name) or _likely_kind(page)
    reading = Reading(outline(page, kind), kind)
    if source.encoding == "gb18030":
        problem = _("the file is not UTF-8; it was read as GB18030")
        reading.say(Diagnostic(1, "warning", problem, _("if the text is wrong, save it as UTF-8")))
    if titled and titled != kind and {titled, kind} != {"task", "state"}:
        names = {"titled": word(titled), "kind": word(kind)}
        problem = _("this is a {titled} document, where a {kind} is expected", **names)
        reading.error(line, problem, _("put a {kind} here", **names))
    if not source.text.strip():
        reading.error(1, _("the file is empty"), _("write the {kind} in it", kind=word(kind)))
    document = _READERS[kind](reading)
    diagnostics = sorted(dict.fromkeys(reading.diagnostics), key=lambda found: found.line)
    return Parsed(document, diagnostics)


def _refused(kind: Kind | None, why: Diagnostic) -> Parsed[Document]:
    return Parsed({"result": Result, "state": State}.get(kind or "", Task)(), [why])


def named_kind(name: str) -> Kind | None:
    return _NAMES.get(PurePath(name).stem.lower())


def _hinted_kind(name: str) -> Kind | None:
    """Guess the kind from a name such as `results/monday.md` or `task-result-2.md`."""
    path = PurePath(name.lower())
    if path.parent.name in ("result", "results") or "task-result" in path.stem:
        return "result"
    return "state" if path.parent.name == "state" or "session-state" in path.stem else None


def parse_task(data: str | bytes) -> Parsed[Task]:
    return cast(Parsed[Task], parse(data, "task"))


def parse_result(data: str | bytes) -> Parsed[Result]:
    return cast(Parsed[Result], parse(data, "result"))


def parse_state(data: str | bytes) -> Parsed[State]:
    return cast(Parsed[State], parse(data, "state"))


def titled_kind(page: Page) -> tuple[Kind | None, int]:
    for line in [line for line in page.lines if line.kind == "heading"][:2]:
        if line.level == 1 and (kind := split_title(line.name)[0]):
            return cast(Kind, kind), line.number
    return None, 1


def _likely_kind(page: Page) -> Kind:
    """The kind with the most known sections. A bare status line makes a result; prose, a task."""
    names = [line.name for line in page.lines if line.kind == "heading"]
    scores: dict[Kind, int] = {}
    for kind in _READERS:
        sections = {vocabulary.lookup(f"sections.{kind}", name) for name in names} - {None}
        scores[kind] = len(sections)
        if names and split_title(names[0])[0] == kind:
            scores[kind] += 3
    if not any(scores.values()) and any(map(status_field, page.lines)):
        return "result"
    return max(scores, key=lambda kind: scores[kind])
