"""session-state.md, kept by the strategist and the guardian together."""

import os
import random
import shutil
import time

import pytest

from layered.store import saves
from layered.store.workspace import STATE, Workspace
from layered.strategic.session_state.state_file import bring_up_to_date
from layered.strategic.session_state.state_text import StateText, merge
from layered.system.disk import digest
from tests.support.project import wait_for
from tests.support.real_clis import require

HAND_KEPT = """\
# 会话状态快照

> 最后更新: 2020-01-01 10:00

---

## 今日目标

- [x] 调研 ✅
- [ ] 发布

## 已完成任务

| ID | 标题 | 状态 |
|----|------|------|
| {today}-04 | 调研 | ✅ |

## 心得

先写测试。

## 待执行任务队列

1. ~~{today}-04: 调研~~ ✅
2. **T-20200101-05**: 写发布说明 ← 当前
3. 打标签
   - 用 v1
   - [ ] 有文件: `$ test -f work.txt`

## 阻塞项

无
"""


def save(project, text):
    (project.ws / "session-state.md").write_text(text)
    bring_up_to_date(Workspace(project.ws))
    return project.read("session-state.md")


def queue(project):
    return [entry.title for entry in Workspace(project.ws).refresh().queue()]


def with_lines(text, section, *lines):
    return text.replace(f"## {section}\n", "\n".join([f"## {section}", *lines, ""]))


def test_typed_lines_become_tasks_and_get_their_ids_in_place(project):
    project.add("Added")

    text = save(
        project, with_lines(project.read("session-state.md"), "Queue", "- Typed", "  - a note")
    )

    assert queue(project) == ["Typed", "Added"]
    typed = project.state_file()["queue"][0]["id"]
    assert f"## Queue\n- {typed}: Typed\n  - a note\n1. " in text
    assert "a note" in project.read(f"tasks/{typed}/task.md")


def test_reorder_strike_delete_reword_and_copy(project):
    a, b, c, d = (project.add(title) for title in "ABCD")
    head = project.read("session-state.md").partition("## Queue")[0]
    lines = f"1. {d}: D again\n1. {d}: D\n2. ~~{b}: B~~\n3. {a}: A, better\n   - [ ] `$ true`\n"

    text = save(project, f"{head}## Queue\n{lines}\n## Blockers\n- my own\n")

    assert queue(project) == ["D again", "D", "A, better"]
    assert [project.states()[task] for task in (b, c)] == ["cancelled"] * 2
    assert project.json("show", a, "--json")["task"]["criteria"][0]["command"] == "true"
    assert f"~~{b}: B~~" in text
    assert project.state_file()["blockers"] == ["my own"]

    project("retry", b)
    save(project, project.read("session-state.md") + "- another\n")
    assert queue(project)[-1] == "B"


def test_an_old_buffer_loses_nothing_and_repeats_nothing(project):
    project.agent()
    finished = project.add("Finished")
    old = save(project, with_lines(project.read("session-state.md"), "Goals", "- [ ] ship"))
    old = with_lines(old, "Queue", "- Typed once")
    save(project, old)
    project("run")
    project.add("Added since")
    newer = project.read("session-state.md").replace("- [ ] ship", "- [x] ship\n- [ ] rest")
    save(project, newer + "\n## Mine\nA thought.\n")

    text = save(project, with_lines(old, "Queue", "- From the old buffer"))

    assert sorted(queue(project)) == ["Added since", "From the old buffer"]
    assert project.states()[finished] == "done"
    state = project.state_file()
    assert state["goals"] == [{"text": "ship", "checked": True}, {"text": "rest", "checked": False}]
    assert len(state["completed"]) == 2
    assert "## Mine\nA thought.\n" in text


def test_an_old_buffer_does_not_undo_a_newer_order(project):
    a, b = project.add("A"), project.add("B")
    old = save(project, project.read("session-state.md") + "- x\n")
    save(project, old.replace(f"{a}: A", "@").replace(f"{b}: B", f"{a}: A").replace("@", f"{b}: B"))

    save(project, old + "- y\n")

    assert queue(project) == ["B", "A"]


def test_an_edit_that_came_too_late_is_kept(project):
    project.agent()
    project.add("Quick")
    old = project.read("session-state.md")
    project("run")

    save(project, old.replace(": Quick\n", ": Quick\n   - mind the cache\n"))

    assert "came after" in project.state_file()["blockers"][0]
    assert "mind the cache" in next((project.ws / "kept").iterdir()).read_text()


@pytest.mark.parametrize("damage", ["empty", "cut-short", "deleted"])
def test_a_half_written_file_withdraws_nothing(project, damage):
    project.add("A"), project.add("B")
    text = project.read("session-state.md")
    (project.ws / "session-state.md").write_text(
        text[: text.index("2. T-")] if damage == "cut-short" else ""
    )
    if damage == "deleted":
        (project.ws / "session-state.md").unlink()

    bring_up_to_date(Workspace(project.ws))

    assert [row["text"] for row in project.state_file()["queue"]] == queue(project) == ["A", "B"]


def test_a_broken_file_is_named_left_alone_and_stops_nothing(project):
    project.agent()
    project.add()
    broken = project.read("session-state.md") + "<<<<<<< HEAD\n"
    (project.ws / "session-state.md").write_text(broken)

    run = project("run", code=1)

    assert "conflict markers" in run.stderr
    assert "1 done" in run.stdout
    assert project.read("session-state.md") == broken


def test_a_hand_kept_file_is_taken_over_with_its_text_encoding_and_line_ends(project):
    project.agent()
    today = time.strftime("T-%Y%m%d")
    original = HAND_KEPT.format(today=today)
    (project.ws / "session-state.md").write_bytes(original.replace("\n", "\r\n").encode("utf-16"))

    project("run")

    assert project.states() == {"T-20200101-05": "done", f"{today}-05": "done"}
    text = (project.ws / "session-state.md").read_bytes().decode("utf-16")
    assert "\n" not in text.replace("\r\n", "")
    gone = [line for line in original.splitlines() if line not in text.splitlines()]
    assert gone[1:] == original.splitlines()[24:28], "only the time, and the tasks that have run"
    assert [row["status"] for row in project.state_file()["completed"]] == [
        "✅",
        "✅ (仅自述)",
        "✅ (经检查)",
    ]


@pytest.mark.parametrize("editor", ["in-place", "rename", "vim"])
def test_a_writer_racing_the_strategist_loses_no_edit(project, editor):
    project.configure(rest="150ms")
    project.agent()
    project.start("run", "--watch")
    project.wait_for_executors()
    path, pause, count = project.ws / "session-state.md", random.Random(1), 15

    for number in range(count):
        goal, task = f"- [ ] goal {number}", f"- task {number}"
        if editor == "vim":
            vim = require(shutil.which("vim"), "vim is not installed")
            keys = [f"/^## Goals/put ='{goal}'", f"/^## Queue/put ='{task}'", "wq!"]
            arguments = [
                "-u",
                "NONE",
                "-N",
                "-n",
                "-es",
                *(part for key in keys for part in ("-c", key)),
            ]
            arguments += ["--cmd", "set bkc=no shm+=W", path]
            for _ in range(3):  # Vim refuses with E949 if the file changes as it opens it.
                # It asks if the file has changed. With no answer, it exits 0 and saves nothing.
                done = project(*arguments, program=vim, input="y\n", code=None)
                if done.returncode == 0:
                    break
            assert done.returncode == 0, done.stderr
        else:
            text = with_lines(with_lines(path.read_text(), "Goals", goal), "Queue", task)
            time.sleep(pause.random() * 0.1)  # The buffer grows old.
            (project.ws / ".swap" if editor == "rename" else path).write_text(text)
            if editor == "rename":
                os.replace(project.ws / ".swap", path)
        time.sleep(pause.random() * 0.4)

    wait_for(lambda: len(project.state_file()["completed"]) >= count, 60)
    state = project.state_file()
    assert sorted(row["title"] for row in state["completed"]) == sorted(
        f"task {n}" for n in range(count)
    )
    assert sorted(row["text"] for row in state["goals"]) == sorted(
        f"goal {n}" for n in range(count)
    )
    assert len(project.prompts()) == len(project.states()) == count


def test_a_displaced_save_that_is_finished_during_a_sweep_is_taken(project):
    ws, path, taken = Workspace(project.ws), project.ws / STATE, []
    path.write_bytes(b"first save")
    os.utime(path, (1, 1))
    ws.disk.exchange(STATE, b"ours", expected="")
    with path.open("r+b", buffering=0) as editor:
        ws.disk.exchange(STATE, b"ours again", expected=digest(b"ours"))
        time.sleep(2 * ws.settings.rest)

        def take(file):
            if not taken:
                editor.write(b"second save")
            taken.append(file.data)

        wait_for(lambda: not saves.sweep(ws, STATE, take))

    assert taken == [b"first save", b"second save"]


def state_with(goals):
    text = "# Session State\n\n## Goals\n" + "".join(f"- [ ] {goal}\n" for goal in goals)
    return StateText(text.encode(), lambda name: None)


def lines_with(goals):
    return [line.text for line in state_with(goals).guardian_lines()]


@pytest.mark.parametrize(
    ("base", "newer", "saved", "merged"),
    [
        ("abc", "bca", "abcd", "abcd"),
        ("abc", "cab", "dabc", "abcd"),
        ("axyb", "cxya", "axyb", "acxy"),
    ],
)
def test_a_line_that_moved_under_an_old_buffer_is_kept_once(base, newer, saved, merged):
    text = merge(lines_with(base), lines_with(newer), state_with(saved)).decode()
    assert sorted(line[-1] for line in text.splitlines() if line.startswith("- ")) == list(merged)


def test_a_merge_keeps_each_line_once_however_the_lines_moved():
    chance = random.Random(1)

    def edited(goals):
        goals = [*goals, *chance.sample("vwxyz", chance.randrange(4))]
        return chance.sample(goals, len(goals))

    for _ in range(300):
        base = list("abcde")
        newer, saved = edited(base), edited(base)

        merged = merge(lines_with(base), lines_with(newer), state_with(saved)).decode().splitlines()

        assert sorted(merged) == sorted(lines_with({*newer, *saved})), (newer, saved)
