import pytest

from layered.app.project_kinds import check_command

PYTEST = "pytest -q"
CONTENTS = {"package.json": '{"scripts": {"test": "node --test"}}', "Makefile": "test:\n\ttrue\n"}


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
        pytest.param("Cargo.toml", None, id="its program is not here"),
    ],
)
def test_the_test_command_is_told_from_the_files(tmp_path, monkeypatch, files, command):
    programs = tmp_path / "bin"
    programs.mkdir()
    for name in "pytest", "npm", "go", "make":
        (programs / name).touch(mode=0o755)
    monkeypatch.setenv("PATH", str(programs))
    project = tmp_path / "project"
    for name in files.split():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(CONTENTS.get(name, ""))
    assert check_command(project) == command
