"""The language of what layered says, and its gettext catalogues.

A workspace sets the language for its process. Before that, and for `--help`, the locale does.
"""

import gettext
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Literal

Language = Literal["zh", "en"]
DOMAIN = "layered"
DOCUMENT = "document"  # The context, in the catalogue, of what is written into documents.
FOLDER = Path(__file__).with_name("locale")
_chosen: Language | None = None
_for_this_call: ContextVar[Language | None] = ContextVar("language", default=None)


def locale_language() -> Language:
    named = next(filter(None, map(os.environ.get, ("LC_ALL", "LC_MESSAGES", "LANG"))), "")
    return "zh" if named.lower().startswith("zh") else "en"


def speak(language: Language | None) -> None:
    global _chosen
    _chosen = language


@contextmanager
def speaking(language: Language | None) -> Iterator[None]:
    """Speak another language in this thread for a while: a page may be switched to one."""
    token = _for_this_call.set(language)
    try:
        yield
    finally:
        _for_this_call.reset(token)


def spoken_language() -> Language:
    return _for_this_call.get() or _chosen or locale_language()


@cache
def _chinese() -> gettext.NullTranslations:
    return gettext.translation(DOMAIN, FOLDER, ["zh"], fallback=True)


def translated(text: str, language: Language) -> str:
    return _chinese().gettext(text) if language == "zh" and text else text


def in_document(text: str, language: Language) -> str:
    """A text for a document, which has a language of its own."""
    return _chinese().pgettext(DOCUMENT, text) if language == "zh" else text


def _(text: str, /, **values: object) -> str:
    """`text` in the spoken language, with its `{names}` filled in."""
    found = translated(text, spoken_language())
    return found.format(**values) if values else found


def N_(text: str) -> str:
    """Mark a text for the catalogue. Whoever shows it passes it to `_`."""
    return text
