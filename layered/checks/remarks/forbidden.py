"""What must not land: conflict markers, and secrets."""

import re
from collections.abc import Iterator, Sequence

from layered.checks.edits import Edit
from layered.system.output import Cleaner

_MARKER = re.compile(r"(<{7}|>{7}) \S")


def places(edits: Sequence[Edit], clean: Cleaner) -> Iterator[tuple[str, int, str]]:
    """The file, the line and the phrase of each secret, and of each file's first marker."""
    for edit in edits:
        if numbers := [number for number, line in edit.written.items() if _MARKER.match(line)]:
            yield edit.path, numbers[0], "conflict_marker"
        for secret in clean.secrets_in(edit.text):
            yield edit.path, edit.text.partition(secret)[0].count("\n") + 1, "remark.secret"
