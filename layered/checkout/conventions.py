"""Tells test files from code, by the conventions in conventions.toml."""

import tomllib
from collections.abc import Callable
from functools import cache
from pathlib import Path

import msgspec


class Readers(msgspec.Struct):
    programs: list[str]
    configuration: list[str]
    keys: dict[str, list[str]]


class Conventions(msgspec.Struct):
    tests: dict[str, list[str]]
    keys: dict[str, list[str]]
    readers: Readers


@cache
def conventions() -> Conventions:
    text = Path(__file__).with_suffix(".toml").read_text()
    return msgspec.convert(tomllib.loads(text), Conventions)


@cache
def matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(patterns).match_file


def is_test_file(name: str, added: tuple[str, ...] = ()) -> bool:
    """`added` are the user's patterns. They come last, so one with `!` takes a file out."""
    usual = (pattern for patterns in conventions().tests.values() for pattern in patterns)
    return matcher((*usual, *added))(name)
