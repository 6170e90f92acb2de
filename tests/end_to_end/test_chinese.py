"""A Chinese workspace speaks Chinese, and its suggested commands work as printed."""

import re
import subprocess

from tests.support.project import DONE

ENGLISH = re.compile(r"\b(the|is|are|and|to|of|for|not|done|queued|failed|error|warning)\b", re.I)


def test_a_day_in_chinese(bare):
    said = [bare("init", "--lang", "zh")]
    bare.configure(language="zh", attempts=1)
    bare.agent(DONE)
    said.append(bare("add", "写文件", "--check", "test -f work.txt"))
    said.append(bare("add", "做不到", "--check", "false"))
    said.append(bare("run", code=1))
    for command in "status", "list", "inbox", "doctor", "report", "budget", "clean", "show":
        said.append(bare(command, code=None))
    said += [
        bare("retry", "T-1", code=2),
        bare.mad("new", "选哪个？", "-p", "甲,乙"),
        bare.mad("list"),
    ]
    lines = [line for done in said for line in (done.stdout + done.stderr).split("\n")]
    # What the scripted agent wrote, and what is typed, is not ours to translate.
    ours = [re.sub(r"`.*?`|Status: done|/\S+", "", line) for line in lines]
    assert [line for line in ours if ENGLISH.search(line)] == []
    assert [row["state"] for row in bare.json("list", "--json")] == ["done", "failed"]


def test_help_follows_the_locale(project):
    assert "不做任何询问" in project("run", "--help", LANG="zh_CN.UTF-8").stdout
    project.configure(language="zh")
    assert "Ask nothing" in project("run", "--help").stdout


def test_an_agents_options_stay_its_own_and_each_hint_runs(project):
    project.configure(language="zh")
    project("ask", "哪个？", "--option", "allow", "--option", "it's two words", "--no-wait")
    hints = re.findall("→ (.*)", project("inbox").stdout)
    assert hints[0] == "layered answer R-1 allow"
    subprocess.run(hints[1], shell=True, cwd=project.root, env=project.env, check=True)
    assert project.journal("answered")[0]["option"] == "it's two words"
