"""Files that are part code and part test: manifests, and Rust with its tests inside."""

import json
import re
import tomllib
from collections.abc import Mapping, Sequence
from typing import Any

# A module of tests at the top level. It ends at the first brace in the first column.
_RUST_TESTS = re.compile(
    r"^#\[cfg\((?:all\()?(?:any\(\), ?)?test\b[^\n]*\]\s*(?:#\[[^\n]*\]\s*)*(?:pub )?mod \w+"
    r"(?:;| ?\{[^\n]*\}$| ?\{.*?^\})\n?|^#\[test\]\s.*?^\}\n?",
    re.MULTILINE | re.DOTALL,
)


def mixed(name: str, code: str, tests: str, keys: Mapping[str, Sequence[str]]) -> str | None:
    """The text of `code` with the test parts of `tests`. None if those parts are the same.

    `keys` lists, by file name, the keys of a manifest that belong to the tests.
    """
    file_name = name.rpartition("/")[2]
    if name.endswith(".rs"):
        wanted = _RUST_TESTS.findall(tests)
        if wanted == _RUST_TESTS.findall(code):
            return None
        return "\n".join([_RUST_TESTS.sub("", code), *wanted])
    is_json = name.endswith(".json")
    try:
        ours, theirs = map(json.loads if is_json else tomllib.loads, (code or "", tests or ""))
    except ValueError:
        return None
    paths = [key.split(".") for key in keys.get(file_name, ())]
    paths = [path for path in paths if _at(ours, path) != _at(theirs, path)]
    if not paths or not isinstance(ours, dict):
        return None
    for *tables, last in paths:
        table = ours
        for key in tables:
            table = table.setdefault(key, {})
        table.pop(last, None)
        if (value := _at(theirs, [*tables, last])) is not None:
            table[last] = value
    if is_json:
        return json.dumps(ours, indent=2, ensure_ascii=False) + "\n"
    import tomlkit

    return tomlkit.dumps(ours)


def _at(value: Any, path: Sequence[str]) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value
