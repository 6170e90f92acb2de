"""add --file."""

PLAN = """
# Release
<!-- - [ ] not this -->
## Build
- [x] Choose a name
  - [ ] Register it
- [ ] Write the exporter
  - streams rows

  - [ ] tests pass: `$ pytest -q`
- A note that is no task
* [ ] ~~Dropped~~
## Ship
1. [ ] Tag it
```
- [ ] nor this
```
"""
TWO = """
---
id: a
---
# Task 1: First
## Goal
One.

---
after: [a]
---
# Task 2: Second
- **Priority**: P0
"""
BACKLOG = """
---
id: APP-{number}
title: 'Number {number}: do it'
status: To Do
assignee: []
dependencies: {after}
priority: high
---

## Description

<!-- SECTION:DESCRIPTION:BEGIN -->
The why.
<!-- SECTION:DESCRIPTION:END -->

## Acceptance Criteria
<!-- AC:BEGIN -->
- [ ] #1 It works
<!-- AC:END -->
"""


def imported(project, *arguments, **options):
    done = project("add", "--file", *arguments, **options)
    return [
        project.json("show", name, "--json")["task"] for name in done.stdout.split()
    ], done.stderr


def test_a_checklist(project):
    tasks, _ = imported(project, project.write("plan.md", PLAN).name)

    assert [task["title"] for task in tasks] == ["Register it", "Write the exporter", "Tag it"]
    assert (tasks[1]["goal"], tasks[1]["criteria"][0]["command"]) == ("- streams rows", "pytest -q")
    assert tasks[2]["background"] == "From the plan: plan.md, Release > Ship"


def test_several_documents_in_a_pasted_reply(project):
    tasks, _ = imported(
        project, "-", input=f"Here is the plan:\n\n````markdown{TWO}````\nShall I go on?\n"
    )

    assert [(t["title"], t["goal"], t["options"]) for t in tasks] == [
        ("First", "One.", {}),
        ("Second", "", {"after": ["a"]}),
    ]


def test_one_bad_task_names_its_line_and_none_is_queued(project):
    project.write("two.md", TWO.replace("P0", "P5"))

    assert "two.md:12: error: unknown priority" in project("add", "--file", "two.md", code=1).stderr
    assert project.states() == {}


def test_backlog_files_with_their_dependencies(project):
    project.write("backlog/1.md", BACKLOG.format(number=1, after="[task-2, task-99]"))
    project.write("backlog/2.md", BACKLOG.format(number=2, after="[]"))

    (first, second), notes = imported(project, "backlog")

    assert (first["id"], first["title"], first["priority"]) == ("APP-1", "Number 1: do it", "P0")
    assert (first["options"], second["options"]) == ({"after": ["APP-2"]}, {})
    assert (first["goal"], first["criteria"][0]["text"]) == ("The why.", "It works")
    assert "will not wait for task-99" in notes


def test_fmt_mends_what_strict_names_and_keeps_the_encoding(bare):
    path = bare.root / "task.md"
    path.write_bytes("#任务：甲\r\n类型：实施\r\n### 验收标准\r\n* 好\r\n".encode("gb18030"))
    bare("check", path)
    assert "task.md:3: style:" in bare("check", "--strict", path, code=1).stdout

    bare("fmt", path)

    bare("check", "--strict", path)
    assert "## 完成标准\r\n- [ ] 好\r\n" in path.read_bytes().decode("gb18030")
    assert sorted(file.name for file in bare.root.iterdir()) == [".git", "README.md", "task.md"]


def test_fmt_leaves_an_invalid_file_alone(bare):
    path = bare.write("task.md", "# Task: x\n```\nopen\n")

    assert "never closed" in bare("fmt", path, code=1).stderr
    assert path.read_text() == "# Task: x\n```\nopen\n"
