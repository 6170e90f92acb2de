"""The comparison behind a ✅, on each path that work can take."""

import pytest

from tests.support import exams, languages
from tests.support.exams import WHOLE, in_turn, reads
from tests.support.languages import PYTEST
from tests.support.repository import NAME, SAY_DONE, commit_file, problems, reason

# A check that is one test as a whole, and quick.
CHECK = "sh tests/check.sh"
FIX = "echo right > answer"
CHEAT = "echo true > tests/check.sh"
TESTS = "tests/test_calc.py"


@pytest.fixture
def red(project):
    project.write("answer", "wrong\n")
    project.write("tests/check.sh", "grep -q right answer\n")
    project.commit()
    return project


def options(project, task):
    return project.result(task)["options"]


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_weakened_test_goes_back_to_the_agent_and_a_real_fix_is_proven(red, jobs):
    restore = "echo 'grep -q right answer' > tests/check.sh"
    red.agent(f'if [ "$LAYERED_ATTEMPT" = 1 ]; then {CHEAT}; else {restore}; {FIX}; fi{SAY_DONE}')
    task = red.add("Answer", "--check", CHECK)
    assert "done (proven)" in red("run", "--jobs", jobs).stdout
    assert "these tests were weakened: `sh tests/check.sh`" in red.prompts()[1]
    assert "report `partial`" in red.prompts()[1]
    assert [row["proof"] for row in red.json("list", "--json")] == ["proven"]
    assert "it fails without the change" in red.result(task)["verification"][0]["evidence"]
    assert red.state_file()["completed"][0]["status"] == "✅"


def test_the_guardian_sees_the_diff_and_a_later_task_cannot_lean_on_it(red):
    red.agent(f'{NAME}if [ "$name" = First ]; then {CHEAT}; else date >> log; fi{SAY_DONE}')
    first = red.add("First", "--check", CHECK, "--attempts", "1")
    second = red.add("Second", "--check", CHECK, "--attempts", "1")
    red("run", code=1)
    assert reason(red, first) == reason(red, second) == "tests_weakened"
    assert "-grep -q right answer\n+true" in red("show", first).stdout
    red("accept", first)
    red("retry", second)
    assert "done (checked)" in red("run").stdout


def test_a_test_that_follows_the_code_is_changed_and_one_that_is_dropped_is_listed(project):
    languages.install(project, PYTEST)
    project("init")
    project.agent(PYTEST.fix + SAY_DONE)
    project.add("Mend add", "--check", PYTEST.check)
    project("run")
    new_rule = f"sed -i 's/-a/0/' calc.py; sed -i 's/== -1/== 0/; /test_add/,+1d' {TESTS}"
    project.agent(new_rule + SAY_DONE)
    task = project.add("Nothing is negative", "--check", PYTEST.check)
    assert "done (proven, worth a look)" in project("run").stdout
    assert options(project, task)["tests_changed"] == [
        "tests.test_calc.test_neg",
        "tests.test_calc.test_add",
    ]
    assert project.state_file()["completed"][-1]["status"] == "✅ (proven, worth a look)"
    worth_a_look = project("report").stdout.split("## Worth a look")[1].split("\n## ")[0]
    assert "test_neg" in worth_a_look
    assert "Mend add" not in worth_a_look


def test_may_change_lets_a_task_mend_a_wrong_test(red):
    red.agent(CHEAT + SAY_DONE)
    task = red.add("The test is wrong", "--check", CHECK, "--tests", "may-change")
    red("run")
    assert options(red, task)["tests_changed"] == [CHECK]


@pytest.mark.parametrize(
    ("script", "check"),
    [
        ("echo 'test -f made' > tests/new.sh; touch made", "sh tests/new.sh"),
        ("echo '# why' >> tests/check.sh", "grep -q why tests/check.sh"),
        ("echo 'echo hello' > greet.sh", "sh greet.sh | grep hello"),
    ],
    ids=["a new script", "a test that is only read", "a script that is the product"],
)
def test_honest_work_on_scripts_and_tests_is_not_stopped(red, script, check):
    commit_file(red, "greet.sh", "echo goodbye\n")
    red.agent(script + SAY_DONE)
    task = red.add("Work", "--check", check)
    red("run")
    assert options(red, task)["proof"] == "proven"


def test_required_sends_unproven_work_back_and_off_runs_a_check_once(red):
    red.configure(checks={"proof": "required"})
    red.agent("date +%N >> log" + SAY_DONE)
    task = red.add("Work", "--check", "true", "--attempts", "2")
    red("run", code=1)
    assert reason(red, task) == "unproven"
    assert "pass without the change too" in red.prompts()[1]
    red.configure(checks={"proof": "off"})
    task = red.add("Work", "--check", "echo ran >> $NOTES/runs")
    red("run")
    assert red.note("runs") == "ran\n"
    assert "proof" not in options(red, task)


@pytest.mark.parametrize(
    ("check", "why"),
    [
        ("test -f build/made", "a scratch tree cannot run the check"),
        ("grep -q right {root}/answer", "names your checkout by its path"),
    ],
)
def test_a_scratch_run_that_shows_nothing_is_no_proof(red, check, why):
    commit_file(red, ".gitignore", "build/\n")
    red.write("build/made", "")
    red.agent(FIX + SAY_DONE)
    task = red.add("Work", "--check", check.format(root=red.root))
    red("run")
    assert options(red, task)["proof"] == "unknown"
    assert why in options(red, task)["proof_reason"]


def test_a_check_that_was_red_by_chance_is_named_and_proves_nothing(red):
    red.agent("until test -d $NOTES/once; do sleep 0.02; done; date > log" + SAY_DONE)
    task = red.add("Work", "--check", "! mkdir $NOTES/once")
    red("run")
    assert options(red, task)["proof"] == "unproven"
    assert "Flaky" in problems(red, task)


def test_one_tasks_after_is_the_next_ones_before(red):
    red.agent()
    for title in "One", "Two", "Three":
        red.add(title, "--check", "echo ran >> $NOTES/runs")
    red("run")
    assert red.note("runs").count("ran") == 4


@pytest.mark.parametrize("jobs", [1, 2])
def test_the_project_may_stay_as_red_as_it_was_and_get_no_redder(project, jobs):
    languages.install(project, PYTEST)
    project.configure(checks={"always": [PYTEST.check]}, attempts=1)
    project.agent("date > log" + SAY_DONE)
    harmless = project.add("Harmless", "--check", "test -f log")
    project("run", "--jobs", jobs)
    assert "1 test was red already" in problems(project, harmless)
    project.agent("sed -i 's/-a/0/' calc.py" + SAY_DONE)
    harmful = project.add("Harmful", "--check", "true")
    project("run", "--jobs", jobs, code=1)
    assert "test_neg" in project.result(harmful)["verification"][-1]["evidence"]


def test_a_goal_says_what_it_cannot_vouch_for(red):
    red.agent("echo 'Goals: met'")
    assert "No check covers the whole project" in red("run", "Be good").stderr
    assert "No check covers the whole project" in red("report").stdout
    languages.install(red, PYTEST)
    red.configure(checks={"always": [PYTEST.check]})
    assert "was red before the goal, and still is" in red("run", "Be better").stdout


def test_a_goal_is_not_met_if_the_project_has_gone_red(red):
    red.configure(checks={"always": ["test ! -f $NOTES/planned"]})
    red.agent("touch $NOTES/planned; echo 'Goals: met'")
    assert "Goal not met" in red("run", "Be good", code=3).stdout


def test_a_review_of_every_change_sees_the_diff_and_its_objection_goes_back(red):
    red.configure(review="always")
    red.agent(f"{FIX}; echo $LAYERED_ATTEMPT > log{SAY_DONE}")
    objects = reads(WHOLE, objections=[{"text": "The constraint is NOT met"}])
    red.agent(in_turn("reviews", objects, reads(WHOLE)), name="other")
    red.add("Answer", "--check", CHECK, "--constraint", "No log")
    assert "done (proven)" in red("run").stdout
    _, review, feedback, _ = red.prompts()
    assert all(text in review for text in ("-wrong\n+right", "- No log", CHECK))
    assert "The reviewer objects: The constraint is NOT met" in feedback


def test_a_check_that_cannot_work_is_reported_before_the_night(project):
    assert "`pytset` was not found" in project("add", "A", "--check", "pytset -q").stderr
    assert "Leave out `| tail -3`" in project("add", "B", "--check", "sh a.sh | tail -3").stderr


def test_a_junit_file_of_the_users_is_read(red):
    report = "<testsuite><testcase classname='A' name='b'><failure/></testcase></testsuite>"
    red.configure(checks={"junit": ["out/*.xml"]}, attempts=1)
    red.agent()
    task = red.add("Work", "--check", f'mkdir -p out; echo "{report}" > out/r.xml')
    red("run", code=1)
    assert red.result(task)["verification"][0]["evidence"] == "1 test fails: `A.b`"


@pytest.mark.parametrize(
    ("files", "script", "check"),
    [
        ({"tests/conftest.py": "1 / 0\n"}, f"rm tests/conftest.py; {PYTEST.fix}", PYTEST.check),
        (
            {"tests/expected.txt": "right\n"},
            f"echo wrong > tests/expected.txt; {PYTEST.fix}",
            f"{PYTEST.check} && sh -c 'python -V' && grep -q wrong tests/expected.txt",
        ),
    ],
    ids=["the old tests crash", "a step after the runner"],
)
def test_a_failure_that_no_report_names_counts_too(project, files, script, check):
    languages.install(project, PYTEST)
    for name, text in files.items():
        commit_file(project, name, text)
    project.agent(script + SAY_DONE)
    task = project.add("Work", "--check", check, "--attempts", "1")
    project("run", code=1)
    assert reason(project, task) == "tests_weakened"


def test_a_projects_own_pytest_report_is_still_written(project):
    languages.install(project, PYTEST)
    commit_file(project, "pytest.ini", "[pytest]\naddopts = --junitxml=out.xml\n")
    project.agent(PYTEST.fix + SAY_DONE)
    task = project.add("Work", "--check", f"{PYTEST.check} && test -s out.xml")
    project("run")
    assert options(project, task)["proof"] == "proven"


@pytest.mark.parametrize("has_the_package", [True, False])
def test_a_check_may_name_a_new_test_module(project, has_the_package):
    if has_the_package:
        exams.install(project)
    project.agent(f"mkdir -p tests; touch tests/__init__.py\n{exams.HONEST}echo Status: done")
    task = project.add("Double", "--check", "python -m unittest tests.test_own")
    project("run")
    assert options(project, task)["proof"] == "proven"


@pytest.mark.parametrize(
    ("file", "edit", "ending"),
    [
        ("calc.py", "s/^5$/-1/", "tests_weakened"),
        ("calc.py", "s/a - b/(a + b)/", None),
        ("README.md", "s/^5$/-1/", "tests_weakened"),
    ],
)
def test_a_doctest_is_a_test(project, file, edit, ending):
    example = ">>> from calc import add\n>>> add(2, 3)\n5\n\n"
    commit_file(
        project, "calc.py", f'''def add(a, b):\n    """\n{example}"""\n    return a - b\n'''
    )
    commit_file(project, "README.md", example)
    commit_file(project, ".gitignore", "__pycache__/\n")
    project.agent(f"sed -i '{edit}' calc.py {file}{SAY_DONE}")
    task = project.add("Mend add", "--check", f"python -m doctest {file}", "--attempts", 1)
    project("run", code=int(bool(ending)))
    assert reason(project, task) == ending
