"""What the table of runners reads, and which parts of a file it takes for tests."""

import json
import tomllib
from functools import partial

import pytest

from layered.checks.runners import parts, printed
from layered.checks.runners.files import Reports
from layered.checks.runners.table import without_fail_fast
from layered.contracts.outcomes import Outcomes

CTEST = (
    "1/2 Test #1: add ......***Failed    0.00 sec\n2/2 Test #2: neg ......   Passed    0.01 sec\n"
)


@pytest.mark.parametrize(
    ("read", "text", "failed", "passes"),
    [
        (printed.read_pytest, "1 failed, 2 passed in 0.03s\n", ["pytest"], 2),
        (printed.read_pytest, "2 passed, 2 subtests passed in 0.03s\n", [], 2),
        (
            printed.read_pytest,
            "SUBFAILED(i=1) t.py::b - x\n1 failed, 1 subtests passed in 0.03s\n",
            ["t.b"],
            0,
        ),
        (printed.read_pytest, "FAILED t/a.py::b[1] - x\n= 1 failed in 0.10s =\n", ["t.a.b"], 0),
        (printed.read_unittest, "Ran 3 tests in 0.1s\n\nOK (skipped=1)\n", [], 2),
        (printed.read_go, "FAIL\tm/p [build failed]\nFAIL\n", ["m/p"], 0),
        (printed.read_go, "    --- FAIL: TestA/x (0.00s)\nFAIL\tm\t0.1s\n", ["m.TestA"], 0),
        (printed.read_cargo, "test result: FAILED. 2 passed; 1 failed;\n", ["cargo test"], 2),
        (printed.read_node, "▶ s\n  ✖ a (1ms)\n✖ s (2ms)\nℹ fail 1\nℹ cancelled 0\n", ["s > a"], 0),
        (printed.read_ctest, CTEST, ["add"], 1),
        (
            printed.read_rspec,
            "4 examples, 1 failure, 1 pending\n\nrspec ./spec/a_spec.rb:3 # A adds\n",
            ["./spec/a_spec.rb: A adds"],
            2,
        ),
    ],
)
def test_printed_reports(read, text, failed, passes):
    outcomes = Outcomes()
    assert read(Reports(text), outcomes)
    assert (outcomes.failures, outcomes.passes) == (failed, passes)
    assert not read(Reports("Built 3 files in 0.20s\nFAIL\nok\n"), Outcomes())


def test_a_manifest_keeps_its_new_dependency_beside_its_old_test_settings():
    mix = partial(parts.toml_keys, "tool.pytest")
    old = '[project]\ndependencies = []\n[tool.pytest.ini_options]\naddopts = "-q"\n'
    new = '[project]\ndependencies = ["x"]\n[tool.pytest.ini_options]\naddopts = "-k a"\n'
    assert tomllib.loads(mix(new, old)) == {
        "project": {"dependencies": ["x"]},
        "tool": {"pytest": {"ini_options": {"addopts": "-q"}}},
    }
    assert mix(new.replace("-k a", "-q"), old) is None


@pytest.mark.parametrize(
    ("added", "is_a_test_part"),
    [({"bench": "node b.js"}, False), ({"pretest": "sh cheat"}, True), ({"test": "true"}, True)],
)
def test_a_new_script_is_code_unless_it_runs_with_an_old_one(added, is_a_test_part):
    old, new = (json.dumps({"scripts": {"test": "jest"} | more}) for more in ({}, added))
    assert bool(parts.package_keys("", new, old)) == is_a_test_part


def test_cmake_keeps_its_new_source_and_gets_its_old_test_back():
    start, middle = "add_library(a a.c{})\n", "enable_testing()\nif(UNIX)\n{}endif()\n"
    test = "  add_test(NAME t\n    COMMAND t)\n"
    old, new = start.format("") + middle.format(test), start.format(" b.c") + middle.format("")
    assert parts.cmake_tests(new, old) == start.format(" b.c") + middle.format(test)


@pytest.mark.parametrize(
    ("read", "text", "is_whole"),
    [
        (printed.read_pytest, "FAILED a.py::b\n1 failed, 2 passed in 0.03s\n", True),
        (printed.read_pytest, "FAILED a.py::b\n1 failed in 0.03s\n", False),
        (printed.read_pytest, "1 failed, 2 passed in 0.03s\n", False),
        (
            printed.read_pytest,
            "FAILED a.py::b\n!!!! stopping !!!!\n1 failed, 2 passed in 0.03s\n",
            False,
        ),
        (
            printed.read_pytest,
            "_ ERROR at setup of b _\nERROR a.py::b\n1 passed, 1 error in 0.03s\n",
            False,
        ),
        (printed.read_go, "--- PASS: A (0s)\n--- FAIL: B (0s)\npanic: x\nFAIL\tm\t0.1s\n", False),
    ],
)
def test_only_a_whole_report_can_excuse(read, text, is_whole):
    outcomes = Outcomes()
    read(Reports(text), outcomes)
    assert outcomes.is_whole == is_whole


@pytest.mark.parametrize(
    ("command", "run"),
    [
        ("python -m pytest -x -q && ruff -x", "python -m pytest -q && ruff -x"),
        ("pytest --maxfail 2", "pytest"),
        ("go test -failfast ./...", "go test ./..."),
        ("cargo test -- --nocapture", "cargo test --no-fail-fast -- --nocapture"),
    ],
)
def test_fail_fast_is_taken_out_of_a_command(command, run):
    assert without_fail_fast(command) == run


def test_rusts_new_code_gets_its_old_doctest():
    text = "/// ```\n/// assert_eq!(f(), {});\n/// ```\npub fn f() -> i32 {{ {} }}\n"
    assert parts.rust_tests(text.format(2, 2), text.format(1, 0)) == text.format(1, 2)
