"""Finds the tests that a change renamed, by their text."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from layered.checks.edits import Edit
from layered.checks.runners.files import without_values
from layered.checks.syntax import Function

_LEAST_ALIKE = 0.6
_MOST_PAIRS = 2500


def _words(function: Function) -> list[bytes]:
    return re.findall(rb"\w+", b" ".join(node.text or b"" for node in function.statements))[:500]


def renamed_tests(edits: Sequence[Edit]) -> dict[str, str]:
    """For each test that is gone, the new test that has much the same body, if there is one."""
    files = [edit for edit in edits if edit.is_test or edit.path.endswith(".rs")]
    old = {without_values(f.name): f for edit in files for f in edit.old_functions}
    new = {without_values(f.name): f for edit in files for f in edit.functions}
    gone = {name: _words(function) for name, function in old.items() if name not in new}
    added = {name: _words(function) for name, function in new.items() if name not in old}
    if len(gone) * len(added) > _MOST_PAIRS:
        return {}
    pairs = [
        (SequenceMatcher(None, gone[one], added[other], autojunk=False).ratio(), one, other)
        for one in gone
        for other in added
    ]
    found: dict[str, str] = {}
    for likeness, one, other in sorted(pairs, reverse=True):
        if likeness >= _LEAST_ALIKE and one not in found and other not in found.values():
            found[one] = other
    return found
