"""Documents as people really write them."""

import codecs

import pytest

from layered import parse
from layered.contracts import patch, tidy

SHAPES = {
    "synonyms": "# Task: Fix\n- ID: T-1\n- Priority: high\n## Objective\nWork.\n## Acceptance Criteria\n- [ ] a\n- [ ] b",
    "numbered-emoji": "# 📋 任务: Fix\n## 1. 元信息\n- 任务 ID: T-1\n- 优先级: P0\n## 🎯 二、目标\nWork.\n## 3.1 验收标准（必须）\n- a\n- b",
    "case-order-level": "## TASK: Fix\n#### success criteria\n+ a\n+ b\n# GOAL\nWork.\n### metadata\nid: T-1\npriority: p0",
    "title-above": "<!-- v2 -->\n# Sprint 4\n\n# Task: Fix\nID: T-1\nPriority: P0\n## Goal\nWork.\n## Criteria\n* a\n* b",
    "blockquote": "# Task: Fix\n> **ID:** T-1  \n> **Priority**: P0\n\n---\n## Goal\nWork.\n---\n## Criteria\n1. a\n2) b",
    "table": "# Task: Fix\n| Field | Value |\n|---|---|\n| **ID** | `T-1` |\n| Priority | P0 |\n## Goal\nWork.\n## Criteria\n| Criterion |\n|--|\n| a |\n| b |",
    "table-across": "# Task: Fix\n｜ID｜优先级｜\n｜--｜--｜\n｜T-1｜P0｜\n## Goal\nWork.\n## Criteria\na\nb",
    "front-matter": "---\nid: T-1\npriority: P0\ntitle: Fix\n---\n## Goal\nWork.\n## Criteria\n- a\n- b",
    "full-width": "#任务：Fix\n-\u3000**任务ID：**Ｔ－１（急）\n-\u3000**优先级**：Ｐ０\n##\u3000目标\nWork.\n##完成标准\n1、a\n2、b",
    "one-line": "# Task: Fix\n**ID**: T-1 | **Priority**: P0\n## Goal\nWork.\n## Criteria\n- [] a\n- [ ]b",
    "in-a-fence": "```markdown\n# Task: Fix\nID: T-1\nPriority: P0\n## Goal\nWork.\n## Criteria\n- a\n- b\n```",
    "labels": "# Task: Fix\nID: T-1\nPriority: P0\n**Goal:** Work.\n\n**Acceptance criteria**\n- a\n- b",
    "underlined": "Task: Fix\n=========\nID: T-1\nPriority: P0\n\nGoal\n----\nWork.\n\nCriteria\n--------\n- a\n- b",
    "leading-rule": "---\n# Task: Fix\n\nID: T-1\nPriority: P0\n\n---\n## Goal\nWork.\n## Criteria\n- a\n- b",
}
ENCODINGS = {
    "utf-8-sig": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "gb18030": lambda text: text.encode("gb18030"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
}
shapes = pytest.mark.parametrize("text", SHAPES.values(), ids=SHAPES)


def values(data):
    parsed = parse(data, "task")
    task = parsed.valid("task.md")
    return task.title, task.id, task.priority, task.goal, [c.text for c in task.criteria]


@shapes
def test_every_shape_reads_the_same(text):
    assert values(text) == ("Fix", "T-1", "P0", "Work.", ["a", "b"])


@shapes
def test_fmt_keeps_the_values_and_satisfies_strict(text):
    data = text.encode()
    assert tidy.deviations(data, parse(data, "task"))

    tidied = tidy.tidied(data, parse(data, "task"))

    assert values(tidied) == values(data)
    assert tidy.deviations(tidied, parse(tidied)) == []


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("# Task result: x\nStatus: done (pending_ticket 42)\n", "pending_ticket 42"),
        ("# 任务: x\n类型: 批量实施\n", "批量实施"),
        ("# Task: x\n## Goal\n<!-- ask Mo first -->\nWork.\n", "ask Mo first"),
        ("# Task: x\n## Criteria (all mandatory)\n- a\n", "all mandatory"),
        ("# Task: x\n## Constraints\nThese hold:\n```\nno root\n```\n", "no root"),
        (
            "# Session state\n### Queue\n* ~~old~~\n* new\n  - detail\n",
            "## Queue\n* ~~old~~\n* new\n  - detail\n",
        ),
    ],
)
def test_fmt_loses_no_text(text, kept):
    tidied = tidy.tidied(text.encode(), parse(text))
    assert kept in tidied.decode()
    assert tidy.tidied(tidied, parse(tidied)) == tidied


@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
def test_a_patch_changes_one_field_and_no_other_byte(encode):
    text = "#任务：修复\n\n-  **任务 ID：**  T-1 \n<!-- 注释 -->\n## 其他\n\t保留"
    assert parse(encode(text)).document.title == "修复"
    assert patch.set_id(encode(text), "T-22") == encode(text.replace("T-1", "T-22"))


@shapes
def test_every_shape_can_be_patched(text):
    data = patch.set_option(patch.set_title(text.encode(), "New"), "task", "dispatch", 7)
    assert values(data) == ("New", *values(text)[1:])
    assert parse(data, "task").document.options.dispatch == 7


def test_free_prose_is_a_task():
    task = parse("Make the importer faster.\nIt takes a minute now.\n- [ ] `$ make bench`\n").valid(
        "x"
    )
    assert (task.title, task.commands) == ("Make the importer faster.", ["make bench"])
    assert task.goal.endswith("It takes a minute now.")


def test_headings_in_a_fence_are_not_sections_and_a_status_line_makes_no_result():
    task = parse(
        "# 任务: x\n## 元信息\n- **状态**: ✅ 已完成\n## 格式\n```\n## 完成标准\n- [ ] no\n```\n"
    ).valid("x")
    assert (task.criteria, task.extra.fields) == ([], {"状态": "✅ 已完成"})


@pytest.mark.parametrize(
    ("text", "severity", "cause"),
    [
        ("状态: ✅ 完成 | ⚠️ 部分完成 | ❌ 失败", "error", "not chosen"),
        ("Status: not done", "error", "'not done' does not say"),
        ("状态: 未完成", "error", "'未完成' does not say"),
        ("Status: ✅ failed", "error", "two statuses"),
        ("Status: done\n\nStatus: failed", "error", "two different statuses"),
        ("# Task: x\n<<<<<<< HEAD\na\n=======\nb\n>>>>>>> b", "error", "conflict markers"),
        ("# Task: x\n~~~\n## Criteria", "error", "never closed"),
        ("# 任务: <简短标题>", "error", "placeholder"),
        ("# Task: x\nID: T-YYYYMMDD-NN", "error", "placeholder"),
        ("# 任务: x\n## 完成标准\n- [ ] 标准 1", "error", "placeholder"),
        ("# 任务: x\n类型: 畅谈会 | 核查 | 起草 | 实施", "error", "not chosen"),
        ("# Task: x\nType: chore", "warning", "unknown type"),
        ("---\ntimout: 5m\n---\n# Task: x", "warning", "not an option"),
        ("# Task: x\n## Testing\n- [ ] `$ pytest`", "warning", "not marked as a check"),
        ("# Task: x\n## Criteria\n- [ ] `npm test` passes", "hint", "not marked as a check"),
        ("# Task: x\n## Criteria\n- [ ] $ pytest", "hint", "not marked as a check"),
    ],
)
def test_meaning_is_never_guessed(text, severity, cause):
    parsed = parse(text)
    assert [(found.severity, cause in found.message) for found in parsed.diagnostics] == [
        (severity, True)
    ]
    assert getattr(parsed.document, "status", None) is None


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        pytest.param("x" * (2**20 + 1), "1 MiB", id="size"),
        pytest.param(">" * 30_000 + " a\n" + "lazy\n" * 5000, "20 levels", id="quotes"),
        pytest.param("".join("  " * n + "- a\n" for n in range(30)), "20 levels", id="lists"),
        pytest.param("---\na: " + "[" * 5000 + "\n---\n", "20 levels", id="yaml"),
        pytest.param("---\na: &a [x]\nb: [*a, *a]\n---\n", "aliases", id="aliases"),
    ],
)
def test_a_limit_is_named(text, limit):
    assert any(limit in error.message for error in parse(text).errors)


def test_colour_codes_from_a_terminal_hide_no_structure():
    assert (
        parse("\x1b[1m# Task: Fix\x1b[0m\n\x1b[32m## Goal\x1b[0m\nWork.").document.goal == "Work."
    )


@pytest.mark.parametrize(
    "text",
    [
        "# Task: x\n｜ID｜优先级｜\n｜-｜-｜\n｜｜P0｜\n",
        "# Task: x\n| a | b |\n|-|-|\n| ID ||\n",
        "# Task: x\n- **ID**:\n",
    ],
)
def test_an_empty_id_is_filled(text):
    assert parse(patch.set_id(text.encode(), "T-9")).valid("x").id == "T-9"
