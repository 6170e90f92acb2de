"""Tasks that a person saves in current-task.md, or edits in their records."""

import pytest

from tests.support.project import DONE, wait_for

SLOT = "workspace/current-task.md"
GATED = (
    f'case "$PROMPT" in *"Task: Slow"*) until test -f $NOTES/go; do sleep 0.05; done;; esac; {DONE}'
)


def titles(project):
    return [prompt.partition("# Task: ")[2].partition("\n")[0] for prompt in project.prompts()]


def start_slow_task(project):
    project.agent(GATED)
    task = project.add("Slow")
    run = project.start("run")
    wait_for(project.prompts)
    return task, run


def test_a_save_gets_an_id_and_keeps_its_encoding_and_line_ends(project):
    project.agent()
    text = "# 任务: 整理\r\n\r\n## 元信息\r\n- **类型**: 实施\r\n\r\n<!-- 我的注释 -->\r\n"
    (project.root / SLOT).write_bytes(text.encode("gb18030"))

    project("run")

    (task,) = project.states()
    expected = "---\r\ndispatch: 1\r\n---\r\n" + text.replace(
        "息\r\n", f"息\r\n- **任务 ID**: {task}\r\n"
    )
    assert (project.root / SLOT).read_bytes() == expected.encode("gb18030")


@pytest.mark.parametrize(
    ("text", "code"),
    [
        pytest.param("---\ndraft: true\n---\n# Task: Not yet\n", 0, id="draft"),
        pytest.param("# Task: Not yet\n\nStatus: draft\n", 0, id="status-draft"),
        pytest.param("# Task: Half\n## Goal\n<what should exist>\n", 1, id="placeholder"),
        pytest.param("# Task: Half\n## Criteria\n- [ ] `$ rm -rf build", 1, id="cut-off"),
    ],
)
def test_an_unready_save_starts_nothing_stays_and_stops_nothing_else(project, text, code):
    project.agent()
    project.write(SLOT, text)
    project.add("Other")

    assert "current-task.md:" in project("run", code=code).stderr

    assert titles(project) == ["Other"]
    assert project.read("current-task.md") == text


def test_a_save_starts_only_once_it_has_rested(project):
    project.configure(rest="400ms")
    project.agent()
    project.start("run", "--watch")
    project.wait_for_executors()

    with (project.root / SLOT).open("w", buffering=1) as editor:
        editor.write("# Task: Clean\n## Goal\nDelete build\n")
        project.finish(project.start("0.6", program="sleep"))
        editor.write("/tmp only.\n")

    project.wait_until_settled()
    assert "/tmp only." in project.prompts()[0]


def test_a_finished_task_does_not_run_again_when_annotated_or_saved_from_an_old_buffer(project):
    project.agent()
    original = "# Task: Once\n## Completion criteria\n- [ ] fine\n"
    project.write(SLOT, original)
    project("run")
    annotated = project.read("current-task.md").replace("[ ]", "[x]") + "\n## Notes\nWent well.\n"

    for text in annotated, original:
        project.write(SLOT, text)
        project("run")

    assert titles(project) == ["Once"]


def test_a_different_task_under_a_used_id_asks(project):
    project.agent()
    first = project.add("First")
    project("run")
    project.write(SLOT, project.read("current-task.md").replace("First", "Second"))

    project("run", code=3)
    assert project.request()["kind"] == "reused"
    project("answer", "R-1", "new")
    project("run")

    assert titles(project) == ["First", "Second"]
    assert project.result(first)["title"] == "First"


def test_a_save_stops_the_agent_at_once_and_the_task_goes_on_from_the_whole_text(project):
    project.configure(rest="400ms")
    project.agent(f'case "$PROMPT" in *"is unused"*) {DONE};; *) touch begun; sleep 60;; esac')
    project.write(SLOT, "Delete every export\n")
    project.start("run", "--watch")
    wait_for((project.root / "begun").exists)
    project.write("mine.txt", "the guardian's")

    project.write(SLOT, "Delete every export that is unused\n")
    wait_for(lambda: project.journal("settled"))

    kinds = [line["type"] for line in project.journal()]
    assert kinds.index("cancelling") < kinds.index("edited")
    assert "-Delete every export\n+Delete every export that is unused" in project.prompts()[1]
    (task,) = project.states()
    assert project.result(task)["options"]["attempt"] == 1
    assert (project.root / "mine.txt").exists()


def test_a_task_that_is_saved_as_a_draft_during_the_work_goes_to_no_other_lane(project):
    task, run = start_slow_task(project)
    project.write(SLOT, project.read("current-task.md") + "\nStatus: draft\n")

    project.finish(run, 1)
    assert (titles(project), project.states()) == (["Slow"], {task: "waiting"})


def test_a_save_that_takes_words_away_while_an_agent_could_write_needs_a_yes(project):
    _, run = start_slow_task(project)
    project.write(SLOT, project.read("current-task.md").replace("Task: Slow", "Task: Slo"))

    project.finish(run, 3)
    assert project.request()["kind"] == "commands"


def test_a_loose_check_is_taken_or_asked_about(project):
    project.agent()
    project.configure(checks={"final": ["ls README.md"]})
    text = "# Task: Pad\nCheck: ls README.md\n## Criteria\n- [ ] `touch ran`\n"
    project.write(SLOT, text)

    assert "Is `touch ran` a check?" in project("run", code=3).stderr
    assert "touch ran" in project.state_file()["blockers"][0]
    assert project.prompts() == []
    project("answer", "R-1", "check")
    project("run")

    rows = project.result(*project.states())["verification"]
    assert [row["verdict"] for row in rows[:2]] == ["checked", "checked"]
    assert (project.root / "ran").exists()


def test_a_mended_title_does_not_run_a_finished_task_again(project):
    project.agent()
    for title in "Pad teh cents", "Pad the cents":
        project.write(SLOT, f"# Task: {title}\n## Goal\nFive cents show as 05.\n")
        project("run")

    assert titles(project) == ["Pad teh cents"]
    assert [row["title"] for row in project.json("list", "--json")] == ["Pad the cents"]


def test_a_save_over_a_busy_lane_runs_next(project):
    _, run = start_slow_task(project)
    project.add("Urgent", "--priority", "P0")
    project.write(SLOT, "# Task: Saved\n")
    wait_for(lambda: project.journal("saved"))

    (project.notes / "go").touch()

    project.finish(run)
    assert titles(project) == ["Slow", "Saved", "Urgent"]


def test_edits_to_queued_records_take_effect_and_a_broken_one_stops_nothing_else(project):
    _, run = start_slow_task(project)
    broken, plain, raised = (project.add(title) for title in ("Broken", "Plain", "Raised"))
    for task, old, new in (
        (broken, "P1", "P9"),
        (raised, "P1", "P0"),
        (plain, "## Goal", "## Goal\nIn red."),
    ):
        path = f"tasks/{task}/task.md"
        project.write(f"workspace/{path}", project.read(path).replace(old, new))
    wait_for(lambda: len(project.journal("edited")) == 2)
    (project.notes / "go").touch()

    project.finish(run, 1)

    assert titles(project) == ["Slow", "Raised", "Plain"]
    assert "In red." in project.prompts()[2]
    assert f"tasks/{broken}/task.md:6: error" in project.state_file()["blockers"][0]


def test_a_check_that_the_guardian_edits_while_nothing_runs_needs_no_approval(project):
    project.agent()
    project.add("First")
    path = f"tasks/{project.add('Second', '--check', 'false')}/task.md"
    project.write(f"workspace/{path}", project.read(path).replace("false", "true"))

    assert "1 done and checked" in project("run").stdout


def test_a_task_that_was_done_before_the_takeover_is_checked_and_not_done_again(project):
    project.agent()
    project.write(SLOT, "# Task: Old\nID: T-20200101-01\n## Criteria\n- [ ] `$ true`\n")
    project.write("workspace/task-result.md", "ID: T-20200101-01\nStatus: done\n")

    assert "1 done and checked" in project("run").stdout
    assert project.prompts() == []


def test_a_link_in_the_slot_is_named_and_not_followed(project):
    project.agent()
    target = project.write("../elsewhere.md", "# Task: Outside\n")
    (project.root / SLOT).symlink_to(target)
    project.add("Inside")

    assert "not a regular file" in project("run", code=1).stderr

    assert titles(project) == ["Inside"]
    assert target.read_text() == "# Task: Outside\n"


def test_new_reopens_the_editor_with_the_problems_and_then_queues(project):
    editor = project.write(
        "../editor.sh",
        """
        cat "$1" > $NOTES/seen
        if grep -q 'error' "$1"; then sed -i 's/P7/P0/' "$1"
        else sed -i 's/<short title>/From the editor/; s/P1/P7/' "$1"; fi""",
    )

    task = project("new", EDITOR=f"sh {editor}").stdout.strip()

    assert "line 5: error: unknown priority 'P7'" in project.note("seen")
    assert project.json("list", "--json")[0]["title"] == "From the editor"
    assert "<!--" not in project.read(f"tasks/{task}/task.md")


def test_new_gives_up_without_losing_text(project):
    assert "no task was written" in project("new", code=1, EDITOR="true").stderr
    editor = "sed -i 's/<short title>/Keep me/; s/P1/P7/'"

    assert "your text is kept" in project("new", code=1, EDITOR=editor).stderr

    assert "Keep me" in next((project.ws / "kept").iterdir()).read_text()
    assert project.states() == {}
