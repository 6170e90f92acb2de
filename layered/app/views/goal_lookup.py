"""Finds the tasks of one goal."""

from layered.contracts.markdown.text import shorten
from layered.errors import LayeredError
from layered.messages import _
from layered.state.entries import Aim, Entry
from layered.store.workspace import Workspace

LATEST = "last"


def find_aim(ws: Workspace, named: str) -> Aim:
    """The latest goal, the one with this number, or the latest whose text has these words."""
    ledger = ws.refresh()
    found = [aim for aim in ledger.aims if named == LATEST or named.lower() in aim.text.lower()]
    if named.isdecimal() and 0 < int(named[:9]) <= len(ledger.aims):
        found = [ledger.aims[int(named) - 1]]
    if not found:
        known = [f"{n}: {shorten(aim.text, 40)}" for n, aim in enumerate(ledger.aims, 1)][-8:]
        fix = _("name one of {names}", names="; ".join(known)) if known else ""
        raise LayeredError(_("there is no such goal"), fix=fix)
    return found[-1]


def tasks_of_goal(ws: Workspace, named: str) -> list[Entry]:
    aim, ledger = find_aim(ws, named), ws.ledger
    return list(filter(aim.covers, [*ledger.ended.values(), *ledger.open.values()]))
