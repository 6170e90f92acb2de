import json

import pytest

from layered.checks.runners.finding import build_commands
from layered.checks.runners.table import check_command

PYTEST = "pytest -q"
CONTENTS = {
    "package.json": '{"scripts": {"test": "node --test"}}',
    "Makefile": "test:\n\ttrue\n",
    "manage.py": "from django.core import management\n",
    "tox.ini": "[testenv]\n",
    "noxfile.py": "@nox.session\ndef tests(session): ...\n",
    "CMakeLists.txt": "include(CTest)\n",
}
CTEST = "cmake -S . -B build && cmake --build build && ctest --test-dir build --output-on-failure"


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ("test_dates.py", PYTEST),
        ("tests/unit/test_dates.py", PYTEST),
        ("tests/test_dates.py .venv/bin/pytest", ".venv/bin/python -m pytest -q"),
        ("pyproject.toml dates/tests/test_dates.py", PYTEST),
        ("setup.py src/dates/tests/test_dates.py", PYTEST),
        ("setup.cfg dates/tests/unit/test_dates.py", PYTEST),
        ("pyproject.toml dates/parse/tests/test_parse.py", PYTEST),
        ("pyproject.toml dates/__init__.py", None),
        ("pyproject.toml .cache/tests/test_other.py", None),
        ("pyproject.toml package.json node_modules/gyp/test/test_gyp.py", "npm test"),
        ("go.mod scripts/tests/test_release.py", "go test ./..."),
        ("package.json", "npm test"),
        ("Makefile", "make test"),
        ("manage.py shop/tests.py", "python3 manage.py test"),
        ("manage.py pytest.ini tests/test_shop.py", PYTEST),
        ("tox.ini", "tox -e py"),
        ("noxfile.py", "nox -s tests"),
        ("CMakeLists.txt Makefile", CTEST),
        pytest.param("Cargo.toml", None, id="its program is not here"),
    ],
)
def test_the_test_command_is_told_from_the_files(tmp_path, monkeypatch, files, command):
    programs = tmp_path / "bin"
    programs.mkdir()
    for name in "pytest", "npm", "go", "make", "python3", "tox", "nox", "cmake":
        (programs / name).touch(mode=0o755)
    monkeypatch.setenv("PATH", str(programs))
    project = tmp_path / "project"
    for name in files.split():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(CONTENTS.get(name, ""))
    assert check_command(project) == command


@pytest.mark.parametrize(("more", "found"), [({}, []), ({"workspaces": ["a"]}, ["npm run build"])])
def test_only_a_monorepo_is_built_before_its_tests(tmp_path, more, found):
    scripts = {"build": "tsc", "test": "node --test"}
    (tmp_path / "package.json").write_text(json.dumps({"scripts": scripts, **more}))
    assert build_commands(tmp_path) == found
