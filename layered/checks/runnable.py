"""Sees, without running a check, that it cannot run or that it hides its exit code."""

import re
import shutil
from pathlib import Path

from layered.checks.proof.shell import steps_in
from layered.messages import _
from layered.settings.schema import Settings

_BUILT_IN = re.compile(
    r"[.:\[]|\[\[|cd|set|exit|test|echo|true|false|export|source|for|while|until|case|read|eval"
    r"|printf|trap|wait|unset|ulimit|umask|pushd|type|hash|shopt|kill|pwd"
)
_HIDES_THE_CODE = re.compile(
    r"(?<!\|)\|&? *(tail|head|tee|cat|sed|sort|less)\b[^|&;]*$|\|\| *(true|:) *$"
)
_INSTALLS_INTO = {
    "node_modules": r"(npm|pnpm|yarn|bun) (install|ci)\b",
    ".venv": r"uv sync|.* -m venv \.venv",
    "vendor": "composer install",
}


def awaits_set_up(settings: Settings, folder: Path) -> bool:
    """Whether the set-up installs into a folder that is not there, as in a fresh clone."""
    setup = "\n".join(settings.worktree.setup)
    return any(
        not (folder / part / made).exists()
        for made, install in _INSTALLS_INTO.items()
        for part, *__ in re.findall(rf"(?m)^(?:cd (\S+) && )?({install})", setup)
    )


def missing_program(command: str, folder: Path) -> str | None:
    """The command's first program, if it is not there. A task may yet make a script of its own."""
    commands = [step.words for step in steps_in(command)]
    if not commands or "PATH=" in command or not re.fullmatch(r"[\w.+/-]+", commands[0][0]):
        return None
    program = commands[0][0]
    if "/" in program:
        return program if "bin/" in program and not (folder / program).exists() else None
    return None if _BUILT_IN.fullmatch(program) or shutil.which(program) else program


def warnings_for(commands: list[str], folder: Path) -> list[str]:
    note = _("the check `{command}` cannot run here: `{program}` was not found")
    missing = {command: missing_program(command, folder) for command in commands}
    return [note.format(command=c, program=program) for c, program in missing.items() if program]


def hints_for(commands: list[str]) -> list[str]:
    return [
        _(
            "`{command}` hides its exit code, so it fails only if a test runner reports a "
            "failure. Leave out `{hiding}`.",
            command=command,
            hiding=hiding[0].strip(),
        )
        for command in dict.fromkeys(commands)
        if (hiding := _HIDES_THE_CODE.search(command)) and "pipefail" not in command
    ]
