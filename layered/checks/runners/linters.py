"""Finds the linters, formatters and type checkers that a project has configured."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from layered.checks.runners.finding import installed, node_manager, text_of
from layered.checks.runners.parts import scripts_in


@dataclass(frozen=True, slots=True)
class Linter:
    command: str
    files: str = ""  # One of these shows that it is configured,
    section: str = "$^"  # and so does this pattern in a shared file of settings.


_SHARED_FILES = ("pyproject.toml", "setup.cfg", "tox.ini", ".pre-commit-config.yaml")
_LINTERS = (
    Linter("ruff check .", "ruff.toml .ruff.toml", r"\[tool\.ruff|id: ruff"),
    Linter("ruff format --check .", "ruff.toml .ruff.toml", r"\[tool\.ruff|id: ruff-format"),
    Linter("black --check .", section=r"\[tool\.black|id: black"),
    Linter("isort --check .", ".isort.cfg", r"\[(tool\.)?isort"),
    Linter("flake8 --extend-exclude=.venv,venv", ".flake8", r"\[flake8\]"),
    Linter("mypy", "mypy.ini .mypy.ini", r"\[(tool\.)?mypy"),
    Linter("pyright", "pyrightconfig.json", r"\[tool\.pyright"),
    Linter("go vet ./...", "go.mod"),
    Linter("golangci-lint run", ".golangci.yml .golangci.yaml .golangci.toml"),
    Linter("cargo fmt --check", "Cargo.toml"),
    Linter("cargo clippy -q -- -D warnings", "Cargo.toml"),
)
_CHECKING_SCRIPT = re.compile(
    r"lint|types?|type-?check|check[-:]?types|(format|fmt|prettier)[-:]check"
)
_REWRITES = re.compile(r"--(fix|write|apply)|--watch| -w\b")


def lint_commands(project: Path) -> list[str]:
    """The commands that are worth trying. None of them changes a file."""
    shared = "\n".join(text_of(project / name) for name in _SHARED_FILES)
    found = []
    for linter in _LINTERS:
        program, *arguments = linter.command.split()
        has_a_file = any((project / name).exists() for name in linter.files.split())
        own = installed(project, program)
        if (has_a_file or re.search(linter.section, shared)) and (own or shutil.which(program)):
            if program == "mypy" and not re.search(
                r"(?m)^(files|packages) *=", shared + text_of(project / "mypy.ini")
            ):
                arguments.append("src" if (project / "src").is_dir() else ".")
            found.append(" ".join([own or program, *arguments]))
    scripts = scripts_in(text_of(project / "package.json"))
    return found + [
        f"{node_manager(project)} run {name}"
        for name, text in scripts.items()
        if _CHECKING_SCRIPT.fullmatch(name) and not _REWRITES.search(text)
    ]
