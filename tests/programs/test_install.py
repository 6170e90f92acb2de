"""The product as a user gets it: installed, outside the checkout."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.real_clis import require

CHECKOUT = Path(__file__).parents[2]
WHEELS = CHECKOUT / ".tools/wheels"
SOURCES = ["layered", "templates", "workspace", "docs"]
FILES = ["pyproject.toml", "README.md", "LICENSE", ".gitignore"]


def copy_of_checkout(folder):
    for name in SOURCES:
        shutil.copytree(
            CHECKOUT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in FILES:
        shutil.copy(CHECKOUT / name, folder)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_does_the_main_job(bare, tmp_path, source):
    wheel = require(next(WHEELS.glob("layered_sessions-*.whl"), None), "no wheel: run `make test`")
    if source == "git":
        clone = copy_of_checkout(tmp_path / "clone")
        for words in ["init", "-q"], ["add", "-A"], ["commit", "-qm", "copy"]:
            bare.git("-C", str(clone), *words)
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "-q"]
    pip += ["--no-index", "--no-compile", "--find-links", WHEELS]
    subprocess.run(
        [*pip, wheel if source == "wheel" else f"git+file://{clone}"], env=bare.env, check=True
    )
    (bare.bin / "layered").unlink()
    (bare.bin / "layered").symlink_to(venv / "bin/layered")

    bare("init", "--lang", "zh")
    bare.configure(language="zh")
    bare.agent()
    bare("add", "Fix the failing date test", "--check", "test -f work.txt")

    assert "1 个完成且已证实" in bare("run").stdout
    assert "✅ 完成" in bare.read("task-result.md")


def test_make_run_catches_a_shortcut_and_proves_the_fix_each_time(bare):
    copy_of_checkout(bare.root)
    bare.commit()

    for _ in range(2):
        bare.finish(bare.start("workspace/demo.sh", program="sh"))

    story = ["were weakened", "failed the exam", "✅ done (1 of 1 requirements tested)\n"]
    assert re.findall("|".join(map(re.escape, story)), bare.note("background")) == story * 2
    assert bare.git("status", "--porcelain") == ""
