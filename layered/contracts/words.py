"""Codes as people read them. What is stored, and what JSON shows, stays the code."""

from collections.abc import Iterable

from layered.messages import Language, _, spoken_language, translated


def word(code: str, language: Language | None = None) -> str:
    return translated(code.replace("_", " "), language or spoken_language())


def either(choices: Iterable[str]) -> str:
    return _(" or ").join(choices)
