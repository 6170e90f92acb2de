"""The text of input files, for a reader that cannot open them."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from layered.contracts.encoding import decode
from layered.contracts.markdown.text import clip
from layered.errors import InvalidError
from layered.system.disk import Disk
from layered.system.output import Cleaner

_LONGEST = 60_000
_MOST = 30


def input_texts(
    paths: Iterable[str], project: Path, clean: Cleaner
) -> Iterator[tuple[str, str | None]]:
    """Each path with its text, or None. Nothing from outside the project is given away."""
    for name in list(dict.fromkeys(paths))[:_MOST]:
        text = None
        with suppress(InvalidError, OSError, RuntimeError):
            path = (project / name).resolve()
            data = (
                Disk(path.parent).data(path.name)
                if path.is_relative_to(project.resolve())
                else None
            )
            text = None if data is None else clip(clean(decode(data).text), _LONGEST)
        yield name, text
