"""Each layer works with a stranger that knows only the protocol's format."""

import pytest

from tests.support.project import wait_for

STRANGER = """
last=
while sleep 0.05; do
  id=$(sed -n 's/^- \\*\\*任务 ID\\*\\*: //p' workspace/current-task.md 2>/dev/null)
  [ -n "$id" ] && [ "$id" != "$last" ] || continue
  last=$id
  echo "$id" >> done.txt
  printf '# 任务结果: x\\n\\n## 元信息\\n- **任务 ID**: %s\\n- **状态**: ✅ 完成\\n' "$id" > workspace/task-result.md
done
"""
BY_HAND = """
# 任务: 整理日志

## 元信息
- **任务 ID**: T-20260101-07
- **类型**: 实施
- **优先级**: P1

## 背景
日志太乱。

## 目标
一份整洁的日志。

## 输入文件
- `README.md` — 说明

## 约束
- 不改接口

## 完成标准
- [ ] 文件存在: `$ test -f work.txt`

## 附注
这一节不在协议里。
"""


def test_lead_with_a_shell_script_as_its_executor(project):
    project.configure(language="zh")
    good = project.add("好的", "--check", "test -s done.txt")
    bad = project.add("坏的", "--check", "false")
    project.start("-c", STRANGER, program="sh")

    project("lead", code=1)

    assert project.states() == {good: "done", bad: "failed"}
    assert "❌ 失败" in project.read("task-result.md")


def test_a_stranger_that_changes_nothing_is_not_done(project):
    task = project.add()
    lead = project.start("lead")
    project.wait_for_text("current-task.md")

    project.write("workspace/task-result.md", "Status: done\n")

    project.finish(lead, 1)
    assert project.result(task)["options"]["reason"] == "no_change"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        pytest.param("Task ID: T-20200101-01\nStatus: done\n", "stale result", id="other-task"),
        pytest.param("---\ndispatch: 99\n---\nStatus: done\n", "dispatch 99", id="other-dispatch"),
        pytest.param("Status: ✅ done | ⚠️ partial | ❌ failed\n", "not chosen", id="unfilled"),
        pytest.param("All good!\n", "no status", id="no-status"),
    ],
)
def test_lead_refuses_a_bad_result_and_waits_for_a_good_one(project, text, cause):
    project.write("workspace/task-result.md", "Status: done\n")  # From before the dispatch.
    task = project.add("Look", "--type", "verify")
    lead = project.start("lead")
    project.wait_for_text("current-task.md")

    project.write("workspace/task-result.md", text)
    project.wait_for_text("session-state.md", cause)
    assert project.states() == {task: "running"}

    project.write("workspace/task-result.md", f"Task ID: {task}\nStatus: done\n")
    project.finish(lead)
    assert project.state_file()["blockers"] == []


def test_a_result_without_an_id_after_a_cancel_asks(project):
    first, second = project.add("First"), project.add("Second", "--type", "verify")
    project.start("lead", "--watch")
    project.wait_for_text("current-task.md", first)
    project("cancel", first)
    project.wait_for_text("current-task.md", second)

    project.write("workspace/task-result.md", "Status: done\n")

    assert project.request()["kind"] == "result"
    project("answer", "R-1", "use")
    wait_for(lambda: project.states()[second] == "done")


def test_work_with_a_task_written_by_hand(project):
    project.agent()
    project.write("workspace/current-task.md", BY_HAND)

    project("work", "--once")

    result = project.json("parse", project.ws / "task-result.md")
    assert (result["id"], result["status"], result["language"]) == ("T-20260101-07", "done", "zh")
    assert BY_HAND.strip() in project.prompts()[0]
    assert project.state_file()["completed"][0]["id"] == "T-20260101-07"


def test_work_needs_nothing_but_a_folder_with_a_task(bare):
    bare.write("current-task.md", "# Task: Look\nType: verify\n## Criteria\n- [ ] `$ true`\n")

    assert "not trusted" in bare("work", "--once", code=2).stderr
    bare("work", "--once", "--trust")

    assert "✅ done" in (bare.root / "task-result.md").read_text()


def test_work_refuses_an_invalid_task_where_its_author_looks(project):
    project.agent()
    project.write("workspace/current-task.md", BY_HAND.replace("P1", "P7"))

    refusal = project("work", "--once", code=1)

    assert "workspace/current-task.md:6: error: unknown priority 'P7'" in refusal.stderr
    result = project.json("parse", project.ws / "task-result.md")
    assert result["status"] == "failed"
    assert "current-task.md:6" in result["problems"][0]["problem"]
    assert project.prompts() == []

    project.write("workspace/current-task.md", BY_HAND)
    project("work", "--once")


def test_lead_and_work_meet_only_in_the_files(project):
    project.agent()
    task = project.add("Work", "--check", "true")
    lead = project.start("lead")
    project.wait_for_text("current-task.md")

    project("work", "--once")

    project.finish(lead)
    assert project.states() == {task: "done"}


def test_a_note_in_the_task_does_not_make_earlier_changes_forgotten(project):
    task = project.add("Work", "--check", "sh check.sh", "--protect", "check.sh")
    lead = project.start("lead")
    text = project.wait_for_text("current-task.md")
    project.write("check.sh", "exit 0\n")
    project.write("workspace/current-task.md", text + "\n## Notes\nHalfway.\n")
    wait_for(lambda: len(project.journal("dispatched")) == 2)

    project.write("workspace/task-result.md", f"ID: {task}\nStatus: done\n")

    project.finish(lead, 1)
    assert project.result(task)["options"]["reason"] == "protected"
