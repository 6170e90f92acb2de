"""Which checks a merged tree must pass."""

from collections.abc import Callable
from dataclasses import replace

from layered.checks.commands import Check, checks_for
from layered.environment import Environment
from layered.state.entries import Entry
from layered.state.ledger import Ledger
from layered.store import records, requests
from layered.store.workspace import Workspace


def landed_since(ledger: Ledger, seq: int) -> list[Entry]:
    ended = ledger.last_ended()
    if ended and ended[0].settled_seq > seq:
        ended = list(ledger.ended.values())
    return [entry for entry in ended if entry.landed and entry.settled_seq > seq]


def due_checks(
    ws: Workspace, batch: list[Entry], tree_id: str, environment_for: Callable[[Entry], Environment]
) -> list[list[Check]]:
    """The checks of the batch, and of what landed since it began: it may break one of those.

    A task's checks are left out only if all of them have passed on this very tree.
    """
    with ws.commit(exclusive=False) as ledger:
        beside = landed_since(ledger, min(entry.base_seq for entry in batch))
        answers = requests.answers(ws, ws.entry(batch[0].id))
    sequences = []
    passed: set[tuple[str, str]] = set()
    for entry in [*batch, *(one for one in beside if one.grounds.assurance != "accepted")]:
        own = records.read(ws, entry.id).commands
        checks = checks_for(environment_for(entry), own, ws.settings.checks.always, answers)
        if entry not in batch or (entry.verdict and entry.verdict.owed):
            checks = [replace(check, must_pass=False) for check in checks]
        if entry in batch and entry.verdict and entry.verdict.checked_tree == tree_id:
            passed.update(check.key for check in checks)
        sequences.append(checks)
    return [one for one in sequences if any(check.key not in passed for check in one)]
