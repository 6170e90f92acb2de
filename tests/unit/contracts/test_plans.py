"""Plans in their common formats, as tables."""

import random
from contextlib import suppress
from pathlib import Path

import pytest

from layered.contracts.plans.finding import find_tasks, ticked
from layered.contracts.writer import render
from layered.errors import LayeredError

CASES = Path(__file__).parents[2] / "cases"


def read(name):
    return find_tasks((CASES / "plans" / name).read_bytes(), name, name)


@pytest.mark.parametrize(
    ("name", "starts", "after", "finished"),
    [
        ("ralphex-plan.md", ["Task 1", "Task 2"], [[], [0]], 0),
        ("ralphex-half-done.md", ["Task 2", "Task 3"], [[], [0]], 1),
        ("superpowers-plan.md", ["Task 1", "Task 2"], [[], [0]], 0),
        ("speckit-tasks.md", ["T001", "T002", "T003", "T004"], [[], [0], [0], [1, 2]], 0),
        ("speckit-closing-checklist.md", ["T001", "T002"], [[], [0]], 0),
        ("kiro-tasks.md", ["2.2", "2.3", "3.2"], [[], [0], [0]], 3),
        ("kiro-flat.md", ["1.1", "1.2"], [[], [0]], 0),
        ("other-marks.md", ["1.2", "1.3", "1.4", "1.5"], [[], [0], [1], [2]], 1),
        ("zh-plan.md", ["Task 1.1", "Task 1.2"], [[], [0]], 0),
        ("claude-plan-phases.md", ["Phase 1", "Phase 2", "Phase 3"], [[], [0], [1]], 0),
        ("claude-plan-verification.md", ["Write", "Answer"], [[], [0]], 0),
        ("prd.json", ["List", "Delete"], [[], [0]], 1),
        ("tasks.json", ["List", "Delete"], [[], [0]], 1),
        ("tasks-one-line.json", ["List", "Delete"], [[], [0]], 1),
    ],
)
def test_tasks_and_their_order(name, starts, after, finished):
    found = read(name)
    titles = [piece.task.title for piece in found.pieces]
    assert [title[: len(start)] for title, start in zip(titles, starts, strict=True)] == starts
    assert [[found.pieces.index(one) for one in piece.after] for piece in found.pieces] == after
    assert found.finished == finished


@pytest.mark.parametrize(
    ("name", "index", "has", "lacks"),
    [
        ("ralphex-plan.md", 1, ["Keep the old output", "$ test -f never-made"], "old logger"),
        ("superpowers-plan.md", 1, ["Tech Stack", "superpowers-plan.md"], "Write the parser"),
        ("speckit-tasks.md", 2, ["under 50 ms", "notes add hi"], "skeleton"),
        ("kiro-tasks.md", 0, ["Show a toast"], "Reject empty names"),
        ("zh-plan.md", 1, ["能导出 CSV", "没有遗留的", "整数分"], "所有测试通过"),
    ],
)
def test_what_a_task_takes_from_its_plan(name, index, has, lacks):
    text = render(read(name).pieces[index].task)
    assert [part for part in has if part not in text] == []
    assert lacks not in text


def titles_and_order(text):
    pieces = find_tasks(text.encode(), "plan.md", "plan.md").pieces
    return [(one.task.title, [pieces.index(other) for other in one.after]) for one in pieces]


@pytest.mark.parametrize("detail", ["Type:\n- `Note`", "Type: frontend", "**类型**：接口"])
@pytest.mark.parametrize("place", [0, 1])
def test_a_type_in_the_code_leaves_a_plan_its_order(detail, place):
    tasks = ["### Task 1: Store\n", "### Task 2: List\n"]
    tasks[place] += f"{detail}\n"
    text = "# Notes\n\n" + "\n".join(f"{task}\n- [ ] Write it\n" for task in tasks)
    assert titles_and_order(text) == [("Task 1: Store", []), ("Task 2: List", [0])]


def test_numbered_documents_keep_their_task_types():
    text = "## Task 1: Store\nType: draft\n\n## Task 2: List\nType: verify\n"
    pieces = find_tasks(text.encode(), "plan.md", "plan.md").pieces
    assert [piece.task.type for piece in pieces] == ["draft", "verify"]


@pytest.mark.parametrize("lead", ["It prints:", "**It prints:**", "_It prints:_", "**输出：**"])
def test_the_steps_of_a_quoted_file_are_no_tasks(lead):
    quoted = f"### Step 1: Start\n{lead}\n```\nready\n```\n\n### Step 2: Stop\n```sh\nexit\n```\n"
    quoted += "\n### Step 3: Leave\n"
    text = f"# Notes\n\n### Task 1: Guide\n\n```markdown\n{quoted}```\n\n### Task 2: Link it\n"
    assert titles_and_order(text) == [("Task 1: Guide", []), ("Task 2: Link it", [0])]


def test_short_spec_kit_numbers_keep_their_order():
    text = "- [ ] T01 Store\n- [ ] T02 [P] List\n- [ ] T003 [P] Find (depends on T02)\n"
    assert [after for _, after in titles_and_order(text)] == [[], [0], [0, 1]]


def test_open_boxes_that_are_no_steps_are_named():
    left_out = read("speckit-closing-checklist.md").left_out
    assert [one.text for one in left_out if one.why] == [
        "Every task names a file",
        "Every story can be tested alone",
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
def test_a_tick_changes_nothing_else(encoding):
    text = "# 记账应用的开发计划\r\n\r\n- [ ] 编写导出接口  \r\n- [ ] 补充使用文档\r\n"
    data = text.encode(encoding)
    key = find_tasks(data, "plan.md", "plan.md").pieces[1].key
    assert ticked(data, key) == text.replace("[ ] 补充", "[x] 补充").encode(encoding)


def test_shuffled_lines_never_crash_a_reader():
    lines = [line for path in sorted(CASES.glob("*/*.md")) for line in path.read_text().split("\n")]
    chance = random.Random(16)
    read_some = 0
    for _ in range(150):
        start = chance.randrange(len(lines))
        text = lines[start : start + 20] + chance.sample(lines, 6)
        with suppress(LayeredError):
            read_some += bool(find_tasks("\n".join(text).encode(), "plan.md", "plan.md").pieces)
    assert read_some > 50


@pytest.mark.parametrize("name", ["prd.json", "tasks.json", "tasks-one-line.json"])
def test_json_below_a_comment_is_refused_as_json(name):
    data = b"// Exported on Monday\n" + (CASES / "plans" / name).read_bytes()
    with pytest.raises(LayeredError, match="this JSON is not a plan"):
        find_tasks(data, name)


def test_a_json_plan_in_a_chats_fence_is_read():
    text = f"Here it is:\n\n```json\n{(CASES / 'plans/prd.json').read_text()}\n```\n"
    found = find_tasks(text.encode(), "reply", is_reply=True)
    assert [piece.task.title for piece in found.pieces] == ["List notes", "Delete a note"]


@pytest.mark.parametrize(
    ("line", "count", "limit"), [("- [ ] a\n", 5001, "5000"), ("a" * 1023 + "\n", 1025, "1 MiB")]
)
def test_a_limit_is_named(line, count, limit):
    with pytest.raises(LayeredError, match=limit):
        find_tasks((line * count).encode(), "plan.md")


@pytest.mark.parametrize(
    ("plan", "is_first"),
    [
        ("- [ ] T001 Write a failing test for export", True),
        ("## Tests First (TDD)\n- [ ] T001 [P] Contract test GET /users", True),
        ("- [ ] 先写失败的测试", True),
        ("- [ ] T001 Fix the failing date test", False),
        ("- [ ] T001 Add unit tests for export", False),
        ("- [ ] T001 Write a failing test, then implement export", False),
    ],
)
def test_a_plan_can_ask_for_tests_first(plan, is_first):
    (piece,) = find_tasks(plan.encode(), "plan.md", "plan.md").pieces
    assert (piece.task.options.tests == "first") == is_first


@pytest.mark.parametrize(
    ("title", "is_manual"),
    [
        ("Manual: click through checkout on staging", True),
        ("**Manual step:** rotate the key", True),
        ("Manual QA - try it on a phone", True),
        ("Manually verify the invoice", True),
        ("Print an invoice (manual)", True),
        ("[HUMAN] Sign the contract", True),
        ("手动：在预发环境走一遍结账", True),
        ("人工验证打印效果", True),
        ("打印一张发票（人工）", True),
        ("Manual refresh button", False),
        ("Update the manual: exports", False),
        ("Link to the [manual](docs/manual.md)", False),
        ("Call refresh(manual) on a click", False),
        ("人工审核功能", False),
        ("手动刷新按钮", False),
    ],
)
@pytest.mark.parametrize("form", ["## Step {}: {}\n", "- [ ] T00{} {}\n", "- [ ] 1.{} {}\n"])
def test_a_manual_step_is_passed_by(form, title, is_manual):
    text = "".join(form.format(*pair) for pair in enumerate(["Build", title, "Document"], 1))
    first, second, third = find_tasks(text.encode(), "plan.md").pieces
    assert (second.task.mode == "manual") == is_manual
    assert (second.after, third.after) == ([first], [first if is_manual else second])


@pytest.mark.parametrize(
    ("in_manual", "in_next", "waits"),
    [
        ("", "Depends on: Step 2", True),
        ("", "Do this after step 2.", True),
        ("", "步骤 2 完成后再做。", True),
        ("Do it before continuing.", "", True),
        ("确认后才能继续。", "", True),
        ("Non-blocking.", "Retry after 2 seconds.", False),
    ],
)
def test_a_manual_step_blocks_where_the_plan_says_so(in_manual, in_next, waits):
    text = f"## Step 1: A\n## Step 2: Manual: B\n{in_manual}\n## Step 3: C\n{in_next}\n"
    __, manual, last = find_tasks(f"{text}## Verification\n- fine".encode(), "plan.md").pieces
    assert (manual in last.after) == waits
    assert (len(manual.task.criteria), len(last.task.criteria)) == (0, 1)


def test_the_steps_under_a_manual_heading_are_manual():
    text = "## Build\n- [ ] Add it\n## Manual steps\n- [ ] Rotate the key\n"
    assert [p.task.mode for p in find_tasks(text.encode(), "plan.md").pieces] == ["solo", "manual"]


def test_a_prd_that_is_a_list():
    first, second = read("prd-as-a-list.json").pieces
    assert first.task.title == "An invoice can be downloaded"
    assert [one.text for one in second.task.criteria] == ["Open a draft", "Press Delete"]
    data = ticked((CASES / "plans/prd-as-a-list.json").read_bytes(), second.key)
    assert [piece.key for piece in find_tasks(data, "prd.json").pieces] == [first.key]
