"""Files that are part code and part test: manifests, doctests, and Rust with its tests inside.

A mixer takes two versions of such a file. It returns the first one's code with the second one's
test parts, or None if those parts are the same.
"""

import ast
import json
import re
import tomllib
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any

import tomlkit

Mixer = Callable[[str, str], str | None]

# A module of tests at the top level. It ends at the first brace in the first column.
_RUST_TESTS = re.compile(
    r"^#\[cfg\((?:all\()?(?:any\(\), ?)?test\b[^\n]*\]\s*(?:#\[[^\n]*\]\s*)*(?:pub )?mod \w+"
    r"(?:;| ?\{[^\n]*\}$| ?\{.*?^\})\n?|^#\[test\]\s.*?^\}\n?",
    re.MULTILINE | re.DOTALL,
)


_CMAKE_COMMAND = re.compile(r"^([ \t]*\w+[ \t]*\((?:[^()]|\([^()]*\))*\).*\n?)", re.MULTILINE)
_ABOUT_TESTS = re.compile(
    r"\b(add_test|enable_testing|set_tests_properties|\w+_(discover|add)_tests|CTest"
    r"|BUILD_TESTING)\b|\b(add_subdirectory|set_property)\s*\(\s*\S*test",
    re.IGNORECASE,
)


# Doc comments, and the line of code that they stand on.
_RUST_DOCS = re.compile(r"^((?:[ \t]*//[/!].*\n)+)((?:[ \t]*#.*\n)*[^(<{;\n]*)", re.MULTILINE)


def rust_tests(code: str, tests: str) -> str | None:
    examples = {item: docs for docs, item in _RUST_DOCS.findall(tests) if "```" in docs}

    def with_its_example(found: re.Match[str]) -> str:
        ours, item = found.groups("")
        theirs: str = examples.get(item) or ours
        return (ours if ours.split("```")[1::2] == theirs.split("```")[1::2] else theirs) + item

    is_ambiguous = len(examples) < sum("```" in docs for docs, __ in _RUST_DOCS.findall(tests))
    mixed = code if is_ambiguous else _RUST_DOCS.sub(with_its_example, code)
    if (wanted := _RUST_TESTS.findall(tests)) != _RUST_TESTS.findall(code):
        mixed = "\n".join([_RUST_TESTS.sub("", mixed), *wanted])
    return None if mixed == code else mixed


def _examples(text: str) -> list[str]:
    return re.findall(r"(?m)^[ \t]*>>> .*(?:\n[ \t]*\S.*)*", text)


def doctests_in_text(code: str, tests: str) -> str | None:
    return tests if tests and _examples(code) != _examples(tests) else None


def doctests(code: str, tests: str) -> str | None:
    """Give each function and class of a Python module the doctests of its other version."""
    if _examples(code) == _examples(tests):
        return None
    try:
        ours, theirs = ast.parse(code), dict(_documented(ast.parse(tests)))
    except (SyntaxError, ValueError):
        return None
    for name, node in _documented(ours):
        own = ast.get_docstring(node, clean=False)
        other = ast.get_docstring(theirs[name], clean=False) if name in theirs else None
        if _examples(own or "") != _examples(other or ""):
            node.body[: own is not None] = [ast.Expr(ast.Constant(other or ""))]
    return ast.unparse(ours) + "\n"


def _documented(node: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    yield name, node
    for child in node.body:
        if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield from _documented(child, f"{name}.{child.name}")


def cmake_tests(code: str, tests: str) -> str | None:
    """A test may stand in a loop or a condition, so each edit is taken where it was made."""
    ours, theirs = _CMAKE_COMMAND.split(code), _CMAKE_COMMAND.split(tests)
    text = ""
    for _, start, end, their_start, their_end in SequenceMatcher(None, ours, theirs).get_opcodes():
        own, other = "".join(ours[start:end]), "".join(theirs[their_start:their_end])
        text += other if _ABOUT_TESTS.search(own + other) else own
    return None if text == code else text


def toml_keys(keys: str, code: str, tests: str) -> str | None:
    ours, theirs = _parsed(tomllib.loads, code), _parsed(tomllib.loads, tests)
    is_changed = _take(ours, theirs, [key.split(".") for key in keys.split()])
    return tomlkit.dumps(ours) if is_changed else None


def package_keys(keys: str, code: str, tests: str) -> str | None:
    """Scripts count too. One that only the code has is new, unless npm runs it with an old one."""
    ours, theirs = _parsed(json.loads, code), _parsed(json.loads, tests)
    names = [f"{when}{name}" for name in scripts_in(tests) for when in ("pre", "", "post")]
    paths = [*([key] for key in keys.split()), *(["scripts", name] for name in names)]
    is_changed = _take(ours, theirs, paths)
    return json.dumps(ours, indent=2, ensure_ascii=False) + "\n" if is_changed else None


def scripts_in(package: str) -> dict[str, str]:
    """The scripts of a package.json, without the placeholder that `npm init` writes."""
    scripts = _at(_parsed(json.loads, package), ["scripts"])
    found = scripts.items() if isinstance(scripts, dict) else []
    return {name: str(text) for name, text in found if "no test specified" not in str(text)}


def _parsed(loads: Callable[[str], Any], text: str) -> Any:
    try:
        return loads(text)
    except ValueError:
        return None


def _take(ours: Any, theirs: Any, paths: Sequence[Sequence[str]]) -> bool:
    """Give `ours` the values that `theirs` has at these paths. Returns whether any differed."""
    if not isinstance(ours, dict) or not isinstance(theirs, dict):
        return False
    paths = [path for path in paths if _at(ours, path) != _at(theirs, path)]
    for *tables, last in paths:
        table = ours
        for key in tables:
            if not isinstance(table.get(key), dict):
                table[key] = {}
            table = table[key]
        table.pop(last, None)
        if (value := _at(theirs, [*tables, last])) is not None:
            table[last] = value
    return bool(paths)


def _at(value: Any, path: Sequence[str]) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value
