"""Plans and chat replies, through the commands."""

import shlex

from tests.end_to_end.test_planning import MET, planner, plans, task
from tests.support.project import DONE
from tests.unit.contracts.test_plans import CASES


def case(name):
    return next(CASES.glob(f"*/{name}.md")).read_text()


def titles(project):
    return [row["title"] for row in project.json("list", "--json")]


def test_an_import_says_what_it_understood_and_adds_only_what_is_new(project):
    plan = project.write("tasks.md", case("speckit-tasks"))
    shown = project("add", "--file", plan, "--dry-run", "--check", "true")
    assert "spec-kit" in shown.stderr
    assert shown.stderr.count("$ true") == 4
    assert titles(project) == []

    ids = project("add", "--file", plan).stdout.split()
    assert project.json("list", "--json")[3]["after"] == ids[1:3]
    assert "Nothing is new" in project("add", "--file", plan).stderr
    plan.write_text(plan.read_text().replace("\n\n## Dep", "\n- [ ] T005 Add search\n\n## Dep"))
    project("add", "--file", plan)
    assert titles(project)[4:] == ["T005 Add search"]


def test_run_imports_a_plan_and_ticks_only_what_is_done(project):
    text = "# Plan\r\n\r\n- [ ] Write it  \r\n- [ ] Break it\r\n"
    (project.root / "plan.md").write_bytes(text.encode())
    project.commit()
    project.agent(f'case "$PROMPT" in *"Task: Break it"*) echo "Status: failed";; *) {DONE};; esac')
    project("run", "--file", "plan.md", "--tick", code=1)
    assert (project.root / "plan.md").read_bytes() == text.replace("[ ] W", "[x] W").encode()


def test_the_planner_splits_an_unclear_plan(project):
    project.write(
        "idea.md", "We want exports.\n\n## Thoughts\n\nCSV first.\n\n## Later\n\nThen JSON.\n"
    )
    assert "layered plan --from idea.md" in project("add", "--file", "idea.md", "--dry-run").stderr
    planner(project, f"<think>{task('draft')}</think>\n{task('csv')}Goals: open", MET)
    project("plan", "--from", "idea.md")
    assert titles(project) == ["csv"]
    assert "CSV first" in plans(project)[0]


def test_a_reply_without_a_task_queues_none(project):
    assert "no task" in project("add", "--reply", input=case("only-questions"), code=1).stderr
    assert titles(project) == []
    assert "one task" in project("add", "--file", "-", input=case("only-questions")).stderr


def test_a_pasted_state_is_applied(project):
    project("add", "--reply", input=case("state-and-task"))
    assert titles(project) == ["修复年份解析", "配置 CI"]
    assert [goal["text"] for goal in project.state_file()["goals"]] == ["修好日期解析", "补齐文档"]


def test_a_command_from_a_rendered_window_needs_approval(project):
    project.agent(DONE)
    assert "$ python test_dates.py" in project("add", "--reply", input=case("task-rendered")).stderr
    project("run", code=3)
    assert project.request()["kind"] == "commands"
    assert project.prompts() == []


def test_a_function_is_no_missing_file_and_a_wrong_id_is_named(project):
    project.write("dates.py", "")
    name = project.add("修复年份解析", "--check", "true")
    project("handoff")
    project.write("dates.py", "def parse(): ...\n")
    wrong = "# Task result: x\n- **Task ID**: T-19990101-01\n- **Status**: done\n"
    assert "T-19990101-01" in project("collect", input=wrong, code=None).stderr
    project("collect", input=case("result-names-a-function").replace("T-01", name))
    assert project.states() == {name: "done"}


def test_a_model_that_gives_no_review_is_reminded_and_then_missing(project):
    project.agent(f"cat {CASES}/replies/no-review.md", "a")
    draft, end, rest = case("findings-after-think").partition("</think>")
    project.agent(f"echo {shlex.quote(draft)}; sleep 3; echo {shlex.quote(end + rest)}", "b")
    found = project.json("collab", "Review", "--agents", "a,b", "--json", input="+ x", code=3)
    assert [model["status"] for model in found["models"]] == ["failed", "done"]
    assert len(found["problems"]) == 1
    assert sum("gave no review" in prompt for prompt in project.prompts()) == 1


def test_respond_reads_as_a_run_does_and_can_be_corrected(project):
    name = project.mad("new", "哪个数据库？", "-p", "ann,bo").stdout.strip()
    answer = ("respond", "discussion-001", "-f", "ann", "-")
    assert "--confidence" in project.mad(*answer, input="立场：PG\n信心：挺高的", code=1).stderr
    project.mad(*answer, input=case("opinion-as-table"))
    project.mad(*answer, input=case("opinion-with-notes"))
    last = project.mad("history", name, "--json").stdout
    assert '"confidence": 0.95' in last
    assert "Waiting for: bo" in project.mad("status", name).stdout


def test_a_missing_input_is_warned_of(project):
    project.write("t.md", "# Task: x\n## Input files\n- `gone.py`\n")
    assert "gone.py" in project("check", "t.md").stdout


def test_a_manual_step_waits_for_the_morning_and_blocks_nothing(project):
    project.agent()
    project("run", "--file", project.write("../plan.md", case("manual-step")), code=3)

    first, manual, last = sorted(project.states())
    assert project.states() == {first: "done", manual: "waiting", last: "done"}
    assert len(project.prompts()) == 2
    assert "Yours to do: Step 2: Manual: print" in project("report").stdout

    project("answer", "R-1", "done")
    assert "done (accepted)" in project("show", manual).stdout
    assert project.json("inbox", "--json") == []


def test_a_plan_is_queued_once_whether_it_is_piped_or_named(project):
    for _ in range(2):
        said = project("add", "--file", "-", input=case("claude-plan-phases")).stderr
    assert ("Nothing is new" in said, len(titles(project))) == (True, 3)

    project.write("docs/plan.md", "- [ ] Write it\n")
    project("add", "docs/plan.md")
    assert titles(project)[3:] == ["Write it"]
    assert "cannot be read" in project("add", "docs/plna.md", code=2).stderr


def test_collect_spends_no_attempt_on_a_cut_off_report_or_an_unmade_change(project):
    task = project.add("Greet", "--attempts", "1", "--check", "grep -q hi README.md")
    project("handoff")
    cut = "```markdown\n# Task result\nStatus: done\n## Summary\nI changed"
    assert "cut off" in project("collect", input=cut, code=1).stderr
    reply = "```diff\n--- a/README.md\n+++ b/README.md\n@@\n-hello\n+hi\n```\nStatus: done\n"
    assert "not in the files" in project("collect", input=reply, code=1).stderr

    project.write("README.md", "hi\n")
    assert "may be cut off" in project("collect", input=f"{reply}\nI changed the").stderr
    assert project.states() == {task: "done"}
