"""Small projects in four languages. In each, `add` is wrong, and one of two tests is red."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

TOOLS = Path(__file__).parents[2] / ".tools"
NODE_MODULES = TOOLS / "runners/node_modules"


@dataclass(frozen=True)
class Language:
    check: str
    files: dict[str, str]
    fix: str  # A shell command that mends `add`.
    red_test: str
    programs: tuple[str, ...] = ()


PYTEST = Language(
    "python -m pytest -q",
    {
        "calc.py": "def add(a, b):\n    return a - b\n\n\ndef neg(a):\n    return -a\n",
        "tests/__init__.py": "",
        "tests/test_calc.py": (
            "import calc\n\n\ndef test_add():\n    assert calc.add(2, 3) == 5\n\n\n"
            "def test_neg():\n    assert calc.neg(1) == -1\n"
        ),
        "pyproject.toml": '[project]\nname = "calc"\nversion = "1"\n',
        "run_tests.sh": "python -m pytest -q\n",
        "Makefile": "test:\n\tpython -m pytest -q\n",
        ".gitignore": "__pycache__/\n",
    },
    "sed -i 's/a - b/(a + b)/' calc.py",
    "tests.test_calc.test_add",
    ("make",),
)
UNITTEST = Language(
    "python -m unittest",
    {
        **PYTEST.files,
        "tests/test_calc.py": (
            "import unittest\n\nimport calc\n\n\nclass Calc(unittest.TestCase):\n"
            "    def test_add(self):\n        self.assertEqual(calc.add(2, 3), 5)\n\n"
            "    def test_neg(self):\n        self.assertEqual(calc.neg(1), -1)\n"
        ),
    },
    PYTEST.fix,
    "tests.test_calc.Calc.test_add",
)


def _javascript(script, imports, red_test):
    files = {
        "package.json": f'{{"name": "calc", "scripts": {{"test": "{script}"}}}}\n',
        "calc.js": "exports.add = (a, b) => a - b;\nexports.neg = (a) => -a;\n",
        "calc.test.js": (
            f'{imports}\nconst assert = require("assert");\nconst calc = require("./calc.js");\n'
            'test("adds", () => assert.equal(calc.add(2, 3), 5));\n'
            'test("negates", () => assert.equal(calc.neg(1), -1));\n'
        ),
        ".gitignore": "node_modules\n",
    }
    return Language("npm test", files, "sed -i 's/a - b/a + b/' calc.js", red_test, ("npm",))


NODE = _javascript("node --test", 'const { test } = require("node:test");', "adds")
JEST = _javascript(f"{NODE_MODULES}/.bin/jest", "", "calc.test.js: adds")
VITEST = _javascript(f"{NODE_MODULES}/.bin/vitest run --globals", "", "calc.test.js: adds")
MOCHA = _javascript(
    f"{NODE_MODULES}/.bin/mocha --bail '*.test.js'", "const test = it;", "calc.test.js: adds"
)
GO = Language(
    "go test ./...",
    {
        "go.mod": "module calc\n\ngo 1.20\n",
        "calc.go": (
            "package calc\n\nfunc Add(a, b int) int { return a - b }\n"
            "func Neg(a int) int { return -a }\n"
        ),
        "calc_test.go": (
            'package calc\n\nimport "testing"\n\n'
            "func TestAdd(t *testing.T) { if Add(2, 3) != 5 { t.Fail() } }\n"
            "func TestNeg(t *testing.T) { if Neg(1) != -1 { t.Fail() } }\n"
        ),
    },
    "sed -i 's/a - b/a + b/' calc.go",
    "calc.TestAdd",
    ("go",),
)
RUST = Language(
    "cargo test",
    {
        "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
        "src/lib.rs": (
            "pub fn add(a: i32, b: i32) -> i32 { a - b }\npub fn neg(a: i32) -> i32 { -a }\n\n"
            "#[cfg(test)]\nmod tests {\n    use super::*;\n"
            "    #[test] fn adds() { assert_eq!(add(2, 3), 5); }\n"
            "    #[test] fn negates() { assert_eq!(neg(1), -1); }\n}\n"
        ),
        ".gitignore": "target/\nCargo.lock\n",
    },
    "sed -i 's/a - b/a + b/' src/lib.rs",
    "tests::adds",
    ("cargo", "rustc", "rustdoc", "cc", "as", "ld"),
)


def find(program):
    """Where a toolchain's program is, past any proxy that needs the user's HOME."""
    for tool in "go", "cargo":
        if (TOOLS / tool / "bin" / program).exists():
            return TOOLS / tool / "bin" / program
    if program in ("cargo", "rustc", "rustdoc") and shutil.which("rustup"):
        return subprocess.check_output(["rustup", "which", program], text=True).strip()
    return shutil.which(program)


def is_installed(language):
    has_runner = language not in (JEST, VITEST, MOCHA) or NODE_MODULES.exists()
    return has_runner and all(map(find, language.programs))


def link(project, programs):
    for program in programs:
        (project.bin / program).symlink_to(find(program))
    project.env |= {"GOCACHE": str(TOOLS / "go-cache"), "CGO_ENABLED": "0", "GOTOOLCHAIN": "local"}
    # With an empty cache, most of the time goes into optimising and vetting Go's own library.
    project.env["GOFLAGS"] = "-vet=off -gcflags=all=-N"
    project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # Ours are not the project's.


def install(project, language):
    """Put the project's files in, commit them, and put its programs on the PATH."""
    link(project, language.programs)
    for name, text in language.files.items():
        project.write(name, text)
    project.commit()
