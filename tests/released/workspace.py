"""Puts the workspace that add70a9 wrote into a scratch project."""

import shutil
import subprocess
from pathlib import Path

from layered.store.workspace import Workspace

FORMAT_1 = Path(__file__).with_name("format-1")
AGENT = """
case $LAYERED_ROLE in
    review) echo "1: pass - seen"; exit;;
    plan) echo "Goals: met"; exit;;
    collab|discuss) printf 'Status: done\\nPosition: x\\nOpinion: agree\\nConfidence: 1\\n'; exit;;
esac
name=$(printf "%s" "$PROMPT" | sed -n "s/^# Task: //p" | head -1)
echo whole >> "$name.txt"
case $name in failed|unlanded) echo $name > mended;; esac
echo "Status: done"
"""


def unpack(project):
    """Returns the ID of each task by its title. Its agents run the script above."""
    shutil.rmtree(project.root / ".git")
    project.git("init", "-q", "-b", "main")
    with (FORMAT_1 / "history.txt").open() as history:
        load = ["git", "fast-import", "--quiet"]
        subprocess.run(load, stdin=history, cwd=project.root, env=project.env, check=True)
    project.git("reset", "-q", "--hard")
    shutil.copytree(FORMAT_1 / "project", project.root, dirs_exist_ok=True)
    shutil.copytree(FORMAT_1 / "control", Workspace(project.ws).control.disk.root)
    project.agent(AGENT, "a")
    project.agent(AGENT, "b")
    shutil.copy(FORMAT_1 / "project/workspace/layered.toml", project.ws)
    return {row["title"]: row["id"] for row in project.json("list", "--json")}
