"""The protocol side: diagnostics while typing, quick fixes, completion and formatting."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from layered import __version__
from layered.app.documents import missing_inputs
from layered.app.workspace import Workspace, speak_as, workspace_of_file
from layered.contracts import tidy
from layered.contracts.markdown.outline import scan
from layered.contracts.markdown.text import split_lines
from layered.contracts.models import Diagnostic, Task, TaskOptions
from layered.contracts.reader import named_kind, parse, titled_kind
from layered.errors import LayeredError
from layered.lsp.completion import complete
from layered.messages import _


class _Open:
    """A document in the editor. Markdown that is none of the three is left alone."""

    def __init__(self, server: LanguageServer, params: Any) -> None:
        document = server.workspace.get_text_document(params.text_document.uri)
        self.text = document.source
        self.path = Path(document.path)
        self._codec = document.position_codec
        self.lines = [line.rstrip("\r\n") for line in split_lines(self.text + "\n")]
        self.ws = workspace_of_file(self.path)
        speak_as(self.ws)
        is_ours = named_kind(self.path.name) or titled_kind(scan(self.text[:4096]))[0]
        self.parsed = parse(self.text, name=self.path.name) if is_ours else None

    def span(self, line: int, start: int = 0, end: int | None = None) -> types.Range:
        """Return a range on a line, in the client's units, in which an emoji may be two columns."""
        line = min(line, len(self.lines) - 1)
        text = self.lines[line]
        ends = (self._codec.client_num_units(text[:at]) for at in (start, end))
        return types.Range(*(types.Position(line, column) for column in ends))

    def before(self, position: types.Position) -> str:
        text = self.lines[position.line] if position.line < len(self.lines) else ""
        while self._codec.client_num_units(text) > position.character:
            text = text[: min(len(text) - 1, position.character)]
        return text

    def diagnostics(self) -> list[Diagnostic]:
        if not self.parsed:
            return []
        found = list(self.parsed.diagnostics)
        task = self.parsed.document
        with suppress(LayeredError):
            found += missing_inputs(self.text.encode(errors="replace"), task, self.path)
            if isinstance(task, Task) and self.ws:
                found += self._unknown_names(task.options, self.ws)
        return found

    def _unknown_names(self, options: TaskOptions, ws: Workspace) -> Iterator[Diagnostic]:
        agents = [name for name in (options.agent, *options.agents) if name]
        unknown = {n: _("an agent in layered.toml") for n in agents if n not in ws.settings.agents}
        unknown |= {n: _("a known task") for n in options.after if not ws.refresh().get(n)}
        for name, what in unknown.items():
            line = next((number for number, text in enumerate(self.lines, 1) if name in text), 1)
            yield Diagnostic(line, "warning", _("{name} is not {what}", name=name, what=what))

    def to_lsp(self, found: Diagnostic) -> types.Diagnostic:
        message = found.message
        if found.fix:
            message = _("{message}\nfix: {fix}", message=message, fix=found.fix)
        severity = types.DiagnosticSeverity[found.severity.title()]
        return types.Diagnostic(self.span(found.line - 1), message, severity, source="layered")

    def edit(self, line: int, old: str, new: str) -> types.TextEdit | None:
        if not old:
            last = len(self.lines) - 1
            added = f"\n{new}\n" if self.lines[last] else f"{new}\n"
            return types.TextEdit(self.span(last, len(self.lines[last])), added)
        if (start := self.lines[line - 1].rfind(old)) < 0:
            return None
        return types.TextEdit(self.span(line - 1, start, start + len(old)), new)


def _publish(ls: LanguageServer, params: Any) -> None:
    found = []
    if not isinstance(params, types.DidCloseTextDocumentParams):
        document = _Open(ls, params)
        found = [document.to_lsp(diagnostic) for diagnostic in document.diagnostics()]
    published = types.PublishDiagnosticsParams(params.text_document.uri, found)
    ls.text_document_publish_diagnostics(published)


def _fixes(ls: LanguageServer, params: types.CodeActionParams) -> list[types.CodeAction]:
    document = _Open(ls, params)
    uri = params.text_document.uri
    return [
        types.CodeAction(
            _("Write {new}", new=new.strip()) if new else _("Delete {old}", old=old),
            types.CodeActionKind.QuickFix,
            [document.to_lsp(found)],
            edit=types.WorkspaceEdit({uri: [edit]}),
        )
        for found in document.diagnostics()
        if params.range.start.line <= found.line - 1 <= params.range.end.line
        for old, new in found.edits
        if (edit := document.edit(found.line, old, new))
    ]


def _complete(ls: LanguageServer, params: types.CompletionParams) -> list[types.CompletionItem]:
    document = _Open(ls, params)
    line = params.position.line
    if not document.parsed:
        return []
    before = document.before(params.position)
    parsed, folder = document.parsed.document, document.path.parent
    try:
        typed, choices = complete(document.text, line + 1, before, parsed, document.ws, folder)
    except LayeredError:
        return []
    place = document.span(line, len(before) - len(typed), len(before))
    return [
        types.CompletionItem(new.strip(), detail=note or None, text_edit=types.TextEdit(place, new))
        for new, note in choices.items()
    ]


def _format(ls: LanguageServer, params: types.DocumentFormattingParams) -> list[types.TextEdit]:
    document = _Open(ls, params)
    with suppress(LayeredError):
        if document.parsed and not document.parsed.errors:
            new = tidy.tidied(document.text.encode(), document.parsed).decode()
            whole = types.Range(types.Position(0, 0), document.span(len(document.lines)).end)
            return [types.TextEdit(whole, new)] if new != document.text else []
    return []


def serve() -> None:
    # Whole texts: with edits, pygls would count lines at U+2028 too, and editors do not.
    whole = types.TextDocumentSyncKind.Full
    server = LanguageServer("layered", __version__, text_document_sync_kind=whole)
    server.feature(types.TEXT_DOCUMENT_DID_OPEN)(_publish)
    server.feature(types.TEXT_DOCUMENT_DID_CHANGE)(_publish)
    server.feature(types.TEXT_DOCUMENT_DID_CLOSE)(_publish)
    server.feature(types.TEXT_DOCUMENT_CODE_ACTION)(_fixes)
    server.feature(types.TEXT_DOCUMENT_FORMATTING)(_format)
    triggers = types.CompletionOptions(trigger_characters=["#", " ", "`", "/", "[", "："])
    server.feature(types.TEXT_DOCUMENT_COMPLETION, triggers)(_complete)
    server.start_io()
