"""The remark on a new dependency. Each kind of manifest has one reader."""

import json
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from layered.checkout.tracking.ignore_rules import matcher
from layered.checks.remarks.change import Edits, Found

_LISTS_DEPENDENCIES = re.compile(r"(?i)dependenc(ies|y-groups)$")
_NAME = re.compile(r"\s*([A-Za-z][\w.-]*)")


def _in_tables(value: object, key: str = "") -> Iterator[str]:
    """The names under any key that lists dependencies: in a table, a list or groups of lists."""
    if not isinstance(value, dict | list):
        return
    if not _LISTS_DEPENDENCIES.search(key):
        for name, inner in value.items() if isinstance(value, dict) else ():
            yield from _in_tables(inner, name)
    elif isinstance(value, list):
        yield from (found[1] for item in value if (found := _NAME.match(str(item))))
    else:
        for name, inner in value.items():
            yield from _in_tables(inner, key) if isinstance(inner, list) else [name]


_READERS: dict[str, Callable[[str], Iterable[str]]] = {
    "pyproject.toml": lambda text: _in_tables(tomllib.loads(text)),
    "Cargo.toml": lambda text: _in_tables(tomllib.loads(text)),
    "package.json": lambda text: _in_tables(json.loads(text or "{}")),
    "requirements*.txt": lambda text: re.findall(r"(?m)^[A-Za-z][\w.-]*(?![\w.-]*[:+])", text),
    "go.mod": lambda text: re.findall(r"(?m)^(?:require)?\s+(\S+) v\S+$", text),
}


def added(change: Edits) -> Iterator[Found]:
    known: set[str] = set()
    new = []
    for edit in (edit for edit in change.edits if not edit.is_test):
        for read in (read for pattern, read in _READERS.items() if matcher(pattern)(edit.path)):
            with suppress(ValueError):  # A manifest that cannot be read fails a check.
                known.update(name.lower() for name in read(edit.old_text))
                new += [(edit, name) for name in dict.fromkeys(read(edit.text))]
    for edit, name in new:
        if name.lower() not in known:
            line = next((number for number, text in edit.written.items() if name in text), 0)
            yield Found("dependency", "dependency", edit.path, line, name)
