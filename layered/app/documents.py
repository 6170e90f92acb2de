"""Reads and rewrites a document that may lie outside any workspace."""

from contextlib import suppress
from pathlib import Path

from layered.contracts.encoding import decode
from layered.contracts.models import Diagnostic, Document, Kind, Task
from layered.contracts.reader import Parsed, named_kind, parse
from layered.contracts.replies.documents import saved_document
from layered.errors import LayeredError
from layered.messages import _
from layered.system.disk import Disk, rewrite

__all__ = ["rewrite"]  # `layered fmt` writes with it.


def require_plain_file(path: Path) -> None:
    """Refuse a link or a pipe, which a rewrite would replace."""
    Disk(path.parent).read(path.name)


def append_line(path: Path, line: bytes) -> None:
    Disk(path.parent).append(path.name, line + b"\n")


def read(data: bytes, kind: Kind | None, name: str) -> tuple[bytes, Parsed[Document]]:
    """Parse a file as layered would take it: without a chat's words around its document."""
    kind = kind or named_kind(name)
    kinds: list[Kind] = [kind] if kind else ["task", "result"]
    for one in kinds:
        if (inner := saved_document(data, one)[0]) is not data:
            return inner, parse(inner, kind, name=name)
    return data, parse(data, kind, name=name)


def missing_inputs(data: bytes, document: Document, path: Path) -> list[Diagnostic]:
    """A warning for each input file of a task that its project lacks."""
    if not isinstance(document, Task) or not document.inputs:
        return []
    from layered.app.workspace import workspace_of_file
    from layered.checks.agent_report import is_present

    folders = [path.parent, Path.cwd()]
    with suppress(LayeredError):
        if ws := workspace_of_file(path.absolute()):
            folders = [ws.project, ws.root]
    lines = decode(data).text.split("\n")
    return [
        Diagnostic(
            next((number for number, text in enumerate(lines, 1) if entry.path in text), 1),
            "warning",
            _("the input file {path} is missing", path=entry.path),
            _("correct the path, which starts at the project's top"),
        )
        for entry in document.inputs[:100]
        if not is_present(entry.path, folders)
    ]
