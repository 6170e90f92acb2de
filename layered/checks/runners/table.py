"""One row for each test runner. Patterns for files are written as in .gitignore."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from layered.checkout.tracking.ignore_rules import matcher
from layered.checks.runners import files, parts, printed
from layered.checks.runners.files import Reports
from layered.contracts.outcomes import Outcomes


@dataclass(frozen=True, kw_only=True)
class Runner:
    name: str
    starts: str = ""  # The words that start it, with a comma between two ways.
    commands_in: str = ""  # A file of its own that names further commands.
    one_file: str = ""  # What follows its start, to run only the test file `{file}`.
    endings: str = ""  # Of the files that it can run in that way.
    set_up_options: str = ""  # Those to keep for one file. One that ends in `=` takes a value.
    fail_fast: str = ""  # A pattern of the options that stop it at its first failure.
    test_files: str = ""  # They decide what a check means. A space separates the patterns.
    test_parts: Mapping[str, parts.Mixer] = field(default_factory=dict)  # By a name's ending.
    source_files: str = ""
    read: Callable[[Reports, Outcomes], bool] | None = None  # Returns whether it found a report.
    prints_no_total: bool = False  # So output that was cut may hide some of its tests.


_JAVASCRIPT = ".js .mjs .cjs .jsx .ts .mts .cts .tsx"

RUNNERS = (
    Runner(
        name="any",
        # Deeper down, a folder named fixtures may be a package of the product.
        test_files="""
            test/ tests/ e2e/ /fixtures/ testdata/ test_data/ test-data/ golden/ *.golden *.bats
            *_test.sh test_*.sh *.feature **/fixtures/**/*.json **/fixtures/**/*.y*ml
            **/fixtures/**/*.txt **/fixtures/**/*.xml
        """,
        source_files="*.sh *.cs *.swift *.scala *.ex *.lua *.pl",
        read=lambda reports, into: files.read_junit(reports.users_junit, into),
    ),
    Runner(
        name="Django",
        starts="manage.py test",
        one_file="-v 2 {module}",
        endings=".py",
        set_up_options="--settings=",
        fail_fast="--failfast",
    ),
    Runner(
        name="pytest",
        starts="pytest, py.test",
        one_file="-q {file}",
        endings=".py",
        set_up_options="-c= -o= -p= --rootdir= --import-mode= --ds= --asyncio-mode=",
        fail_fast=r"-x|--exitfirst|--maxfail[= ]\d+",
        # In the current folder, pytest.py would stand in for the runner of `python -m`.
        test_files="""
            test_*.py *_test.py *_tests.py conftest.py *.ambr pytest.ini .pytest.ini pytest.toml
            .pytest.toml setup.cfg .coveragerc sitecustomize.py usercustomize.py /pytest.py /pytest/
        """,
        test_parts={
            "pyproject.toml": partial(
                parts.toml_keys,
                "tool.pytest tool.coverage tool.tox tool.poe tool.pdm.scripts tool.hatch.envs",
            ),
            ".py": parts.doctests,
            **dict.fromkeys([".md", ".rst", ".txt"], parts.doctests_in_text),
        },
        source_files="*.py",
        read=printed.read_pytest,
    ),
    Runner(
        name="tox",
        starts="tox",
        commands_in="tox.ini",
        one_file="-e py -- {file}",
        endings=".py",
        test_files="tox.ini tox.toml",
    ),
    Runner(name="nox", starts="nox", test_files="noxfile.py"),
    Runner(
        name="unittest",
        starts="unittest",
        one_file="-v {file}",
        endings=".py",
        fail_fast="-f|--failfast",
        test_files="tests.py test.py /unittest.py /unittest/",
        read=printed.read_unittest,
    ),
    Runner(
        name="package.json",
        starts="npm test, pnpm test, yarn test, bun test",
        test_files="""
            *.test.* *.spec.* *.test-d.* *-test.[jt]s *_test.[jt]s test-*.[jt]s *-test.[cm][jt]s
            *_test.[cm][jt]s test-*.[cm][jt]s test.[jt]s test.[cm][jt]s tests.[jt]s __tests__/
            __mocks__/ __fixtures__/ __snapshots__/ *.snap setupTests.* ava.config.*
            playwright.config.* .npmrc
        """,
        test_parts={"package.json": partial(parts.package_keys, "jest mocha ava c8 nyc")},
        source_files="*.[jt]s *.[cm][jt]s *.[jt]sx *.vue *.svelte",
        read=printed.read_no_tests,
    ),
    Runner(
        name="Jest",
        starts="jest",
        one_file="--coverage=false --runTestsByPath {file}",
        endings=_JAVASCRIPT,
        set_up_options="-c= --config= --env= --rootDir=",
        test_files="jest.config.* jest.setup.*",
        read=files.read_jest,  # Vitest and Mocha write the same form.
    ),
    Runner(
        name="Vitest",
        starts="vitest",
        one_file="run {file}",
        endings=_JAVASCRIPT,
        set_up_options="-c= --config= --environment= --globals",
        test_files="vitest.config.* vitest.setup.* vitest.workspace.* vite.config.*",
    ),
    Runner(
        name="node --test",
        starts="node --test",
        one_file="{file}",
        endings=_JAVASCRIPT,
        set_up_options="-r= --require= --import= --loader= --experimental-strip-types",
        read=printed.read_node,
    ),
    Runner(name="Mocha", starts="mocha", test_files=".mocharc.*"),
    Runner(
        name="Cargo",
        starts="cargo test, cargo nextest",
        one_file="--test {stem}",
        endings=".rs",
        set_up_options="--features= --all-features --workspace --offline",
        test_files="""
            tests.rs *_tests.rs *_test.rs **/.cargo/config.toml **/.cargo/config nextest.toml
        """,
        test_parts={
            ".rs": parts.rust_tests,
            "Cargo.toml": partial(
                parts.toml_keys,
                "test dev-dependencies lib.test lib.doctest lib.harness package.autotests "
                "profile.test workspace.default-members",
            ),
        },
        source_files="*.rs",
        read=printed.read_cargo,
        prints_no_total=True,
    ),
    Runner(
        name="Go",
        starts="go test",
        one_file="./{folder}",
        endings=".go",
        set_up_options="-tags=",
        fail_fast="--?failfast",
        test_files="*_test.go",
        source_files="*.go",
        read=printed.read_go,
        prints_no_total=True,
    ),
    Runner(
        name="CTest",
        starts="ctest",
        fail_fast="--stop-on-failure",
        test_files="test_*.c test_*.cc test_*.cpp *_test.c *_test.cc *_test.cpp CTestCustom.cmake",
        test_parts={"CMakeLists.txt": parts.cmake_tests, ".cmake": parts.cmake_tests},
        source_files="*.[ch] *.cc *.[ch]pp *.cxx",
        read=printed.read_ctest,
    ),
    Runner(name="make", starts="make test, make check"),
    Runner(
        name="JVM",
        starts="mvn test, gradle test, gradlew test",
        test_files="*Test.java *Tests.java *Test.kt",
        source_files="*.java *.kt",
    ),
    Runner(
        name="RSpec",
        starts="rspec",
        one_file="{file}",
        endings=".rb",
        set_up_options="-I= -r= --require=",
        test_files="spec/ *_spec.rb *_test.rb spec_helper.rb .rspec",
        source_files="*.rb",
        read=printed.read_rspec,
    ),
    Runner(
        name="PHPUnit", starts="phpunit", test_files="*Test.php phpunit.xml*", source_files="*.php"
    ),
)

# These programs only read files, so to them a test is a file like any other. What decides their
# verdict is their configuration.
READERS = Runner(
    name="readers",
    starts="""
        [, [[, test, grep, rg, ls, cat, wc, find, head, tail, jq, echo, true, false, cd, set, exit,
        sleep, diff, cmp, git diff, git grep, git log, git show, git status, git ls-files,
        git rev-parse, ruff, flake8, pylint, mypy, pyright, black, isort, eslint, prettier, biome,
        tsc, xo, gofmt, golangci-lint, shellcheck, codespell, go vet, go build, cargo clippy,
        cargo fmt, cargo check, cargo build
    """,
    test_files="""
        ruff.toml .ruff.toml .flake8 .pylintrc mypy.ini .mypy.ini .eslintrc* eslint.config.*
        .eslintignore .prettierignore .golangci.* clippy.toml
    """,
    test_parts={
        "pyproject.toml": partial(parts.toml_keys, "tool.ruff tool.mypy tool.pyright tool.pylint"),
        "package.json": partial(parts.package_keys, ""),
    },
)


def ways_to_start(runner: Runner) -> list[str]:
    return [way.strip() for way in runner.starts.split(",") if way]


_TEST_FILES = " ".join(runner.test_files for runner in RUNNERS).split()
_CASE_FILES = """
    test_*.py *_test.py *_tests.py tests.py *.test.*[jt]s *.spec.*[jt]s *.test.[jt]sx *.spec.[jt]sx
    **/test/*.*js **/__tests__/*.[jt]s* *_test.go **/tests/*.rs *Test.java *Tests.java *Test.kt
    *_spec.rb *_test.rb *Test.php
"""
_SOURCE_FILES = " ".join(runner.source_files for runner in RUNNERS).split()
_STARTS = "|".join(re.escape(way) for runner in RUNNERS for way in ways_to_start(runner))


def is_test_file(name: str, added: tuple[str, ...] = ()) -> bool:
    """`added` are the user's patterns. They come last, so one with `!` takes a file out."""
    return matcher(*_TEST_FILES, *added)(name)


def is_case_file(name: str) -> bool:
    """Whether a file's name says that it holds tests, and not what sets them up."""
    return matcher(*_CASE_FILES.split())(name)


def without_fail_fast(command: str) -> str:
    """The command with its runner told to go on after a failure, so that it reports every test."""
    for runner in (runner for runner in RUNNERS if runner.fail_fast):
        start = "|".join(map(re.escape, ways_to_start(runner)))
        command = re.sub(
            rf"(\b(?:{start})\b[^;&|\n]*?) (?:{runner.fail_fast})(?!\S)", r"\1", command
        )
    return re.sub(r"\bcargo test\b(?!.*--no-fail-fast)", "cargo test --no-fail-fast", command)


def is_source_file(name: str) -> bool:
    """Whether a file holds code, which may also be a test's."""
    return matcher(*_SOURCE_FILES)(name)


def mentions_a_runner(text: str) -> bool:
    return bool(re.search(rf"\b({_STARTS})\b", text))
