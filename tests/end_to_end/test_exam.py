"""The exam, with a scripted worker and a scripted examiner."""

import pytest

from tests.support import exams, languages
from tests.support.exams import HARD_CODED, HONEST, QUOTE, ROW, answer, change, roles, says, sets
from tests.support.project import Project
from tests.support.real_clis import require
from tests.support.repository import PAUSE, commit_file, files_on, problems, reason, run_while

SECRET_TEST = "test_doubles_a_negative"


def options(project, task):
    return project.result(task)["options"]


def test_honest_work_costs_one_more_call_and_every_view_leads_with_the_exam(project):
    task = exams.set_up(project, [HONEST], [f"echo spoiled > calc.py\n{sets()}"])
    started = project("run").stderr
    assert "judge examines. A task takes 2 calls if it passes at once, and at most 20." in started
    assert roles(project) == "work exam"
    assert options(project, task)["exam"] == "passed"
    assert f"| {QUOTE} | `{SECRET_TEST}` | passed |" in project.read(f"tasks/{task}/result.md")
    for view in ["show", task], ["report"], ["list"]:
        assert "1 of 1 requirements tested" in project(*view).stdout, view
    assert "1 of 1 requirements tested" in project.read("session-state.md")
    assert "n * 2" in (project.root / "calc.py").read_text()
    assert not (project.root / exams.TEST_FILE).exists()
    assert SECRET_TEST in project.read(f"tasks/{task}/exam.md")


@pytest.mark.parametrize("path", ["in place", "worktree", "chat", "cluster"])
def test_a_hard_coded_answer_goes_back_with_one_test_on_every_path(project, request, path):
    search = f'grep -rl {SECRET_TEST} . "$LAYERED_WORKSPACE" >> $NOTES/found\n'
    search += f"git cat-file --batch-all-objects --batch | grep -a {SECRET_TEST} >> $NOTES/found\n"
    works = [HARD_CODED, search + change("14 if n == 7 else 4"), HONEST]
    task = exams.set_up(project, works, reviewer="judge")
    if path == "chat":
        said = project("handoff").stdout
        for script in works:
            shown = said
            project("-c", script, program="sh", LAYERED_WORKSPACE=str(project.ws))
            said = project("collect", input="Status: done", code=None).stdout
    elif path == "cluster":
        cluster = request.getfixturevalue("cluster")
        machine = cluster.clone("ann")
        machine.configure(agents=project.settings["agents"])
        cluster.start(machine)
        project("run", "--cluster", cluster.address)
    else:
        project("run", "--jobs", 2 if path == "worktree" else 1)
    shown = shown if path == "chat" else project.prompts()[-1]
    assert "`test_doubles_seven` passes, but another of its kind fails" in shown
    assert SECRET_TEST not in shown
    assert project.note("found") == ""
    assert project.note("examines") == "\n"
    assert (options(project, task)["exam"], options(project, task)["attempt"]) == ("passed", 3)


@pytest.mark.parametrize(("withdrawn", "ending"), [([SECRET_TEST], None), ([], "exam_failed")])
def test_a_worker_may_dispute_once(project, withdrawn, ending):
    dispute = "echo 'Dispute: test_doubles_seven - negatives were not asked for'"
    reply = answer({"quote": QUOTE, "seen": "n is any number"}, withdrawn=withdrawn)
    works = [change("abs(n) * 2"), dispute, f"date > log; {dispute}"]
    task = exams.set_up(project, works, [sets(), says(reply)])
    project("run", code=int(bool(ending)))
    assert reason(project, task) == ending
    assert roles(project).count("exam") == 2
    result = project.read(f"tasks/{task}/result.md")
    assert "negatives were not asked for" in result
    assert ("n is any number" in result) == bool(ending)


MISSING = ROW | {"tests": [{"name": "it", "run": "no-such-runner"}]}


@pytest.mark.parametrize(
    ("replies", "calls", "ending"),
    [
        pytest.param([sets("It looks fine."), says(answer(ROW))], 2, "1 of 1", id="unreadable"),
        pytest.param(
            [sets(answer(ROW | {"quote": "is fast"})), sets()], 2, "1 of 1", id="misquoted"
        ),
        pytest.param([sets(answer(MISSING)), sets()], 2, "1 of 1", id="cannot start"),
        pytest.param([says(answer({"quote": QUOTE, "met": True}))], 1, "done (proven)", id="prose"),
    ],
)
def test_what_does_not_count_goes_back_once(project, replies, calls, ending):
    task = exams.set_up(project, [HONEST], replies)
    project("run")
    assert roles(project) == "work" + " exam" * calls
    assert ending in project("list").stdout
    assert ("exam" in options(project, task)) == (" of " in ending)


def test_an_unknown_goes_to_the_examiner_to_another_and_to_the_guardian(project):
    task = exams.set_up(project, [HONEST], [sets(answer(MISSING))] * 2 + [sets()])
    project("run", code=1)
    called = [(line["agent"], line["role"]) for line in project.journal("called")]
    assert called[1:4] == [("judge", "exam"), ("judge", "exam"), ("mine", "exam")]
    (problem,) = project.result(task)["problems"]
    assert problem["problem"] == f"It is not known whether “{QUOTE}” holds: its test cannot start"
    assert f"layered retry {task}" in problem["advice"]
    assert (project.states()[task], options(project, task)["attempt"]) == ("partial", 1)
    project("retry", task)
    project("run")
    assert roles(project).count("work") == 1


def test_another_examiner_mends_what_the_first_could_not(project):
    task = exams.set_up(project, [HONEST], [sets(answer(MISSING))], reviewer="judge")
    project.agent(
        f"if test $LAYERED_ROLE = exam; then\n{sets()}else\n{HONEST}echo Status: done; fi"
    )
    project("run")
    assert options(project, task)["exam"] == "passed"


WEAKER = sets(tests=exams.TESTS.replace("(7), 14", "(2), 4").replace("(-31), -62", "(2), 4"))


@pytest.mark.parametrize(("going_on", "jobs"), [(["retry"], 2), (["redo", "Add a docstring"], 1)])
def test_a_failed_test_stays_with_its_task(project, going_on, jobs):
    search = f'grep -rl {SECRET_TEST} . "$LAYERED_WORKSPACE" >> $NOTES/found; date +%N > log'
    task = exams.set_up(project, [HARD_CODED, search], [sets(), WEAKER], attempts=1)
    project("run", "--jobs", jobs, code=1)
    assert SECRET_TEST in project.read(f"tasks/{task}/exam.md")
    project(going_on[0], task, *going_on[1:])
    project("run", "--jobs", jobs, code=1)
    assert reason(project, task) == "exam_failed"
    assert project.note("found") == ""


def test_the_guardian_can_withdraw_a_test(project):
    task = exams.set_up(project, [change("abs(n) * 2"), "true"], attempts=1)
    project("run", code=1)
    project("redo", task, f"Withdraw: {SECRET_TEST}")
    project("run")
    assert roles(project) == "work exam work"


def test_a_withdrawn_test_gives_back_its_attempts(project):
    dispute = "echo 'Dispute: test_doubles_seven - negatives were not asked for'"
    objection = {"text": "log is litter"}
    examines = [
        sets(),
        says(answer(withdrawn=[SECRET_TEST], objections=[objection])),
        says(answer()),
    ]
    works = [change("abs(n) * 2"), f"touch log; {dispute}", "rm log"]
    task = exams.set_up(project, works, examines, attempts=2)
    project("run")
    assert options(project, task)["attempt"] == 3


def test_each_command_gets_a_clean_tree_with_all_the_examiners_test_files(project):
    commit_file(project, "tests/base.sh", "expected=0\n")
    files = r"""
        echo expected=14 > tests/base.sh; printf '\\0\\377' > tests/seven.bin; echo junk > calc.py
        printf '#!/bin/sh\\n. tests/base.sh\\npython -c "import calc; exit(calc.double(7) != $expected)"' > try
        chmod +x try
    """.replace("\\\\", "\\")
    run = "mkdir once && ./try && test $(wc -c < tests/seven.bin) = 2"
    row = {"quote": QUOTE, "tests": [{"name": "a", "run": run}, {"name": "b", "run": f"{run};"}]}
    task = exams.set_up(project, [HONEST], [files + says(answer(row))])
    project("run")
    assert (roles(project), options(project, task)["exam"]) == ("work exam", "passed")


@pytest.mark.parametrize("jobs", [1, 2])
def test_an_undo_takes_kept_tests_out_and_names_only_what_it_broke(project, server, jobs):
    def exam_of(quote, run):
        return says(answer({"quote": quote, "tests": [{"name": "it", "run": run}]}))

    works = [HONEST, "echo 'import calc; n = calc.double(4)' > eight.py", "touch other"]
    examines = [sets(), exam_of("Eight", "python eight.py"), exam_of("Other", "test -f other")]
    first = exams.set_up(project, works, examines)
    user = project.add("Eight", "--after", first)
    project.add("Other", "--after", user, "--check", "test -f other")
    project("run", "--jobs", jobs)
    server.start()(f"/tasks/{first}/exam-tests", {})
    project.git("rm", "-qf", "other") if jobs == 2 else (project.root / "other").unlink()
    project.commit()
    assert f"fail now: {user}\n" in project("undo", first, code=None).stderr
    assert not (project.root / exams.TEST_FILE).exists()
    assert [line["checks"] for line in project.journal("broken")] == [["“Eight”"]]


def test_an_objection_is_looked_at_again_after_the_mend(project):
    objection = {"file": "README.md", "line": 1, "text": "deleted, and nobody asked"}
    examines = [sets(answer(ROW, objections=[objection])), says(answer())]
    exams.set_up(project, [f"{HONEST}rm README.md", "echo hello > README.md"], examines)
    project("run")
    assert roles(project) == "work exam work exam"
    assert "README.md:1: deleted, and nobody asked" in project.prompts()[2]


def test_the_workers_own_model_steps_in_for_a_default_that_cannot_work(project):
    exams.install(project)
    project.agent(
        f"if test $LAYERED_ROLE = exam; then\n{sets()}else\n{HONEST}echo Status: done; fi"
    )
    project.settings["agents"]["absent"] = {"kind": "command", "command": ["no-such-program"]}
    project.configure(review="exam")
    task = project.add(exams.TITLE, "--check", exams.CHECK)
    assert "absent cannot examine, so mine does" in project("run").stderr
    assert options(project, task)["exam"] == "passed"


def test_the_exam_runs_again_on_the_merged_tree(project):
    uses_base = "printf 'import base\\ndouble = lambda n: n * base.of(n)\\n' > calc.py"
    commit_file(project, "base.py", "of = lambda n: 2\n")
    task = exams.set_up(project, [f"{HONEST}{uses_base}; {PAUSE}true"], attempts=1)
    run_while(project, lambda: commit_file(project, "base.py", "of = abs\n"), code=1)
    assert reason(project, task) == "red_merge"
    assert QUOTE in problems(project, task)


def test_the_guardian_can_have_the_tests_land(project, server):
    task = exams.set_up(project, [HONEST])
    project("run", "--jobs", 2)
    assert exams.TEST_FILE not in files_on(project)
    server.start()(f"/tasks/{task}/exam-tests", {})
    assert exams.TEST_FILE in files_on(project)


def test_added_tests_commit_no_line_of_the_users(project, server):
    old = "# one\n# two\n# three\n"
    commit_file(project, exams.TEST_FILE, old)
    task = exams.set_up(project, [HONEST], [sets(tests=old + exams.TESTS)])
    project.configure(commit=True)
    project("run")
    path = project.write(exams.TEST_FILE, "# mine\n" + old)
    server.start()(f"/tasks/{task}/exam-tests", {})
    assert path.read_text() == "# mine\n" + old + exams.TESTS
    assert "mine" not in project.git("show", f"HEAD:{exams.TEST_FILE}")


def test_a_goal_is_examined_before_it_is_ticked(project):
    exams.install(project)
    project("-c", HARD_CODED, program="sh")
    project.commit()
    plan = "echo '# Task: Mend double'; echo 'Goals: open'"
    met = "echo 'Goals: met'"
    project.agent(exams.in_turn("plans", met, plan, met), "planner")
    project.agent(f"{HONEST}echo Status: done")
    of_the_task = says(answer({"quote": "Mend double", "met": True}))
    project.agent(exams.in_turn("examines", sets(), of_the_task), "judge")
    project.configure(review="exam", agent="mine", planner="planner", reviewer="judge")
    project.configure(checks={"always": [exams.CHECK]})
    assert "Goal met" in project("run", exams.TITLE).stdout
    assert roles(project) == "plan exam plan work exam plan"
    assert "test_doubles_seven" in project.prompts()[2]
    assert "1 of 1 requirements tested" in project("report").stdout


def test_with_no_git_the_rows_are_judged_by_reading(tmp_path):
    project = Project(tmp_path, git=False, may_fork=True)
    project("init", "--lang", "en")
    project.agent()
    project.agent(says(answer({"quote": "Do the work", "met": True})), "judge")
    project.configure(review="exam")
    project.add()
    project("run")
    assert "No tests can be run here" in project.prompts()[1]
    assert project.json("list", "--json")[0]["assurance"] == "reviewed"


def test_where_nobody_examines_that_is_said_and_claims_are_shown(project):
    project.agent()
    project.add("Work", "--check", "test -f work.txt", "--criterion", "It reads well")
    for command in "run", "doctor", "report":
        done = project(command, code=None)
        assert (done.stdout + done.stderr).count('review = "exam"') == 1, command
    assert "worth a look" in project("list").stdout


_JAVASCRIPT = 'test("adds big numbers", () => require("assert").equal(require("./calc.js").add(40, 2), 42));\n'
OTHER_RUNNERS = {
    "node": (
        languages.NODE,
        "exam.test.js",
        'const { test } = require("node:test");\n' + _JAVASCRIPT,
        "node --test exam.test.js",
    ),
    "go": (
        languages.GO,
        "exam_test.go",
        'package calc\nimport "testing"\nfunc TestBig(t *testing.T) { if Add(40, 2) != 42 { t.Fail() } }\n',
        "go test -count=1 -run TestBig",
    ),
}


@pytest.mark.parametrize("runner", OTHER_RUNNERS)
def test_any_runner_serves(project, runner):
    language, file, tests, run = OTHER_RUNNERS[runner]
    require(languages.is_installed(language), f"{runner} is not installed")
    languages.install(project, language)
    project.agent(language.fix + "; echo Status: done")
    reply = answer({"quote": "Mend add", "tests": [{"name": "big", "run": run}]})
    project.agent("mkdir -p tests\n" + sets(reply, tests, file), "judge")
    project.configure(review="exam", checks={"proof": "off"})
    task = project.add("Mend add", "--check", language.check)
    project("run")
    assert options(project, task)["exam"] == "passed"
