"""What must not land: conflict markers, and secrets."""

import re
from collections.abc import Callable, Iterator, Sequence

from layered.checks.edits import Edit
from layered.system.output import Cleaner

_MARKER = re.compile(r"(<{7}|>{7}) \S")
# Words with at most a short number after them, such as `postgres` or `dev-password1`.
_ORDINARY = re.compile(r"(?=.{,24}$)[A-Za-z][a-z]*([-_ .][a-z]+)*\d{,3}")
_FEWEST_SYMBOLS = 6  # In a real secret. A placeholder repeats a few.


def conflict_markers(edits: Sequence[Edit]) -> Iterator[tuple[str, int]]:
    """The first marker that the change wrote in each file."""
    for edit in edits:
        if numbers := [number for number, line in edit.written.items() if _MARKER.match(line)]:
            yield edit.path, numbers[0]


def _telling_part(secret: str) -> str:
    """What to look for of a secret: of a private key, its longest line. Empty if it is none."""
    if secret.startswith("-----"):
        return max(re.findall(r"[A-Za-z0-9+/=]{40,}", secret), key=len, default="")
    is_a_placeholder = "example" in secret.lower() or len(set(secret)) < _FEWEST_SYMBOLS
    return "" if is_a_placeholder or _ORDINARY.fullmatch(secret) else secret


def secrets(
    edits: Sequence[Edit], cleaner: Cleaner, was_there: Callable[[str], bool]
) -> Iterator[tuple[Edit, int]]:
    """Each line that the change wrote with a secret which the project did not hold before."""
    for edit in edits:
        text = "\n".join(edit.written.values()).replace("\\n", "\n")
        for part in dict.fromkeys(filter(None, map(_telling_part, cleaner.secrets_in(text)))):
            if not was_there(part):
                yield edit, next(n for n, line in edit.written.items() if part in line)
