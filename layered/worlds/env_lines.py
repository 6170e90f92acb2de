"""Puts a world's values into an env file, and takes them out of what git stores of that file."""

import io
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

from dotenv.parser import parse_stream

from layered.system.state_home import private_folder

RECORD = "env-lines.json"  # In a tree's private folder, so that it outlives a crash.
Swaps = list[tuple[str, str]]  # A world's text, and the text that it stands for.


def rewritten(data: bytes, values: Mapping[str, str]) -> Swaps:
    """Each line with the new value for its key, if there is one, and as it was. No key is added."""
    text = os.fsdecode(data)
    lines = [("\ufeff", "\ufeff")] if text.startswith("\ufeff") else []
    for binding in parse_stream(io.StringIO(text.removeprefix("\ufeff"), newline="")):
        new = old = binding.original.string
        if value := values.get(binding.key or ""):
            quoted = f"'{value}'" if re.search(r"[\s#$&]", value) else value
            new = f"{old.partition('=')[0]}={quoted}{old[len(old.rstrip()) :]}"
        lines.append((new, old))
    return lines


def swaps_in(top: Path) -> dict[str, Swaps]:
    return dict(json.loads(private_folder(top).data(RECORD) or b"{}"))


def note(top: Path, name: str, swaps: Swaps) -> None:
    """Record a file's swaps, the newest first: one world's line may have replaced another's."""
    known = swaps_in(top)
    known[name] = [(new, old) for new, old in swaps if new != old] + known.get(name, [])
    private_folder(top).write(RECORD, json.dumps(known).encode(), durable=True)


def restored(data: bytes, swaps: Swaps) -> bytes:
    """A file without any world's values. Whatever else was edited in it stays."""
    for new, old in swaps:
        data = data.replace(os.fsencode(new.strip()), os.fsencode(old.strip()), 1)
    return data
