"""Gathers, from a project's own words, the commands that may set it up and test it.

These are only guesses. A trial decides which of them are written.
"""

import os
import re
import shlex
import shutil
import tomllib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import yaml

from layered.checkout.tracking.ignored import holds_dependencies
from layered.checks.runners.parts import scripts_in


@dataclass(frozen=True, slots=True)
class Part:
    """A project in one language, or one such part of a monorepo."""

    tests: list[str]  # Ways to test it, the likeliest first.
    setup: list[str] = field(default_factory=list)
    linters: list[str] = field(default_factory=list)
    migrations: list[str] = field(default_factory=list)  # Only ever run on a world's copy.
    build: str = ""  # Its tests may need this first.


# These follow the lock file, which a task may have changed, and are quick when it has not.
_NODE_INSTALLS = {
    "pnpm-lock.yaml": "pnpm install --frozen-lockfile --package-import-method=copy",
    "yarn.lock": "yarn install --frozen-lockfile",
    "bun.lock*": "bun install --frozen-lockfile --backend=copyfile",
    "package.json": "npm install --no-save --prefer-offline --no-audit --no-fund",
}
_PYTHON_LINTERS = {
    "ruff check --no-fix .": r"\[tool\.ruff|id: ruff|ruff\.toml",
    "ruff format --check .": r"\[tool\.ruff|id: ruff-format|ruff\.toml",
    "black --check .": r"\[tool\.black|id: black",
    "flake8 --extend-exclude=.venv,venv": r"\[flake8\]|\.flake8",
    "mypy": r"(?ms)^\[(tool\.)?mypy\][^[]*^(files|packages) *=",
    "mypy .": r"(?ms)^\[(tool\.)?mypy\](?![^[]*^(files|packages) *=)",
}
_FOR_TESTS = ("test", "tests", "testing", "dev")
_CHECKING_SCRIPT = re.compile(r"lint|types?|type-?check|check[-:]?types|(format|fmt)[-:]check")
_TESTING_SCRIPTS = ("test", "test:ci", "test:unit", "unit", "test:run", "jest", "vitest", "mocha")
_MIGRATING_SCRIPT = re.compile(r"(db:)?migrat(e|ion:run)(:(deploy|latest|up))?|prisma:deploy")
_REWRITES = re.compile(r"--(fix|write)(?![\w-])")  # On tidy code, a trial would not show it.
# A workflow also deletes, uploads and deploys, so only a lone call of a known tool is taken.
_RUNS_TESTS = re.compile(
    r"(?!.*(publish|deploy|release|upload|install))(?=.*(test|spec|tox|nox|jest|mocha|phpunit))"
    r"(\w+=\S+ )*(np[mx]|pnpm|yarn|bun|node|deno|python3?|pytest|[tn]ox|uv|poetry|pdm|hatch|go"
    r"|cargo|make|just|mvn|gradle|bundle|rake|composer|dotnet|mix|swift|zig|(\.|bin|vendor)/\S+)"
    r"( [^;&|$`<>\\]*)?"
)
_NO_PART = re.compile(
    r"\..*|docs?|examples?|samples?|tests?|bench(marks?)?|fuzz(ing)?|website|tools|scripts|src"
    r"|build|dist|deps|extern(al)?|third[-_]?party"
)
_PLACES_OF_PARTS = ("*/", "apps/*/", "packages/*/", "services/*/", "libs/*/")


def _text(folder: Path, *names: str) -> str:
    paths = (path for name in names for path in folder.glob(name) if path.is_file())
    return "\n".join(f"{path.name}\n{path.read_text(errors='replace')}" for path in paths)


def _python_environment(folder: Path, said: str) -> tuple[str, list[str]]:
    """What stands before a program of the project's environment, and what sets that up."""
    if (folder / "poetry.lock").exists() and shutil.which("poetry"):
        return "poetry run ", ["poetry install --no-interaction"]
    if _text(folder, "uv.lock", "../uv.lock") and shutil.which("uv"):
        return "uv run --no-sync ", ["uv sync --frozen --inexact --link-mode=copy"]
    files = sorted([*folder.glob("*requirements*.txt"), *folder.glob("requirements/*.txt")])
    wanted = [f"-r {path.relative_to(folder)}" for path in files if "doc" not in path.name]
    if "[project]" in said or (folder / "setup.py").exists():
        wanted += _package_with_its_tests(folder)
    # A command for each, so that one which cannot be installed does not take the others with it.
    for own in (name for name in (".venv", "venv") if (folder / name / "bin").is_dir()):
        return f"{own}/bin/", [f"{own}/bin/python -m pip install -q {one}" for one in wanted]
    if not wanted or os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX"):
        return "", []
    making = "test -d .venv || { python3 -m venv .venv && echo '*' > .venv/.gitignore; }"
    installs = [f".venv/bin/python -m pip install -q {one}" for one in [*wanted, "pytest"]]
    return ".venv/bin/", [making, *installs]


def _python(folder: Path) -> Part | None:
    signs = "pyproject.toml", "setup.cfg", "tox.ini", "*.py", "test*/*.py", "test*/*/test_*.py"
    if not any(any(folder.glob(sign)) for sign in signs):
        return None
    said = _text(folder, "*.toml", "*.ini", "setup.*", ".flake8", ".pre-commit-config.yaml")
    run, setup = _python_environment(folder, said)
    python = f"{run}python" if run or shutil.which("python") else "python3"
    scripts = (path.relative_to(folder) for path in folder.glob("test*/runtests.py"))
    tests, migrations = [f"PYTHONPATH=. {python} {script}" for script in scripts], []
    if (folder / "manage.py").exists():
        migrations.append(f"{python} manage.py migrate --noinput")
        tests += [] if "DJANGO_SETTINGS" in said else [f"{python} manage.py test --noinput"]
    if "alembic.ini" in said or "[tool.alembic" in said:
        migrations.append(f"{python} -m alembic upgrade head")
    tests += [f"{python} -m pytest -q", f"{run}pytest -q", f"{python} -m unittest"]
    tests.append(f"{python} -m unittest discover -s tests")
    tests += ["tox -e py"] if re.search(r"\[testenv|tox\.toml|\[tool\.tox", said) else []
    sessions = re.findall(r"(?m)^def (tests?)\(", _text(folder, "noxfile.py"))
    tests += [f"nox -s {session}" for session in sessions]
    linters = [run + command for command, sign in _PYTHON_LINTERS.items() if re.search(sign, said)]
    collects = "whitenoise" in _text(folder, "*.toml", "*requirements*.txt")  # Into a local folder.
    build = f"{python} manage.py collectstatic --noinput" if collects else ""
    return Part(tests, setup, linters, migrations, build)


def _package_with_its_tests(folder: Path) -> list[str]:
    """What pip needs to install a package, and the extras and groups that are for its tests."""
    manifest = {}
    with suppress(OSError, ValueError):
        manifest = tomllib.loads((folder / "pyproject.toml").read_text())
    extras = manifest.get("project", {}).get("optional-dependencies", {})
    names = ",".join(name for name in extras if name in _FOR_TESTS)
    groups = (g for name, g in manifest.get("dependency-groups", {}).items() if name in _FOR_TESTS)
    listed = [shlex.quote(one) for group in groups for one in group if isinstance(one, str)]
    return [f"-e '.[{names}]'" if names else "-e .", *filter(None, [" ".join(listed)])]


def _node(folder: Path) -> Part:
    manifest = _text(folder, "package.json").partition("\n")[2]
    scripts = scripts_in(manifest)
    installs = (command for name, command in _NODE_INSTALLS.items() if any(folder.glob(name)))
    install = next((command for command in installs if shutil.which(command.split()[0])), "npm i")
    run = f"{install.split()[0]} run"
    migrations = [f"{run} {name}" for name in scripts if _MIGRATING_SCRIPT.fullmatch(name)][:1]
    setup, tests = [install], []
    if '"prisma"' in manifest:
        setup.append("npx prisma generate")
        migrations = ["npx prisma migrate deploy"]
    for name in (name for name in _TESTING_SCRIPTS if name in scripts):
        command = "npm test" if (run, name) == ("npm run", "test") else f"{run} {name}"
        if watching := re.search(r"--watch(All)?(?!\S)", scripts[name]):
            command += f"{' --' if run == 'npm run' else ''} {watching[0]}=false"
        tests.append(command)
    reading = (name for name, text in scripts.items() if not _REWRITES.search(text))
    linters = [f"{run} {name}" for name in reading if _CHECKING_SCRIPT.fullmatch(name)]
    return Part(tests, setup, linters, migrations, f"{run} build" if "build" in scripts else "")


def _by_file(pattern: str, part: Part) -> Callable[[Path], Part | None]:
    return lambda folder: part if next(folder.glob(pattern), None) else None


_CMAKE = "cmake -S . -B build && cmake --build build && ctest --test-dir build --output-on-failure"
_RUBY = ["bundle exec rspec", "bin/rails test", "bundle exec rake test", "rspec", "rake test"]
_FINDERS = (
    _by_file("go.mod", Part(["go test ./..."], linters=["go vet ./..."])),
    _by_file("Cargo.toml", Part(["cargo test"], linters=["cargo fmt --check"])),
    _by_file("pom.xml", Part(["./mvnw -B test", "mvn -B test"])),
    _by_file("*.gradle*", Part(["./gradlew test", "gradle test"])),
    _by_file("Gemfile", Part(_RUBY, ["bundle install --quiet"], [], ["bin/rails db:migrate"])),
    _by_file("composer.json", Part(["vendor/bin/phpunit"], ["composer install --no-interaction"])),
    _python,
    _node,
    _by_file("CMakeLists.txt", Part([_CMAKE])),
)


def _in_its_own_words(project: Path) -> Iterator[str]:
    """What its Makefile and its CI run to test it."""
    targets = re.findall(r"(?m)^(tests?|check) *:", _text(project, "Makefile"))
    yield from (f"make {target}" for target in targets)
    for path in sorted(project.glob(".github/workflows/*.y*ml")):
        with suppress(yaml.YAMLError, AttributeError, KeyError, TypeError):
            for job in yaml.safe_load(path.read_bytes())["jobs"].values():
                for step in job.get("steps", []):
                    for line in map(str.strip, step.get("run", "").splitlines()):
                        if _RUNS_TESTS.fullmatch(line):
                            yield _inside(step.get("working-directory", "."), line)


def _inside(folder: str, command: str) -> str:
    return command if folder == "." or not command else f"cd {shlex.quote(folder)} && {command}"


def _moved_to(folder: str, part: Part) -> Part:
    tests, setup, linters, migrations = (
        [_inside(folder, command) for command in commands]
        for commands in (part.tests, part.setup, part.linters, part.migrations)
    )
    return Part(tests, setup, linters, migrations, _inside(folder, part.build))


def parts_of(project: Path) -> list[Part]:
    """A part for each language at the top, and for each other one in the folders below."""
    at_the_top = {find: part for find in _FINDERS if (part := find(project)) and part.tests}
    parts = list(at_the_top.values())
    if not any(project.glob("test*")):
        at_the_top.pop(_python, None)  # It may only be the workspace of those below.
    for folder in (one for place in _PLACES_OF_PARTS for one in sorted(project.glob(place))):
        is_a_package = (folder / "__init__.py").exists() or holds_dependencies(folder)
        if not is_a_package and not _NO_PART.fullmatch(folder.name):
            found = (find(folder) for find in _FINDERS if find not in at_the_top)
            name = str(folder.relative_to(project))
            parts += [_moved_to(name, part) for part in found if part and part.tests]
    first = parts[0] if parts else Part([])
    tests = list(dict.fromkeys([*first.tests, *_in_its_own_words(project)]))
    return [replace(first, tests=tests), *parts[1:]]
