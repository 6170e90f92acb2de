"""The remarks that rules.toml describes: on single lines, and on files' names."""

import re
import tomllib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import msgspec

from layered.checkout.tracking.ignore_rules import matcher
from layered.checks.edits import Edit
from layered.checks.remarks.change import Edits, Found
from layered.checks.runners.table import is_source_file
from layered.contracts.models import RemarkRule

_LARGE_BINARY = 500_000
_LONGEST_LINE = 500
_NEAR = 6  # Lines above a match.


class _LineRule(msgspec.Struct):
    rule: RemarkRule
    text: str
    files: str = ""
    in_tests: bool = False
    unless_near: str = ""

    def covers(self, edit: Edit) -> bool:
        fits = matcher(*self.files.split()) if self.files else is_source_file
        return fits(edit.path) and (self.in_tests or not edit.is_test)

    def matches(self, edit: Edit) -> Iterator[Found]:
        search = re.compile(self.text).search
        lines = edit.text.split("\n") if self.unless_near else []
        for number, line in edit.written.items():
            if not (found := search(line[:_LONGEST_LINE])):
                continue
            near = "\n".join(lines[max(number - _NEAR, 0) : number])
            if not self.unless_near or not re.search(self.unless_near, near):
                name = found.groupdict().get("name") or found[0].strip().removeprefix("raise ")
                yield Found(self.rule, self.rule, edit.path, number, name)


class _Rules(msgspec.Struct):
    lines: list[_LineRule]
    files: dict[str, str]


@cache
def _rules() -> _Rules:
    text = Path(__file__).with_name("rules.toml").read_text(encoding="utf-8")
    return msgspec.convert(tomllib.loads(text), _Rules)


def on_lines(change: Edits) -> Iterator[Found]:
    for edit in change.edits:
        if edit.written and edit.is_by_hand:
            for rule in _rules().lines:
                yield from rule.matches(edit) if rule.covers(edit) else ()


def on_files(change: Edits) -> Iterator[Found]:
    is_litter, is_guard = (matcher(*_rules().files[key].split()) for key in ("litter", "guards"))
    for edit in change.edits:
        if edit.is_added and not edit.is_test and is_litter(edit.path):
            yield Found("litter", "litter", edit.path)
        elif edit.is_added and edit.is_binary and len(edit.new) >= _LARGE_BINARY:
            yield Found("litter", "binary", edit.path)
        elif edit.is_deleted and edit.lost and is_guard(edit.path):
            yield Found("silenced", "guard", edit.path)
