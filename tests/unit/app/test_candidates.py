"""What a project's files suggest, before any of it is tried."""

import json

import pytest

from layered.app.setup.candidates import parts_of
from layered.checks.runnable import awaits_set_up
from layered.settings.schema import Settings, WorktreeSettings

PYTEST = "python3 -m pytest -q"
CONTENTS = {
    "package.json": '{"scripts": {"test": "node --test"}}',
    "Makefile": "test:\n\ttrue\n",
    "tox.ini": "[testenv]\n",
    "noxfile.py": "@nox.session\ndef tests(session): ...\n",
    "pytest.ini": "[pytest]\nDJANGO_SETTINGS_MODULE = shop.settings\n",
}


@pytest.fixture
def parts(tmp_path, monkeypatch):
    """Gives the parts of a project with these files, on a machine that has only npm and uv."""
    for name in "npm", "uv":
        (tmp_path / name).touch(mode=0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    for name in "VIRTUAL_ENV", "CONDA_PREFIX":
        monkeypatch.delenv(name, raising=False)

    def find(names, text=""):
        for path in (tmp_path / "project" / name for name in names.split()):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text or CONTENTS.get(path.name, ""))
        return parts_of(tmp_path / "project")

    return find


@pytest.mark.parametrize(
    ("files", "likeliest"),
    [
        ("README.md", []),
        ("test_dates.py", [PYTEST]),
        ("tests/unit/test_dates.py", [PYTEST]),
        ("setup.cfg dates/__init__.py dates/tests/unit/test_dates.py", [PYTEST]),
        ("setup.py src/dates/tests/test_dates.py", [".venv/bin/python -m pytest -q"]),
        ("tests/test_dates.py venv/bin/python", ["venv/bin/python -m pytest -q"]),
        ("uv.lock api/pyproject.toml", ["cd api && uv run --no-sync python -m pytest -q"]),
        ("manage.py", ["python3 manage.py test --noinput"]),
        ("manage.py pytest.ini", [PYTEST]),
        ("tests/runtests.py package.json", ["PYTHONPATH=. python3 tests/runtests.py", "npm test"]),
        ("package.json node_modules/gyp/test/test_gyp.py .cache/test_a.py", ["npm test"]),
        ("go.mod scripts/test_release.py third_party/Cargo.toml", ["go test ./..."]),
        ("Cargo.toml macros/Cargo.toml", ["cargo test"]),
        ("pom.xml", ["./mvnw -B test"]),
        ("build.gradle.kts", ["./gradlew test"]),
        ("Gemfile", ["bundle exec rspec"]),
        ("composer.json", ["vendor/bin/phpunit"]),
        ("Makefile", ["make test"]),
        (
            "api/go.mod apps/web/package.json",
            ["cd api && go test ./...", "cd apps/web && npm test"],
        ),
    ],
)
def test_each_part_has_a_likeliest_command(parts, files, likeliest):
    assert [part.tests[0] for part in parts(files) if part.tests] == likeliest


@pytest.mark.parametrize(
    ("files", "last"),
    [("tox.ini", "tox -e py"), ("noxfile.py", "nox -s tests"), ("go.mod Makefile", "make test")],
)
def test_the_projects_own_way_is_tried_if_the_usual_ones_fail(parts, files, last):
    assert parts(files)[0].tests[-1] == last


def test_each_list_of_requirements_is_installed_by_itself(parts):
    (part,) = parts("setup.py requirements-dev.txt requirements-docs.txt")
    installed = [command.partition(" install -q ")[2] for command in part.setup[1:]]
    assert installed == ["-r requirements-dev.txt", "-e .", "pytest"]


@pytest.mark.parametrize(
    ("files", "awaits"),
    [
        ("setup.py", True),
        ("setup.py .venv/bin/python", False),
        ("package.json", True),
        ("web/package.json node_modules/a", True),
        ("web/package.json web/node_modules/a", False),
        ("Gemfile", False),
    ],
)
def test_work_in_place_is_set_up_only_where_nothing_is_installed(parts, tmp_path, files, awaits):
    settings = Settings(worktree=WorktreeSettings(setup=parts(files)[0].setup))
    assert awaits_set_up(settings, tmp_path / "project") == awaits


@pytest.mark.parametrize(
    ("scripts", "commands"),
    [
        ({"test": "jest --watchAll"}, ["npm test -- --watchAll=false"]),
        ({"test": "jest --watchAll=false"}, ["npm test"]),
        ({"unit": "jest", "lint": "eslint ."}, ["npm run unit", "npm run lint"]),
        ({"test": "jest", "lint": "eslint --fix ."}, ["npm test"]),
        ({"test": 'echo "Error: no test specified" && exit 1'}, []),
    ],
)
def test_no_script_watches_or_rewrites(parts, scripts, commands):
    (part,) = parts("package.json", json.dumps({"scripts": scripts}))
    assert part.tests + part.linters == commands


@pytest.mark.parametrize(
    ("line", "is_taken"),
    [
        ("mix test", True),
        ("TZ=UTC ./scripts/run-tests.sh --all", True),
        ("mix compile", False),
        ("dropdb test", False),
        ("rm -rf ~/test", False),
        ("make test && git push", False),
        ("make deploy-test", False),
        ("cargo test ${{ matrix.flags }}", False),
    ],
)
def test_of_a_workflow_only_what_runs_tests_is_taken(parts, line, is_taken):
    workflow = json.dumps({"jobs": {"ci": {"steps": [{"uses": "a"}, {"run": line}]}}})
    assert parts(".github/workflows/ci.yml", workflow)[0].tests == [line] * is_taken


@pytest.mark.parametrize("text", ["name: no jobs", "jobs: [", "jobs: {a: 1}", "# empty"])
def test_a_broken_workflow_suggests_nothing(parts, text):
    assert parts(".github/workflows/ci.yml", text)[0].tests == []
