"""Tells from a project's files how it is tested, and how its dependencies are installed."""

import json
import re
import shutil
from contextlib import suppress
from pathlib import Path

# A worktree gets a copy of the installed dependencies. These commands then follow the lock file,
# which an earlier task may have changed, and take little time when it has not.
_NODE_MANAGERS = {
    "pnpm-lock.yaml": (
        "pnpm install --frozen-lockfile --prefer-offline --package-import-method=copy"
    ),
    "yarn.lock": "yarn install --frozen-lockfile",
    "bun.lock": "bun install --frozen-lockfile --backend=copyfile",
    "bun.lockb": "bun install --frozen-lockfile --backend=copyfile",
    "package-lock.json": "npm install --no-save --prefer-offline --no-audit --no-fund",
}
_UV = "uv sync --frozen --inexact --link-mode=copy"
_PYTHON_MANIFESTS = "pyproject.toml", "setup.py", "setup.cfg"


def _text(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(errors="replace")
    return ""


def _node_install(project: Path) -> str | None:
    for lock_file, command in _NODE_MANAGERS.items():
        if (project / lock_file).exists() and shutil.which(command.split()[0]):
            return command
    return None


def setup_commands(project: Path) -> list[str]:
    found = [_node_install(project)]
    is_uvs = "\nuv = " in _text(project / ".venv/pyvenv.cfg")
    if is_uvs and (project / "uv.lock").exists() and shutil.which("uv"):
        found.append(_UV)
    return [command for command in found if command]


def check_command(project: Path) -> str | None:
    """The command that runs the project's tests, if one is to be seen and its program is here."""
    for find in _python_tests, _node_tests, _other_tests:
        command = find(project)
        if command and (
            shutil.which(program := command.split()[0]) or (project / program).exists()
        ):
            return command
    return None


def _has_python_tests(project: Path) -> bool:
    places = "test_*.py", "test*/test_*.py", "test*/*/test_*.py", "test*/*_test.py"
    if any(next(project.glob(place), None) for place in places):
        return True
    # Tests deeper down are the project's own only if it is a Python project.
    if not any((project / name).exists() for name in _PYTHON_MANIFESTS):
        return False
    folders = (
        folder
        for folder in project.glob("*/")
        if not folder.name.startswith(".") and folder.name != "node_modules"
    )
    inside = "test*/test_*.py", "test*/*/test_*.py", "*/test*/test_*.py"
    return any(next(folder.glob(place), None) for folder in folders for place in inside)


def _python_tests(project: Path) -> str | None:
    if not _has_python_tests(project):
        return None
    for environment in ".venv", "venv":
        if (project / environment / "bin/pytest").exists():
            return f"{environment}/bin/python -m pytest -q"
    if pytest := shutil.which("pytest"):
        # With `-m`, tests can import from the project's folder.
        is_pythons = shutil.which("python") == str(Path(pytest).with_name("python"))
        return "python -m pytest -q" if is_pythons else "pytest -q"
    uses_unittest = any(
        "import unittest" in _text(path) for path in project.glob("test*/test_*.py")
    )
    if not uses_unittest or not (project / "tests/__init__.py").exists():
        return None
    has_own = (project / ".venv/bin/python").exists()
    return f"{'.venv/bin/python' if has_own else 'python3'} -m unittest"


def _node_tests(project: Path) -> str | None:
    with suppress(ValueError, KeyError, TypeError):
        script = json.loads(_text(project / "package.json"))["scripts"]["test"]
        if "no test specified" not in script:
            manager = (_node_install(project) or "npm").split()[0]
            return "bun run test" if manager == "bun" else f"{manager} test"
    return None


def _other_tests(project: Path) -> str | None:
    if (project / "Cargo.toml").exists():
        return "cargo test"
    if (project / "go.mod").exists():
        return "go test ./..."
    return "make test" if re.search("^test *:", _text(project / "Makefile"), re.MULTILINE) else None
