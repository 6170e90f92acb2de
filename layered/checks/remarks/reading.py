"""Applies every rule to a task's change, and puts what is found into words."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from layered.checks.change import Change
from layered.checks.edits import Edit
from layered.checks.findings import Finding, held
from layered.checks.proof.evidence import Evidence
from layered.checks.remarks import assertions, definitions, dependencies, patterns
from layered.checks.remarks.change import Edits, Found
from layered.checks.runners.table import is_source_file
from layered.contracts.markdown.text import code, shorten
from layered.contracts.models import Remark
from layered.contracts.phrases import phrase
from layered.git.repository import git
from layered.secrets import cleaner_for
from layered.system.output import Cleaner
from layered.worlds.services import NOWHERE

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
_FORBIDDEN = {
    "conflict_marker": re.compile(r"^(<{7}|>{7}) \S"),
    "worlds_value": re.compile(rf"{re.escape(NOWHERE)}|\blw[0-9a-f]{{10}}_\d"),
}


def is_asked_for(found: Found, task_text: str) -> bool:
    """Whether the task's own text names the thing."""
    name = re.sub(r"^\W+|\W+$", "", found.name or posixpath.basename(found.file))
    is_named = re.search(rf"(?<!\w){re.escape(name)}(?!\w)", task_text, re.ASCII)
    return bool(is_named) and found.rule != "weak-test"  # Naming one does not excuse it.


def found_in(change: Edits) -> list[Found]:
    return [found for rule in _RULES for found in rule(change)]


def forbidden_in(edits: Sequence[Edit], clean: Cleaner) -> Iterator[tuple[str, int, str]]:
    """The file, the line and the phrase of each secret, and of each file's first other fault."""
    for edit in edits:
        for key, form in _FORBIDDEN.items():
            if numbers := [number for number, line in edit.written.items() if form.search(line)]:
                yield edit.path, numbers[0], key
        for secret in clean.secrets_in(edit.text):
            yield edit.path, edit.text.partition(secret)[0].count("\n") + 1, "remark.secret"


def read(change: Change, evidence: Evidence) -> list[Finding]:
    """What must not land, and the remarks."""
    if not change.policy.may_write or not (work := change.work):
        return []
    language, environment = change.task.language, change.caller.environment

    def search(words: Collection[str]) -> list[tuple[str, str]]:
        grep = "grep", "-z", "-I", "-w", "-F", "-f", "-", work.result.tree
        wanted = "\n".join(words).encode()
        output = git(change.checkout.top, *grep, stdin=wanted, ok=1) if words else b""
        lines = re.findall(r"(?m)^\w+:(.*)\0(.*)", os.fsdecode(output))
        return [(p, line) for p, line in lines if is_source_file(p) and not change.maker.is_test(p)]

    clean = cleaner_for(environment.settings, change.checkout.repository, work.base.tree)
    places = forbidden_in(change.edits, clean)
    lines = [f"{code(f'{path}:{n}')} ({phrase(key, language)})" for path, n, key in places]
    findings = [Finding("must_not_land", "; ".join(lines[:20]))] if lines else []
    outcomes = [run.outcomes for run in evidence.runs.values() if run.outcomes]
    counts: Counter[str] = Counter()
    for one in found_in(Edits(change.edits, search, outcomes)):
        is_wanted = is_asked_for(one, "\n".join([change.text, *change.said]))
        is_off = one.rule in environment.settings.checks.no_remarks
        if not is_off and not is_wanted and counts[one.rule] < _MOST_OF_A_RULE:
            counts[one.rule] += 1
            name = code(shorten(environment.clean(one.name), 80))
            text = phrase(f"remark.{one.phrase}", language, detail=name)
            findings.append(held(evidence=Remark(one.rule, one.file, one.line, text)))
    return findings
