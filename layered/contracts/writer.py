"""Writes a document as Markdown. What is written is read again, and must give the same values."""

from typing import Any

import msgspec

from layered.contracts.models import Document, kind_of
from layered.contracts.reader import parse
from layered.contracts.templates import Templates, shipped
from layered.errors import InvalidError
from layered.messages import _


def render(document: Document, templates: Templates | None = None) -> str:
    """The Markdown of a task, a result or a state, in the document's language."""
    templates = templates or shipped()
    kind = kind_of(document)
    name = f"{kind}.{document.language}"
    text = templates.render(name, **{kind: document})
    read_back = parse(text, kind)
    overridden = f"{name}.md.j2" in templates.overrides
    lost = [
        key
        for key in document.__struct_fields__
        if getattr(read_back.document, key) != getattr(document, key)
        and not (overridden and key == "extra" and _keeps_extras(read_back.document, document))
    ]
    if not lost:
        return text
    names = ", ".join(lost)
    if overridden:
        problem = _(
            "what the template writes does not read back with the same {names}", names=names
        )
        fix = _("mend it, or delete it to use the shipped one")
        raise InvalidError(problem, fix=fix, where=f"templates/{name}.md.j2:1")
    read_back.valid(f"<{kind}>")  # A bad option or a size limit explains itself.
    problem = _("the {names} of this {kind} cannot be written as Markdown", names=names, kind=kind)
    raise InvalidError(problem)


def _keeps_extras(written: Document, document: Document) -> bool:
    """Whether `written` has every extra field and section of `document`.

    It may have more: a template may add fields and sections of its own.
    """
    return document.extra.fields.items() <= written.extra.fields.items() and all(
        section in written.extra.sections for section in document.extra.sections
    )


def from_json(data: bytes, kind: str | None = None) -> Document:
    """Build a document from the JSON that `layered parse` printed."""
    try:
        values = msgspec.json.decode(data, type=dict[str, Any])
        values = {key: value for key, value in values.items() if value is not None}
        values.pop("diagnostics", None)
        if kind:
            values["kind"] = kind
        document: Document = msgspec.convert(values, Document)
    except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError) as error:
        fix = _("give JSON with the keys that `layered parse` prints")
        raise InvalidError(_("this is not a document: {error}", error=error), fix=fix) from error
    return document
