"""The protocol's formats, written exactly, and the errors that make a document invalid."""

import pytest

from layered import Result, State, Task, parse, render
from layered.contracts import models as m


def test_a_chinese_task():
    task = Task(
        language="zh",
        title="修复日期",
        id="T-20260101-01",
        type="implement",
        priority="P1",
        background="时区错了。",
        goal="测试通过。",
        inputs=[m.Input("src/dates.py", "出错的模块")],
        constraints=["不加依赖"],
        criteria=[m.Criterion("测试通过", command="pytest -q")],
    )
    assert render(task) == (
        "# 任务: 修复日期\n\n## 元信息\n- **任务 ID**: T-20260101-01\n- **类型**: 实施\n"
        "- **优先级**: P1\n\n## 背景\n时区错了。\n\n## 目标\n测试通过。\n\n"
        "## 输入文件\n- `src/dates.py` — 出错的模块\n\n## 约束\n- 不加依赖\n\n"
        "## 完成标准\n- [ ] 测试通过: `$ pytest -q`\n"
    )


def test_a_chinese_result():
    result = Result(
        language="zh", title="修复", id="T-1", status="partial", time="00:05", summary="一半。"
    )
    result.outputs, result.suggestions = [m.Output("补丁", "a.py", "a|b")], ["继续"]
    assert render(result) == (
        "# 任务结果: 修复\n\n## 元信息\n- **任务 ID**: T-1\n- **状态**: ⚠️ 部分完成\n"
        "- **执行时间**: 00:05\n\n## 产出摘要\n一半。\n\n"
        "## 详细产出\n| 产出 | 位置 | 说明 |\n|------|------|------|\n| 补丁 | a.py | a\\|b |\n\n"
        "## 发现的问题\n| 问题 | 严重度 | 建议处理 |\n|------|--------|----------|\n\n## 后续建议\n- 继续\n"
    )


def test_a_chinese_state():
    state = State(
        language="zh",
        updated="2026-01-01 09:00",
        goals=[m.Goal("发布")],
        completed=[m.Completed("T-1", "修复", "✅", "a.py")],
        current=[m.Current("T-2", "进行中", "09:30")],
        queue=[m.Queued(None, "写文档")],
        blockers=["等密钥"],
    )
    assert render(state) == (
        "# 会话状态快照\n\n> 最后更新: 2026-01-01 09:00\n\n## 今日目标\n- [ ] 发布\n\n"
        "## 已完成任务\n| ID | 标题 | 状态 | 产出 |\n|----|------|------|------|\n| T-1 | 修复 | ✅ | a.py |\n\n"
        "## 当前任务\n- **ID**: T-2\n- **状态**: 进行中\n- **预计完成**: 09:30\n\n"
        "## 待执行任务队列\n1. 写文档\n\n## 阻塞项\n- 等密钥\n"
    )


def test_the_json_keys():
    common = {"kind", "language", "options", "extra", "diagnostics"}
    keys = {kind: set(parse("", kind).to_json()) - common for kind in ("task", "result", "state")}
    assert keys == {
        "task": {
            "title",
            "id",
            "type",
            "priority",
            "background",
            "goal",
            "constraints",
            "inputs",
            "criteria",
        },
        "result": {
            "title",
            "id",
            "status",
            "time",
            "summary",
            "suggestions",
            "outputs",
            "problems",
            "verification",
        },
        "state": {"updated", "goals", "blockers", "completed", "current", "queue"},
    }


@pytest.mark.parametrize(
    ("line", "commands"),
    [
        pytest.param("- [ ] passes: `$ pytest -q`", ["pytest -q"], id="marked"),
        pytest.param("- [ ] ``$ echo `date` | wc``", ["echo `date` | wc"], id="inner-backticks"),
        pytest.param("- [ ] `$ a` and `$ b`", ["a", "b"], id="two"),
        pytest.param("- [ ] `$ make\n      test`", ["make test"], id="wrapped"),
        pytest.param("- [ ] `pytest -q` passes", [], id="plain-code"),
        pytest.param("- [ ] ~~`$ rm x`~~", [], id="struck-out"),
        pytest.param("- [ ] ok <!-- `$ rm x` -->", [], id="inline-comment"),
        pytest.param("<!--\n- [ ] `$ rm x`\n-->", [], id="block-comment"),
        pytest.param("- [ ] ok\n\n      ```\n      - [ ] `$ rm x`\n      ```", [], id="fence"),
        pytest.param("- [ ] ok\n## Constraints\n- `$ rm x`", [], id="another-section"),
    ],
)
def test_only_a_marked_span_in_a_criterion_is_a_command(line, commands):
    assert parse(f"# Task: x\n## Completion criteria\n{line}\n").document.commands == commands


def test_options_stand_in_front_matter_or_as_metadata_lines():
    front = (
        "---\nagent: no\nafter: [001, T-2]\ntimeout: 1h30m\nprotect: ['**/a.py']\n---\n# Task: x\n"
    )
    lines = "# 任务: x\n## 元信息\n- **agent**: no\n- **依赖**: 001、T-2\n- **超时**: 1h30m\n- protect: `**/a.py`\n"
    expected = m.TaskOptions(agent="no", after=["001", "T-2"], timeout="1h30m", protect=["**/a.py"])
    assert parse(front).document.options == parse(lines).document.options == expected


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("", 1, "empty"),
        ("# Task:\n", 1, "no title"),
        ("# Task: x\n- **Task ID**: ../x\n", 2, "cannot name a folder"),
        ("# Task: x\nPriority: P0\nPriority: P2\n", 3, "two different values"),
        ("---\nattempts: many\n---\n# Task: x\n", 2, "many"),
        ("---\nmode: turbo\n---\n# Task: x\n", 2, "unknown mode"),
        ("---\na: 1\nafter: [x\n---\n# Task: x\n", 4, "front matter"),
        ("# Task: x\n## Criteria\n- [ ] `$ rm -rf build", 3, "cut short"),
        ("# Task result: x\nStatus: done\n", 1, "where a task is expected"),
    ],
)
def test_an_error_names_the_line_the_cause_and_a_fix(text, line, cause):
    found = [error for error in parse(text, "task").errors if cause in error.message]
    assert [(error.line, bool(error.fix)) for error in found] == [(line, True)]
