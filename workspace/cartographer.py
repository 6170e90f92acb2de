"""A `command` agent without a model: it reads the prompt on stdin, and reports on stdout.

It can write two pages from this repository's source, and says so when it is asked for another.
"""

import ast
import re
import subprocess
import sys
from pathlib import Path


def modules() -> tuple[str, str]:
    rows = []
    for path in sorted(Path("layered").rglob("*.py")):
        summary = (ast.get_docstring(ast.parse(path.read_bytes())) or "").partition("\n")[0]
        rows.append(f"| `{path}` | {summary} |")
    page = "\n".join(["# Modules", "", "| Module | Job |", "|---|---|", *rows])
    return page, f"Listed {len(rows)} modules from their docstrings."


def commands() -> tuple[str, str]:
    from layered.cli.main import COMMANDS

    parts = []
    for name in (name for group in COMMANDS.values() for name in group):
        text = subprocess.check_output(["layered", name, "--help"], text=True)
        parts.append(f"## {name}\n\n```\n{text}```")
    return "\n\n".join(["# Commands", *parts]), f"Collected the help of {len(parts)} commands."


def main() -> None:
    asked = re.search(r"^# Task: Write (docs/(modules|commands)\.md)$", sys.stdin.read(), re.M)
    if not asked:
        print("Status: failed\n\nI can only write docs/modules.md and docs/commands.md.")
        return
    page, summary = {"modules": modules, "commands": commands}[asked[2]]()
    Path(asked[1]).write_text(page + "\n", encoding="utf-8")
    print(f"Status: done\n## Summary\n{summary}\n## Outputs\n- `{asked[1]}`")


if __name__ == "__main__":
    main()
