"""Remarks on the product's functions: one that nothing calls, and one that is gone but called."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from layered.checks.edits import Edit
from layered.checks.remarks.change import Edits, Found
from layered.checks.syntax import Function, Grammar, grammar_of

_FEWEST_LINES = 40  # Of a file that can be said to have lost most of them.
_PRIVATE_MODULE = re.compile(r"(^|/)_[^_/][^/]*\.py$")
_WORD = re.compile(r"\w+")
_CALLED = re.compile(r"(?<![\w.])(\w+)\(")
_DEFINED = re.compile(r"\b(?:def|function|func|fn|class|type|as|const|let|var) +(\w+)|(\w+) *=[^=]")


def _is_private(edit: Edit, function: Function) -> bool:
    grammar = grammar_of(edit.path)
    if not grammar or function.is_test:
        return False
    is_plain = function.is_at_the_top or edit.path.endswith(".py")
    line_start = edit.new.rfind(b"\n", 0, function.start) + 1
    head = edit.new[line_start : function.body.start_byte].decode(errors="replace")
    is_hidden = _PRIVATE_MODULE.search(edit.path) and re.match(r"(async )?def [^_]", head)
    return bool(is_hidden) or (is_plain and not re.match(grammar.public, head))


def unwired(change: Edits) -> Iterator[Found]:
    sources = [edit for edit in change.edits if not edit.is_test]
    old = {function.name for edit in sources for function in edit.old_functions}
    new = [(e, f) for e in sources for f in e.functions if f.name not in old and _is_private(e, f)]
    without_tests = (edit.text.partition("#[cfg(test)]")[0] for edit in sources)
    uses = Counter(_WORD.findall("\n".join(without_tests)))
    lonely = [(edit, function) for edit, function in new if uses[function.name] < 2]
    changed = {edit.path for edit in sources}
    lines = change.search({function.name for __, function in lonely})
    used = {word for path, line in lines if path not in changed for word in _WORD.findall(line)}
    for edit, function in lonely:
        if function.name not in used:
            yield Found("unwired", "unwired", edit.path, function.line, function.name)


def removed(change: Edits) -> Iterator[Found]:
    sources = [edit for edit in change.edits if not edit.is_test]
    left = {function.name for edit in sources for function in edit.functions}
    gone = {
        function.name: edit
        for edit in sources
        for function in edit.old_functions
        if function.name not in left and function.is_at_the_top
    }
    called: dict[str, set[Grammar | None]] = defaultdict(set)
    defined: set[str] = set()
    homes = {edit.path for edit in gone.values()}
    for path, line in change.search(gone):
        statement = re.split(r"#|//", line)[0]
        for name in _CALLED.findall(statement):
            called[name].add(grammar_of(path))
        defined.update(*_DEFINED.findall(statement))
        if path in homes and re.search(r"\b(import|use) |^\s*\w+,", line):
            defined.update(_WORD.findall(line))
    for name, edit in gone.items():
        if grammar_of(edit.path) in called[name] and name not in defined:
            yield Found("removed", "still_used", edit.path, name=name)


def gutted(change: Edits) -> Iterator[Found]:
    for edit in change.edits:
        if edit.lost >= _FEWEST_LINES and not edit.is_deleted and edit.is_by_hand:
            lines, blank = edit.old_text.count("\n"), edit.old_text.count("\n\n")
            if edit.text.count("\n") * 3 < lines and edit.lost * 2 > lines - blank:
                yield Found("removed", "gutted", edit.path)
