"""The text of input files, for a reader that cannot open them."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from layered.contracts.encoding import decode
from layered.contracts.markdown.text import clip
from layered.errors import InvalidError
from layered.system.disk import Disk
from layered.system.output import Cleaner

_MOST_CHARACTERS = 60_000
_MOST_FILES = 30


def input_texts(
    paths: Iterable[str], project: Path, clean: Cleaner
) -> Iterator[tuple[str, str | None]]:
    """Yield each path with its text, or with None if it is unreadable or outside the project."""
    for name in list(dict.fromkeys(paths))[:_MOST_FILES]:
        text = None
        with suppress(InvalidError, OSError, RuntimeError):
            path = (project / name).resolve()
            if path.is_relative_to(project.resolve()):
                data = Disk(path.parent).data(path.name)
                if data is not None:
                    text = clip(clean(decode(data).text), _MOST_CHARACTERS)
        yield name, text
