"""docs/tutorial.md, typed as it stands."""

import re
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]


def pattern_of(shown):
    lines = [
        r"(?:.*\n)*" if line == "…" else re.escape(line) + r"\n" for line in shown.splitlines()
    ]
    return re.sub(r"\d+\\\.\ds", r"[\\d.]+s", "".join(lines))


def test_each_command_prints_what_the_tutorial_shows(bare):
    text = (ROOT / "docs/tutorial.md").read_text().replace("20260105", time.strftime("%Y%m%d"))
    typed = "".join(re.findall(r"```console\n(.*?)```", text, re.S))
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", typed, re.M)
    assert len(steps) > 10
    folder = ROOT
    for command, shown in steps:
        script = f'set -e; {{ {command}; }} 2>&1; pwd > "$NOTES/folder"'
        done = subprocess.run(
            ["bash", "-c", script],
            cwd=folder,
            env=bare.env,
            input="",
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout
        assert re.fullmatch(pattern_of(shown), done.stdout), f"$ {command}\n{done.stdout}"
        folder = bare.note("folder").strip()
