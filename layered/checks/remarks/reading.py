"""Applies every rule to a task's change, and puts what is found into words."""

import os
import posixpath
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from layered.checkout.tracking.work import Work
from layered.checks.edits import Edit
from layered.checks.proof.evidence import Reach
from layered.checks.remarks import assertions, definitions, dependencies, forbidden, patterns
from layered.checks.remarks.change import Change, Found
from layered.checks.runners.table import is_source_file, is_test_file
from layered.contracts.markdown.text import code, shorten
from layered.contracts.models import Remark
from layered.contracts.phrases import phrase
from layered.environment import CommandRun, Environment
from layered.git.repository import git
from layered.messages import Language

_RULES = (
    patterns.on_lines,
    patterns.on_files,
    definitions.unwired,
    definitions.removed,
    definitions.gutted,
    assertions.weak_tests,
    dependencies.added,
)
_MOST_OF_A_RULE = 10
_ABOUT_QUALITY = ("untested", "weak-test", "secret")  # Naming such a thing does not excuse it.


def is_asked_for(found: Found, task_text: str) -> bool:
    """Whether the task's own text names the thing."""
    name = re.sub(r"^\W+|\W+$", "", found.name or posixpath.basename(found.file))
    is_named = re.search(rf"(?<!\w){re.escape(name)}(?!\w)", task_text, re.ASCII)
    return bool(is_named) and found.rule not in _ABOUT_QUALITY


def found_in(change: Change) -> list[Found]:
    return [found for rule in _RULES for found in rule(change)]


@dataclass(frozen=True, slots=True)
class Reader:
    """Reads the work of one attempt."""

    top: Path
    work: Work
    edits: Sequence[Edit]
    environment: Environment
    task_text: str
    language: Language

    def _secrets(self) -> list[tuple[Edit, int]]:
        def was_there(secret: str) -> bool:
            search = "grep", "-l", "-F", "-f", "-", self.work.base.tree
            return bool(git(self.top, *search, stdin=secret.encode(errors="replace"), ok=1))

        return list(forbidden.secrets(self.edits, self.environment.clean, was_there))

    def must_not_land(self) -> list[str]:
        """A line for each conflict marker, and for each secret outside the tests."""
        found = [(*place, "conflict_marker") for place in forbidden.conflict_markers(self.edits)]
        found += [(e.path, line, "remark.secret") for e, line in self._secrets() if not e.is_test]
        return [f"{code(f'{path}:{n}')} ({phrase(key, self.language)})" for path, n, key in found]

    def _search(self, words: Collection[str]) -> list[tuple[str, str]]:
        if not words:
            return []
        search = "grep", "-z", "-I", "-w", "-F", "-f", "-", self.work.result.tree
        output = os.fsdecode(git(self.top, *search, stdin="\n".join(words).encode(), ok=1))
        patterns = tuple(self.environment.settings.checks.tests)
        lines = re.findall(r"(?m)^\w+:(.*)\0(.*)", output)
        return [
            (p, line) for p, line in lines if is_source_file(p) and not is_test_file(p, patterns)
        ]

    def remarks(self, runs: Collection[CommandRun], reach: Reach) -> list[Remark]:
        outcomes = [run.outcomes for run in runs if run.outcomes]
        found = [Found("secret", "secret", e.path, n) for e, n in self._secrets() if e.is_test]
        found += [Found("untested", "untested", f.file, f.line, f.name) for f in reach.unnoticed]
        found += found_in(Change(self.edits, self._search, outcomes))
        by_rule: dict[str, list[Found]] = {}
        for one in found:
            is_off = one.rule in self.environment.settings.checks.no_remarks
            if not is_off and not is_asked_for(one, self.task_text):
                by_rule.setdefault(one.rule, []).append(one)
        return [self._worded(one) for some in by_rule.values() for one in some[:_MOST_OF_A_RULE]]

    def _worded(self, found: Found) -> Remark:
        name = code(shorten(self.environment.clean(found.name), 80))
        text = phrase(f"remark.{found.phrase}", self.language, detail=name)
        return Remark(found.rule, found.file, found.line, text)
