"""What a check saves in `$LAYERED_EVIDENCE`, such as a picture of a page, is kept with its task."""

import base64
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from layered.contracts.wire import Artifact
from layered.environment import Environment

_MOST_BYTES = 5_000_000  # Of one command,
_MOST_FILES = 10  # and the same.


@contextmanager
def collecting(environment: Environment, side: str) -> Iterator[Environment]:
    """`side` is `before` or `after`. With neither, what is saved is dropped."""
    with TemporaryDirectory(prefix="layered-") as name:
        folder, room = Path(name), _MOST_BYTES
        yield replace(
            environment,
            variables={**environment.variables, "LAYERED_EVIDENCE": name},
            bounds=lambda: environment.bounds().writing(folder),
        )
        files = [path for path in folder.rglob("*") if path.is_file() and not path.is_symlink()]
        for path in sorted(files)[: _MOST_FILES if side and environment.task_id else 0]:
            if path.stat().st_size <= room:
                room -= len(data := environment.clean.file(path.read_bytes()))
                plain = re.sub(r"[^\w.-]+|^\.", "-", str(path.relative_to(folder)))[-80:]
                kept = f"attempts/{environment.attempt}/evidence/{side}-{plain}"
                environment.port.emit(Artifact(kept, base64.b64encode(data).decode(), True))
