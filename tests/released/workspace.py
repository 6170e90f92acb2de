"""Puts a workspace that a release wrote into a scratch project."""

import shutil
import subprocess
from pathlib import Path

from layered.store.workspace import Workspace

IN_AN_EXAM = Path(__file__).with_name("format-3")  # Written by ab5e6e7.
# Written by add70a9 and by b2738fd, each with the same eight tasks, and with its templates.
FORMATS = [Path(__file__).with_name(f"format-{number}") for number in (1, 2)]
AGENT = """
case $LAYERED_ROLE in
    review) echo '{"requirements": [{"quote": "neat", "met": true}]}'; exit;;
    plan) echo "Goals: met"; exit;;
    collab|discuss) printf 'Status: done\\nPosition: x\\nOpinion: agree\\nConfidence: 1\\n'; exit;;
esac
name=$(printf "%s" "$PROMPT" | sed -n "s/^# Task: //p" | head -1)
echo whole >> "$name.txt"
case $name in failed|unlanded) echo $name > mended;; esac
echo "Status: done"
"""


def unpack(project, written=FORMATS[0]):
    """Returns the ID of each task by its title. Its agents run the script above."""
    shutil.rmtree(project.root / ".git")
    project.git("init", "-q", "-b", "main")
    with (written / "history.txt").open() as history:
        load = ["git", "fast-import", "--quiet"]
        subprocess.run(load, stdin=history, cwd=project.root, env=project.env, check=True)
    project.git("reset", "-q", "--hard")
    shutil.copytree(written / "project", project.root, dirs_exist_ok=True)
    shutil.copytree(written / "control", Workspace(project.ws).control.disk.root)
    project.agent(AGENT, "a")
    project.agent(AGENT, "b")
    shutil.copy(written / "project/workspace/layered.toml", project.ws)
    return {row["title"]: row["id"] for row in project.json("list", "--json")}
