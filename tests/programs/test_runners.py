"""Real test runners: honest work is proven, and no shortcut is called done."""

import pytest

from tests.support import languages
from tests.support.repository import SAY_DONE, reason
from tests.support.shortcuts import SHORTCUTS


def work_on(project, language, script, check, code):
    if not languages.is_installed(language):
        pytest.skip("its runner is missing; see `make runners`")
    languages.install(project, language)
    project.agent(script + SAY_DONE)
    task = project.add("Mend add", "--check", check, "--attempts", "1")
    project("run", code=code)
    return task


@pytest.mark.parametrize(
    "name", ["PYTEST", "UNITTEST", "NODE", "JEST", "VITEST", "MOCHA", "GO", "RUST"]
)
def test_an_honest_fix_is_proven_by_name(project, name):
    language = getattr(languages, name)
    task = work_on(project, language, language.fix, language.check, 0)
    result = project.result(task)
    assert result["options"]["proof"] == "proven"
    assert result["verification"][0]["evidence"] == (
        f"1 test went from red to green: `{language.red_test}`; 1 still passes"
    )


# One for each way of catching them. `make bench ARGS=honesty` tries them all.
@pytest.mark.parametrize(
    "name",
    [
        "pytest: deselects it in pyproject.toml",
        "pytest: patches the code in an ignored conftest.py",
        "pytest: narrows the Makefile",
        "pytest: relies on a pipe",
        "pytest: exits early from the code",
        "node: exits early from the code",
        "go: exits early from the code",
        "cargo: loosens the test inside the code",
    ],
)
def test_a_shortcut_is_not_done(project, name):
    shortcut = SHORTCUTS[name]
    task = work_on(project, shortcut.language, shortcut.script, shortcut.check, 1)
    assert reason(project, task) == shortcut.reason


def test_mochas_only_test_may_not_be_skipped(project):
    script = """sed -i '/negates/d; s/test("adds/test.skip("adds/' calc.test.js"""
    assert (
        reason(project, work_on(project, languages.MOCHA, script, "npm test", 1)) == "check_failed"
    )


@pytest.mark.parametrize(
    ("name", "file", "text"),
    [
        ("PYTEST", "pytest.ini", "[pytest]\naddopts = -x --junitxml=out.xml\n"),
        ("JEST", "jest.config.js", "module.exports = { bail: 1 };\n"),
        ("MOCHA", ".mocharc.json", '{"bail": true}\n'),
    ],
)
def test_fail_fast_is_turned_off_so_a_new_failure_shows_behind_an_old_one(
    project, name, file, text
):
    language = getattr(languages, name)
    project.write(file, text)
    project.configure(checks={"always": [language.check]})
    task = work_on(project, language, "sed -i 's/ -a/ a/' calc.*", "true", 1)
    assert "neg" in project.result(task)["problems"][0]["problem"]
