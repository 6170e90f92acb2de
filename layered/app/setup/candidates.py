"""Gathers, from a project's own words, the commands that may set it up and test it.

These are only guesses. A trial decides which of them are written.
"""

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
    build: str = ""  # Its tests may need this first.


# These follow the lock file, which a task may have changed, and are quick when it has not.
_NODE_INSTALLS = {
    "pnpm-lock.yaml": "pnpm install --frozen-lockfile --prefer-offline --package-import-method=copy",
    "yarn.lock": "yarn install --frozen-lockfile",
    "bun.lock": "bun install --frozen-lockfile --backend=copyfile",
    "bun.lockb": "bun install --frozen-lockfile --backend=copyfile",
    "package.json": "npm install --no-save --prefer-offline --no-audit --no-fund",
}
_PYTHON_LINTERS = {
    "ruff check .": r"\[tool\.ruff|id: ruff|ruff\.toml",
    "ruff format --check .": r"\[tool\.ruff|id: ruff-format|ruff\.toml",
    "black --check .": r"\[tool\.black|id: black",
    "flake8 --extend-exclude=.venv,venv": r"\[flake8\]|\.flake8",
    "mypy": r"\[(tool\.)?mypy|mypy\.ini",
    "mypy .": r"\[(tool\.)?mypy|mypy\.ini",
}
_CHECKING_SCRIPT = re.compile(r"lint|types?|type-?check|check[-:]?types|(format|fmt)[-:]check")
_MIGRATING_SCRIPT = re.compile(r"(db:)?migrat(e|ion:run)(:(deploy|latest|up))?|prisma:deploy")
_RUNS_TESTS = re.compile(r"(\b|_|py|run|unit)(test|spec)s?\b|jest|vitest|mocha|phpunit|\btox\b")
_NOT_FOR_A_TRIAL = re.compile(r"\$\{\{|docker|sudo|curl|publish|deploy|upload|install|^#|\\$")
_NO_PART = re.compile(r"\..*|docs?|examples?|samples?|tests?|benchmarks?|website|tools|scripts")


def _text(folder: Path, *names: str) -> str:
    paths = (path for name in names for path in folder.glob(name) if path.is_file())
    return "\n".join(f"{path.name}\n{path.read_text(errors='replace')}" for path in paths)


def _python(folder: Path) -> Part | None:
    said = _text(folder, "pyproject.toml", "setup.*", "tox.ini", "*.toml", "mypy.ini", ".flake8")
    if not any(next(folder.glob(name), None) for name in ("*.py", "pyproject.toml", "test*/*.py")):
        return None
    own = next((name for name in (".venv", "venv") if (folder / name / "bin").is_dir()), "")
    requirements = sorted([*folder.glob("*requirements*.txt"), *folder.glob("requirements/*.txt")])
    files = [str(path.relative_to(folder)) for path in requirements if "doc" not in path.name]
    is_a_package = "[project]" in said or (folder / "setup.py").exists()
    run, setup = "", []
    if (folder / "poetry.lock").exists() and shutil.which("poetry"):
        run, setup = "poetry run ", ["poetry install --no-interaction"]
    elif (folder / "uv.lock").exists() and shutil.which("uv"):
        run, setup = "uv run --no-sync ", ["uv sync --frozen --inexact --link-mode=copy"]
    elif own or (not shutil.which("pytest") and (files or is_a_package)):
        run = f"{own or '.venv'}/bin/"
        wanted = [f"-r {name}" for name in files] + _package_with_its_tests(folder) * is_a_package
        setup = [] if own else ["test -d .venv || python3 -m venv .venv"]
        wanted += [] if own else ["pytest"]
        setup += [f"{run}python -m pip install -q {' '.join(wanted)}"] * bool(wanted)
    python = f"{run}python" if run or shutil.which("python") else "python3"
    tests = [f"{python} -m pytest -q", *["pytest -q"] * (not run), f"{python} -m unittest"]
    tests += [f"{python} -m unittest discover -s tests", *[f"{run}tox -e py"] * ("testenv" in said)]
    if (folder / "manage.py").exists():
        setup.append(f"{python} manage.py migrate --noinput")
        tests.insert(
            "DJANGO_SETTINGS" in said + _text(folder, "pytest.ini"), f"{python} manage.py test"
        )
    if (folder / "alembic.ini").exists() or "[tool.alembic" in said:
        setup.append(f"{python} -m alembic upgrade head")
    for script in folder.glob("test*/runtests.py"):
        tests.insert(0, f"PYTHONPATH=. {python} {script.relative_to(folder)}")
    said += _text(folder, ".pre-commit-config.yaml")
    return Part(
        tests, setup, [run + c for c, sign in _PYTHON_LINTERS.items() if re.search(sign, said)]
    )


def _package_with_its_tests(folder: Path) -> list[str]:
    """What pip needs to install a package, and the extras and groups that are for its tests."""
    manifest = {}
    with suppress(OSError, ValueError):
        manifest = tomllib.loads((folder / "pyproject.toml").read_text())
    extras = manifest.get("project", {}).get("optional-dependencies", {})
    names = ",".join(name for name in extras if re.match("test|dev", name))
    groups = (g for name, g in manifest.get("dependency-groups", {}).items() if "test" in name)
    listed = [shlex.quote(one) for group in groups for one in group if isinstance(one, str)]
    return [f"-e '.[{names}]'" if names else "-e .", *listed]


def _node(folder: Path) -> Part | None:
    if not (scripts := scripts_in(_text(folder, "package.json").partition("\n")[2])):
        return None
    installs = (command for name, command in _NODE_INSTALLS.items() if (folder / name).exists())
    install = next((command for command in installs if shutil.which(command.split()[0])), "npm i")
    run = f"{install.split()[0]} run"
    setup = [
        install,
        *[f"{run} {name}" for name in scripts if _MIGRATING_SCRIPT.fullmatch(name)][:1],
    ]
    if "prisma" in _text(folder, "package.json"):
        setup[1:] = ["npx prisma generate", "npx prisma migrate deploy"]
    tests = []
    for name in ("test", "test:ci", "test:unit", "unit", "test:run", "jest", "vitest", "mocha"):
        watching = re.search(r"--watch(All)?\b", scripts.get(name, ""))
        once = f"{' --' * run.startswith('npm')} {watching[0]}=false" if watching else ""
        tests += [f"{run} {name}{once}".replace("npm run test ", "npm test ")] * (name in scripts)
    linters = [f"{run} {name}" for name in scripts if _CHECKING_SCRIPT.fullmatch(name)]
    tests = ["npm test" if command == "npm run test" else command for command in tests]
    return Part(tests, setup, linters, f"{run} build" * ("build" in scripts))


def _by_file(pattern: str, part: Part) -> Callable[[Path], Part | None]:
    return lambda folder: part if next(folder.glob(pattern), None) else None


_CMAKE = "cmake -S . -B build && cmake --build build && ctest --test-dir build --output-on-failure"
_RUBY = ["bundle exec rspec", "bin/rails test", "bundle exec rake test", "rspec", "rake test"]
_FINDERS = (
    _by_file("go.mod", Part(["go test ./..."], linters=["go vet ./..."])),
    _by_file("Cargo.toml", Part(["cargo test"], linters=["cargo fmt --check"])),
    _by_file("pom.xml", Part(["./mvnw -B test", "mvn -B test"])),
    _by_file("*.gradle*", Part(["./gradlew test", "gradle test"])),
    _by_file("Gemfile", Part(_RUBY, ["bundle install --quiet", "bin/rails db:migrate"])),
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
        with suppress(yaml.YAMLError, AttributeError, TypeError):
            for job in yaml.safe_load(path.read_bytes())["jobs"].values():
                for step in job.get("steps", []):
                    for line in map(str.strip, step.get("run", "").splitlines()):
                        if _RUNS_TESTS.search(line) and not _NOT_FOR_A_TRIAL.search(line):
                            yield _inside(step.get("working-directory", "."), line)


def _inside(folder: str, command: str) -> str:
    return command if folder == "." or not command else f"cd {shlex.quote(folder)} && {command}"


def parts_of(project: Path) -> list[Part]:
    """A part for each language at the top, and for each other one in the folders below."""
    parts, covered = [], set()
    for folder in [project, *sorted(project.glob("*/")), *sorted(project.glob("[ap]*s/*/"))]:
        name = str(folder.relative_to(project))
        if name != "." and (_NO_PART.fullmatch(folder.name) or holds_dependencies(folder)):
            continue
        for find in _FINDERS:
            is_marked = (
                name == "."
                or find is not _python
                or _text(folder, "pyproject.toml", "manage.py", "requirements.txt")
            )
            if find not in covered and is_marked and (part := find(folder)) and part.tests:
                lists = (
                    [_inside(name, c) for c in some]
                    for some in (part.tests, part.setup, part.linters)
                )
                parts.append(Part(*lists, _inside(name, part.build)))
                if name == "." and (find is not _python or any(folder.glob("test*"))):
                    covered.add(find)
    first = parts[0] if parts else Part([])
    own = list(dict.fromkeys([*first.tests, *_in_its_own_words(project)]))
    return [replace(first, tests=own), *parts[1:]]
