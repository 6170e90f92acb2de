"""Tells from a project's files how it is tested, and how its dependencies are installed."""

import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from layered.checks.runners.parts import scripts_in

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


def text_of(path: Path) -> str:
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
    is_uvs = "\nuv = " in text_of(project / ".venv/pyvenv.cfg")
    if is_uvs and (project / "uv.lock").exists() and shutil.which("uv"):
        found.append(_UV)
    elif pip := installed(project, "pip"):
        found.append(_pip_install(project, f"{Path(pip).with_name('python')} -m pip install -q"))
    return [command for command in found if command]


def _pip_install(project: Path, install: str) -> str | None:
    """Only for the project's own environment: a worktree has a copy of that, and of no other."""
    if (project / "requirements.txt").exists():
        return f"{install} --disable-pip-version-check -r requirements.txt"
    is_a_package = (
        "[project]" in text_of(project / "pyproject.toml") or (project / "setup.py").exists()
    )
    return f"{install} --disable-pip-version-check -e ." if is_a_package else None


def can_start(command: str, project: Path) -> bool:
    program = command.split()[0]
    return bool(shutil.which(program)) or ("/" in program and (project / program).exists())


def by_file(name: str, command: str, holding: str = "") -> Callable[[Path], str | None]:
    """A finder that gives `command` if the project has a file, and its text matches `holding`."""

    def find(project: Path) -> str | None:
        is_found = (project / name).exists() and re.search(holding, text_of(project / name))
        return command if is_found else None

    return find


def installed(project: Path, program: str) -> str | None:
    """The path of a program in the project's own virtual environment."""
    paths = f".venv/bin/{program}", f"venv/bin/{program}"
    return next((path for path in paths if (project / path).exists()), None)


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


def django(project: Path) -> str | None:
    has_pytest = (project / "pytest.ini").exists() or any(
        "DJANGO_SETTINGS_MODULE" in text_of(project / name) for name in _PYTHON_MANIFESTS
    )
    if has_pytest or "django" not in text_of(project / "manage.py").lower():
        return None
    return f"{installed(project, 'python') or 'python3'} manage.py test"


def pytest(project: Path) -> str | None:
    if not _has_python_tests(project):
        return None
    if own := installed(project, "pytest"):
        return f"{Path(own).with_name('python')} -m pytest -q"
    # With `-m`, tests can import from the project's folder.
    found = shutil.which("pytest")
    is_pythons = found and shutil.which("python") == str(Path(found).with_name("python"))
    return "python -m pytest -q" if is_pythons else "pytest -q"


def tox(project: Path) -> str | None:
    texts = (text_of(project / name) for name in ("tox.ini", "tox.toml", "pyproject.toml"))
    is_set_up = any(re.search(r"\[(testenv|tox\]|env_run_base|tool\.tox)", text) for text in texts)
    return f"{installed(project, 'tox') or 'tox'} -e py" if is_set_up else None


def nox(project: Path) -> str | None:
    if not (text := text_of(project / "noxfile.py")):
        return None
    session = re.search(r"^def (tests?)\(", text, re.MULTILINE)
    return (installed(project, "nox") or "nox") + (f" -s {session[1]}" if session else "")


def unittest(project: Path) -> str | None:
    is_used = any("import unittest" in text_of(path) for path in project.glob("test*/test_*.py"))
    if not is_used or not (project / "tests/__init__.py").exists():
        return None
    return f"{installed(project, 'python') or 'python3'} -m unittest"


def package_script(project: Path) -> str | None:
    if "test" not in scripts_in(text_of(project / "package.json")):
        return None
    manager = node_manager(project)
    return "bun run test" if manager == "bun" else f"{manager} test"


def build_commands(project: Path) -> list[str]:
    """A monorepo's packages import each other's build, so its tests need that build first."""
    manifest = text_of(project / "package.json")
    is_monorepo = (project / "pnpm-workspace.yaml").exists() or '"workspaces"' in manifest
    if not is_monorepo or not {"build", "test"} <= scripts_in(manifest).keys():
        return []
    return [f"{node_manager(project)} run build"]


def node_manager(project: Path) -> str:
    return (_node_install(project) or "npm").split()[0]
