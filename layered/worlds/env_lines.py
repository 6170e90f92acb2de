"""Puts a world's values into an env file, and takes them out of what git stores of that file."""

import io
import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from layered.system.state_home import private_folder

RECORD = "env-lines.json"  # In a tree's private folder, so that it outlives a crash.
_BOM = "\ufeff"
Swaps = dict[str, list[tuple[str, str]]]  # For each file, a world's text and what it stands for.


def rewritten(text: str, values: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each line with the new value for its key, if there is one, and as it was. No key is added."""
    from dotenv.parser import parse_stream

    if text.startswith(_BOM):
        yield _BOM, _BOM
    for binding in parse_stream(io.StringIO(text.removeprefix(_BOM), newline="")):
        new = old = binding.original.string
        if (value := values.get(binding.key or "")) is not None:
            quoted = f"'{value}'" if re.search(r"[\s#$&]", value) else value
            new = f"{old.partition('=')[0]}={quoted}{old[len(old.rstrip()) :]}"
        yield new, old


def swaps_in(top: Path) -> Swaps:
    return dict(json.loads(private_folder(top).data(RECORD) or b"{}"))


def note(top: Path, name: str, swaps: list[tuple[str, str]]) -> None:
    """The newest come first, since one world's line may have replaced another's."""
    known = swaps_in(top)
    known[name] = swaps + known.get(name, [])
    private_folder(top).write(RECORD, json.dumps(known).encode(), durable=True)


def restored(data: bytes, swaps: list[tuple[str, str]]) -> bytes:
    """A file without any world's values. Whatever else was edited in it stays."""
    for ours, theirs in swaps:
        data = data.replace(os.fsencode(ours), os.fsencode(theirs), 1)
    return data
