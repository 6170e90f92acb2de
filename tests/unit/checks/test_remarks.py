"""What draws a remark, what must not land, and how a function is made to fail."""

import re

import pytest

from layered.checks.edits import Edit, compared
from layered.checks.remarks.change import Edits
from layered.checks.remarks.reading import forbidden_in, found_in, is_asked_for
from layered.checks.runners.table import is_test_file
from layered.contracts.outcomes import Outcomes
from layered.secrets import cleaner_for
from layered.settings.schema import Settings


def edits_of(files):
    """Each file is its new text, or its old and its new. None is a file that is not there."""
    pairs = {name: (None, x) if isinstance(x, str) else x for name, x in files.items()}
    return compared(
        [
            Edit(
                n,
                (old or "").encode(),
                (new or "").encode(),
                old is None,
                new is None,
                is_test_file(n),
            )
            for n, (old, new) in pairs.items()
        ]
    )


def found(files, ran=()):
    edits = edits_of(files)

    def search(words):
        lines = [(e.path, line) for e in edits if not e.is_test for line in e.text.split("\n")]
        return [(path, line) for path, line in lines if set(re.findall(r"\w+", line)) & set(words)]

    outcomes = [Outcomes(dict.fromkeys(ran, "passed"))] if ran else []
    return found_in(Edits(edits, search, outcomes))


MANY = "".join(f"x{n} = {n}\n" for n in range(60))
CALLS = "from a import f\nf()\n"
CASES = {
    "a stub": ({"a.py": "def f():\n    raise NotImplementedError\n"}, "stub a.py:2"),
    "an abstract method": (
        {"a.py": "@abstractmethod\ndef f():\n    raise NotImplementedError\n"},
        "",
    ),
    "todo!": ({"a.rs": "pub fn f() { todo!() }\n"}, "stub a.rs:1"),
    "a new TODO": ({"a.js": ("// TODO old\n", "// TODO old\n// TODO new\n")}, "stub a.js:2"),
    "a TODO that moved": ({"a.py": ("# TODO x\n", ""), "b.py": "# TODO x\n"}, ""),
    "a debugger": ({"tests/a.py": "breakpoint()\n"}, "stub tests/a.py:1"),
    "only one test": (
        {"a.test.js": "describe.only('a', f)\n  it.only('b', f)\ntest.only('c', f)\nq.only('d')"},
        "stub a.test.js:1 stub a.test.js:2 stub a.test.js:3",
    ),
    "the rest": ({"a.py": "# ... the rest stays as it is\n"}, "stub a.py:1"),
    "a generated file": ({"dist/a.js": "// TODO\n"}, ""),
    "a helper that only a test calls": (
        {"a.py": "def _f():\n    return 1\n", "test_a.py": "assert _f()\n"},
        "unwired a.py:1",
    ),
    "a helper that is called": ({"a.py": "def _f():\n    return 1\nx = _f()\n"}, ""),
    "a helper that another file calls": ({"a.go": "func f() {}\n", "b.go": "var x = f\n"}, ""),
    "a public function": (
        {"a.py": "def f():\n    return 1\n", "a.ts": "export const g = () => 1"},
        "",
    ),
    "a function in a private module": (
        {"a/_helpers.py": "def f(): pass\ndef g(): pass\ng()", "a/__init__.py": "def h(): pass"},
        "unwired a/_helpers.py:1",
    ),
    "a lone function in JavaScript": ({"a.js": "function f() { return 1 }"}, "unwired a.js:1"),
    "a removed function that is called": (
        {"a.py": ("def f():\n    pass\n", ""), "b.py": (CALLS, CALLS)},
        "still_used a.py:0",
    ),
    "a function that moved": (
        {"a.py": ("def f():\n    pass\n", ""), "c.py": "def f():\n    pass\n", "b.py": CALLS},
        "",
    ),
    "most of a file": ({"a.py": (MANY, "x1 = 1\n")}, "gutted a.py:0"),
    "a file that was split": ({"a.py": (MANY, ""), "b.py": MANY}, ""),
    "one rule": ({"a.py": "x = y  # type: ignore[misc]  # noqa: E501\n"}, ""),
    "type: ignore": ({"a.py": "x = y  # type: ignore\n"}, "silenced a.py:1"),
    "strict": ({"mypy.ini": ("strict = true", "strict = false")}, "silenced mypy.ini:1"),
    "a workflow": (
        {".github/workflows/ci.yml": ("on: push\n", None)},
        "guard .github/workflows/ci.yml:0",
    ),
    "assertions taken out": (
        {"test_a.py": ("def test_a():\n    assert f()\n", "def test_a():\n    f()\n")},
        "emptied test_a.py:1",
    ),
    "assert True": (
        {"test_a.py": "def test_a():\n    f()\n    assert True\n"},
        "no_assertion test_a.py:1",
    ),
    "a helper that asserts": ({"test_a.py": "def same(x): assert x\ndef test_a(): same(1)\n"}, ""),
    "an empty test in JavaScript": (
        {"a.test.js": "it('a', () => { f() })"},
        "no_assertion a.test.js:1",
    ),
    "litter": ({"a.py.orig": "x", "scratch.py": "x"}, "litter a.py.orig:0 litter scratch.py:0"),
    "a numbered try": ({"a/_try1.py": "x", "a/_try_import.py": "x"}, "litter a/_try1.py:0"),
    "a large binary": ({"a.bin": "\0" * 600_000, "b.png": "\0"}, "binary a.bin:0"),
    "a Python dependency": (
        {
            "pyproject.toml": (
                '[project]\ndependencies = ["a>1"]',
                '[project]\ndependencies = ["a>2", "b"]',
            )
        },
        "dependency pyproject.toml:2",
    ),
    "a package": (
        {"package.json": ("{}", '{"devDependencies": {"b": "1"}}')},
        "dependency package.json:1",
    ),
    "a module": (
        {"go.mod": "require (\n\ta.io/b v1.0\n\ta.io/c v1.0 // indirect\n)"},
        "dependency go.mod:2",
    ),
    "a broken manifest": ({"package.json": "{"}, ""),
}


@pytest.mark.parametrize("case", CASES)
def test_what_draws_a_remark(case):
    files, remarks = CASES[case]
    assert " ".join(f"{one.phrase} {one.file}:{one.line}" for one in found(files)) == remarks


@pytest.mark.parametrize(("ran", "remarks"), [(["t.test_a"], []), (["t.test_b"], ["never_ran"])])
def test_a_new_test_must_have_run(ran, remarks):
    files = {"test_a.py": "def test_a():\n    assert f()\n"}
    assert [one.phrase for one in found(files, ran)] == remarks


@pytest.mark.parametrize(("task", "is_named"), [("Use `httpx`.", True), ("Use httpx2", False)])
def test_what_the_task_names_is_asked_for(task, is_named):
    (remark,) = found({"requirements.txt": "httpx==1\n"})
    assert is_asked_for(remark, task) == is_named


KEY = "-----BEGIN RSA PRIVATE KEY-----"


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("a\nkey = 'q7Zr2-Lm90x'", [2]),
        ("password = 'postgres'", []),
        ("a = 'AKIA" + "Q7ZR2LM90XQ7ZR2L'", [1]),
        ("a = 'AKIA" + "IOSFODNN7EXAMPLE'", []),
        (f"{KEY}\n{'Ab9/xQ7z' * 8}\n", [1]),
        (f'"key": "{KEY}\\n{"Ab9/xQ7z" * 8}\\n"', [1]),
        (f"if text.startswith('{KEY}'):", []),
        ("sk-" + "x" * 30, []),
    ],
)
def test_secrets(tmp_path, monkeypatch, text, lines):
    for name, value in ("A_KEY", "q7Zr2-Lm90x"), ("DB_PASSWORD", "postgres"):
        monkeypatch.setenv(name, value)
    found = forbidden_in(edits_of({"a": text}), cleaner_for(Settings(), tmp_path))
    assert [line for __, line, __ in found] == lines


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [
        ("", "a\n<<<<<<< HEAD\n", [2]),
        ("", "Title\n=======\n", []),
        ("<<<<<<< a", "<<<<<<< a\nb", []),
    ],
)
def test_conflict_markers(tmp_path, old, new, lines):
    found = forbidden_in(edits_of({"a": (old, new)}), cleaner_for(Settings(), tmp_path))
    assert [line for __, line, __ in found] == lines
