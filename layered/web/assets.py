"""The page's own files, and its words."""

import json
import re
from functools import cache
from pathlib import Path

from layered.messages import translated

FOLDER = Path(__file__).with_name("page")
_MARKED = re.compile(r'\bt\(\s*("(?:[^"\\]|\\.)*")')


def marked_texts() -> set[str]:
    """What the page passes to its `t`. These have entries in the one catalogue."""
    sources = (path.read_text("utf-8") for path in FOLDER.glob("*.js"))
    return {json.loads(found) for source in sources for found in _MARKED.findall(source)}


@cache
def chinese() -> dict[str, str]:
    return {text: translated(text, "zh") for text in marked_texts()}
