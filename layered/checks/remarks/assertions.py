"""Remarks on a change's tests: one that asserts nothing, and one that never ran."""

import re
from collections.abc import Iterator

from layered.checks.edits import Edit
from layered.checks.remarks.change import Edits, Found
from layered.checks.runners.files import without_values
from layered.checks.syntax import Function

_ASSERTS = re.compile(
    r"(?i)assert|expect|raise|throw|warns|deprecated_call|should|snapshot|verify|check|fail|panic"
    r"|require\.|\bt\.\w+\(|\(t[,)]|unwrap|\?;|\bself\.\w+\(|super\("
)
_ALWAYS_HOLDS = re.compile(
    r"(?im)\bassert(True|\.ok|!)?[ (]+(true|1)[ );]*$|\bexpect\((true|1)\)\.\w+\((true|1)?\)"
)


def _tests_in(functions: list[Function], edit: Edit) -> dict[str, Function]:
    def is_a_test(function: Function) -> bool:
        if edit.path.endswith(".rs"):
            before = function.node.prev_named_sibling
            return bool(before and (before.text or b"").endswith(b"test]"))
        is_nested = any(node.type == "function_definition" for node in function.outer)
        is_named = re.match(r"test|Test(?!Main$)", function.name) and not is_nested
        is_by_name = edit.is_test and edit.path.endswith((".py", ".go"))
        return function.is_call or bool(is_by_name and is_named)

    return {function.name: function for function in functions if is_a_test(function)}


def _asserts(test: Function, source: bytes, helpers: set[str]) -> bool:
    """Whether a test asserts anything, by itself or perhaps through a function of its file."""
    decorators = source[test.start : test.node.start_byte]
    parts = [decorators, *(node.text or b"" for node in test.statements)]
    text = _ALWAYS_HOLDS.sub("", b"\n".join(parts).decode(errors="replace"))
    return bool(_ASSERTS.search(text)) or not helpers.isdisjoint(re.findall(r"(\w+)\(", text))


def _names_that_ran(change: Edits) -> set[str] | None:
    """Each way to write the end of a test's name. None unless every runner named all its tests."""
    if not change.outcomes or not all(one and one.names_all for one in change.outcomes):
        return None
    names = (name for one in change.outcomes if one for name in one.tests)
    return {name[start.end() :] for name in names for start in re.finditer(r"^|\.|::| ", name)}


def weak_tests(change: Edits) -> Iterator[Found]:
    edits = [edit for edit in change.edits if edit.is_test or edit.path.endswith(".rs")]
    ran = _names_that_ran(change) if edits else None
    known = {function.name for edit in edits for function in edit.old_functions}
    for edit in edits:
        helpers = {function.name for function in [*edit.functions, *edit.old_functions]}
        old = _tests_in(edit.old_functions, edit)
        for name, test in _tests_in(edit.functions, edit).items():
            if name in old and old[name].node.text == test.node.text:
                continue
            has_assertions = _asserts(test, edit.new, helpers)
            if name in old and not has_assertions and _asserts(old[name], edit.old, helpers):
                yield Found("weak-test", "emptied", edit.path, test.line, name)
            elif name not in known and not has_assertions:
                yield Found("weak-test", "no_assertion", edit.path, test.line, name)
            elif name not in known and ran is not None and not _has_run(name, ran):
                yield Found("weak-test", "never_ran", edit.path, test.line, name)


def _has_run(name: str, ran: set[str]) -> bool:
    is_a_template = bool(re.search(r"[%$\\]", name))
    return is_a_template or name in ran or without_values(name) in ran
