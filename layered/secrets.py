"""The one set of secrets. All that leaves layered, as text or in a commit, is held against it."""

import logging
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from importlib import import_module
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from dotenv import dotenv_values

from layered.git import objects, submodules
from layered.git.repository import git, git_names, git_top
from layered.settings.schema import Settings
from layered.system.output import Cleaner
from layered.system.state_home import private_folder

_SECRET_NAME = re.compile(
    r"KEY(?!_?(?:PATH|FILE|MAP|RING|BOARD|CLOAK|WORD))|TOKEN(?!S|IZER)|SECRET|PASSW"
    r"|PASSPHRASE|CREDENTIAL|(?:^|_)(?:(?:PASS|PWD)(?:_|$)|(?:PAT|AUTH|DSN)$)",
    re.IGNORECASE,
)
_PASSWORDS_INSIDE = (  # Of a URL, its query or a connection string.
    re.compile(r"://[^\s:/@]*:([^\s/]{6,})@"),
    re.compile(r"(?i)(?:password|pwd|secret|token|key)=(?![/~$])([^\s;&'\"]{8,})"),
)
_PLACE = re.compile(
    r"~/|\./|/(?!(?=.*\d)(?=.*[A-Z])[A-Za-z0-9+/]{39}$)"  # A key of AWS's may begin with a slash.
    r"|\w+://(?!.*(@|(?=\w*\d)\w{16}))"  # A URL may hold a key.
)
_RANDOM = re.compile(r"(?=.*\d.*[A-Za-z].*\d)[A-Za-z0-9+=]{24,}")
# Words with at most a short number after them, such as `postgres` or `dev-password1`.
_WORD = r"(?![a-z]*[^aeiouy\W\d_]{5})[a-z]{1,14}"
_ORDINARY = re.compile(rf"[A-Z]?{_WORD}([-_ .]{_WORD}){{,5}}\d{{,3}}")
_FEWEST_SYMBOLS = 6  # In a real secret. A placeholder repeats a few.
ENV_FILE = re.compile(r"\.env([.-].+)?|\.envrc|.+\.env|\.dev\.vars|\.flaskenv")
_IGNORED = "--others", "--ignored", "--directory", "--", ":/"
_LISTING_LASTS_S = 10
_MOST_FOLDERS = 500  # Searched in one ignored folder, which may hold a large set of data.
ENV_COPIES = "env-copies"  # A secret stays one after an agent has moved or rewritten its file.
DEPENDENCIES = ("node_modules", "vendor", ".yarn")
_DETECTORS = (
    *("aws", "azure_storage_key", "discord", "github_token", "gitlab_token", "mailchimp"),
    *("pypi_token", "sendgrid", "slack", "square_oauth", "stripe"),
)
# What detect-secrets lacks, or finds only the start of.
_MORE_SHAPES = (
    r"sk-[\w-]{20,}|[sr]k_(?:live|test)_\w{16,}|gh[pousr]_\w{30,}|github_pat_\w{30,}"
    r"|AIza[\w-]{35}|(?:hf|npm)_[A-Za-z0-9]{30,}|eyJ[\w-]{10,500}\.eyJ[\w-]{10,}\.[\w-]{10,}"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:[A-Za-z0-9+/=\s]|\\n)*"
    r"(?:-----END [A-Z ]{0,20}KEY-----)?"
)


@cache
def _shapes() -> re.Pattern[str]:
    modules = [import_module(f"detect_secrets.plugins.{name}") for name in _DETECTORS]
    known = [
        pattern.pattern
        for module in modules
        for detector in vars(module).values()
        if getattr(detector, "__module__", "") == module.__name__
        for pattern in getattr(detector, "denylist", ())
        if not pattern.pattern.startswith("aws")  # That one only guesses, from a name.
    ]
    return re.compile(rf"(?<![A-Za-z0-9])(?:{'|'.join([_MORE_SHAPES, *known])})", re.ASCII)


def _is_harmless(value: str) -> bool:
    is_a_placeholder = "example" in value.lower() or len(set(value)) < _FEWEST_SYMBOLS
    return is_a_placeholder or bool(_ORDINARY.fullmatch(value.removeprefix("sk-")))


def _values_in(variables: Mapping[str, str], *, is_a_file: bool = False) -> Iterator[str]:
    for name, text in variables.items():
        for password in (found for form in _PASSWORDS_INSIDE for found in form.findall(text)):
            yield from (password, unquote(password))
        is_secret = _SECRET_NAME.search(name) or (is_a_file and _RANDOM.fullmatch(text))
        if is_secret and not _PLACE.match(text):
            lines = text.splitlines()
            yield from (line for line in lines if len(line) >= 8 and not line.startswith("-----"))


def env_files(project: Path, *, tracked_too: bool = False) -> list[Path]:
    """The env files that git ignores by name and, with `tracked_too`, the others as well."""
    period = time.monotonic() // _LISTING_LASTS_S
    names = _listed(project, period, *_IGNORED)
    if tracked_too:
        others = "--cached", "--others", "--", ":/*.env", ":/*.env.*"
        names = names | _listed(project, period, *others)
    return [project / name for name in sorted(names) if ENV_FILE.fullmatch(name.split("/")[-1])]


@lru_cache(8)
def _listed(project: Path, period: float, *options: str) -> set[str]:
    if not git_top(project):
        return {path.name for path in project.glob(".env*")}
    return set(git_names(project, "ls-files", "-z", "--exclude-standard", *options))


@lru_cache(8)
def _with_secrets(project: Path, period: float) -> list[Path]:
    """The ignored env files, also in submodules and ignored folders, and each untracked `.env`."""
    found = env_files(project)
    found += map(project.joinpath, _listed(project, period, "--others", "--", ":(glob)**/.env"))
    for name in submodules.listed(project) if git_top(project) else []:
        if submodules.is_checked_out(project / name):
            found += _with_secrets(project / name, period)
    for name in _listed(project, period, *_IGNORED):
        folders = [project / name] if name.endswith("/") else []
        for folder in islice(folders, _MOST_FOLDERS):
            __, inner, files = next(os.walk(folder), ("", [], []))
            if folder.name not in DEPENDENCIES and "pyvenv.cfg" not in files:
                folders += map(folder.joinpath, inner)
                found += map(folder.joinpath, filter(ENV_FILE.fullmatch, files))
    return found


def variables_in(path: Path) -> dict[str, str]:
    logging.getLogger("dotenv.main").disabled = True  # It warns of each line of shell.
    with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
        return {name: text or "" for name, text in dotenv_values(stream=file).items()}
    return {}


def cleaner_for(settings: Settings, project: Path, since: str = "") -> Cleaner:
    """Redacts the secrets of this process, of every agent's `env` and of the project's env files.

    An ordinary word is no secret, and neither is a value that HEAD, or the tree `since`, holds.
    """
    values = {*_values_in(os.environ)}
    for agent in settings.agents.values():
        values.update(_values_in(agent.env))
    top = git_top(project)
    earlier = (private_folder(top or project).root / ENV_COPIES).glob("*/*")
    files = _with_secrets(top or project, time.monotonic() // _LISTING_LASTS_S)
    for path in *files, *earlier:
        values.update(_values_in(variables_in(path), is_a_file=True))
    tree = top and (since or objects.resolve(top, "HEAD"))

    @cache
    def is_secret(value: str) -> bool:
        if value.startswith("-----"):  # A private key is known by its longest line.
            value = max(re.findall(r"[A-Za-z0-9+/=]{40,}", value), key=len, default="")
        if _is_harmless(value):
            return False
        others = (f":(exclude,literal){path}" for path in files)  # A snapshot may hold these.
        search = "grep", "-l", "-F", "-f", "-", tree or "", "--", *others
        return not (top and tree and git(top, *search, stdin=value.encode(errors="replace"), ok=1))

    return Cleaner(values, _shapes, is_secret)
