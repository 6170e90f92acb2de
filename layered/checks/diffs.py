"""A change as a model is shown it: the source first, and generated files only by name."""

import re
from pathlib import Path

from layered.checkout.tracking.ignore_rules import matcher
from layered.checks.runners.table import is_source_file, is_test_file
from layered.contracts.markdown.text import clip
from layered.git import objects

_GENERATED = """
    *.lock *.lockb *-lock.json *-lock.yaml npm-shrinkwrap.json go.sum *.min.js *.min.css *.map
    *_pb2.py *_pb2.pyi *.pb.go *.generated.* *_generated.* *.snap *.svg dist/ vendor/ node_modules/
"""
_SAYS_GENERATED = re.compile(r"@generated|Code generated .* DO NOT EDIT")
_LONGEST = 56_000
_FEWEST_OF_A_FILE = 2000


def is_generated(name: str, start: str = "") -> bool:
    """`start` is the beginning of the file's text, where a generator may have signed it."""
    return matcher(*_GENERATED.split())(name) or bool(_SAYS_GENERATED.search(start[:600]))


def readable(patch: str) -> str:
    """Reorder and shorten a patch. A long file gives up its room before a short one does."""
    files: dict[str, str] = {}
    for part in re.split(r"(?m)^(?=diff --git )", patch):
        if header := re.match(r'diff --git .* "?b/(.*?)"?\n', part):
            files[header[1]] = files.get(header[1], "") + part
    generated = [name for name, part in files.items() if is_generated(name, part)]
    kept = {name: part for name, part in files.items() if name not in generated}
    most = _LONGEST
    while most > _FEWEST_OF_A_FILE and sum(min(len(p), most) for p in kept.values()) > _LONGEST:
        most = most * 3 // 4
    parts, unshown = [], []
    room = _LONGEST
    for name in sorted(kept, key=lambda name: (not is_source_file(name), is_test_file(name))):
        part = clip(kept[name], most)
        if len(part) <= room:
            parts.append(part)
            room -= len(part)
        else:
            unshown.append(name)
    for label, names in ("Generated, so not shown", generated), ("No room to show", unshown):
        parts += [f"# {label}: {clip(', '.join(names), 1500)}\n"] if names else []
    return "".join(parts)


def diff_of(top: Path, pairs: list[tuple[str, str]]) -> str:
    """The changes between each pair of trees."""
    patches = (objects.patch(top, old, new, stat=False) for old, new in pairs)
    return readable(b"".join(patches).decode(errors="replace"))
