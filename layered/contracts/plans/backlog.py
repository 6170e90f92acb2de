"""A task file of Backlog.md."""

import re

from layered.contracts.markdown.outline import Page
from layered.contracts.models import Criterion, Diagnostic
from layered.contracts.plans.pieces import Found, Piece
from layered.messages import _

FORMAT = "Backlog.md"
_KEYS = {"status", "assignee", "labels", "dependencies", "created_date"}
_NOISE = (*_KEYS - {"labels"}, "updated_date", "ordinal")
DONE_MARK = (r"(?m)^(status:[ \t]*)[^\r\n]*", r"\1Done")


def is_backlog(page: Page) -> bool:
    keys = page.front.values.keys()
    return {"id", "title"} <= keys and bool(_KEYS & keys)


def read(piece: Piece) -> Found:
    task = piece.task
    if task.extra.fields.get("status", "").casefold() == "done":
        return Found(FORMAT, [], finished=1)
    fields = task.extra.fields.items()
    task.extra.fields = {name: text for name, text in fields if name not in _NOISE and text != "[]"}
    task.criteria = [Criterion(re.sub(r"^#\d+ ", "", c.text), c.checked) for c in task.criteria]
    piece.data = None
    piece.key = task.id or ""
    return Found(FORMAT, [piece])


def resolve_dependencies(piece: Piece, known: list[str]) -> None:
    """Match a Backlog.md task's dependencies to the `known` IDs, and drop the rest with a warning.

    Backlog.md writes `task-24` for BACK-24, and keeps dependencies that are long done.
    """
    task = piece.task
    prefix = (task.id or "").rpartition("-")[0]
    names = {name.casefold(): name for name in known}
    after, unknown = [], []
    for name in task.options.after:
        with_own_prefix = f"{prefix}-{name.rpartition('-')[2]}"
        if found := names.get(name.casefold()) or names.get(with_own_prefix.casefold()):
            after.append(found)
        else:
            unknown.append(name)
    if unknown:
        task.extra.fields["Dependencies not imported"] = listed = ", ".join(unknown)
        message = _(
            "{id} will not wait for {names}: no such task is here", id=task.id, names=listed
        )
        piece.diagnostics.append(Diagnostic(1, "warning", message, _("import those files with it")))
    task.options.after = list(dict.fromkeys(after))
