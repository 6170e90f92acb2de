"""Reads a command line far enough to say whether each of its parts is allowed.

Only syntax that cannot hide another command is understood. Any other line is never allowed.
"""

import re
import shlex
from collections.abc import Callable

Words = list[str]
_TOKEN = re.compile(
    r"""(?P<joint>&&|\|\||\|&?|[;\n])|(?P<space>[ \t]+)"""
    r"""|(?P<quiet>(?:[12]?>&[12]|[12&]?> ?/dev/null|< ?/dev/null)(?=[\s;|&]|$))"""
    r"""|(?P<word>(?:'[^']*'|"(?:[^"$`\\]|\\[^\n]|\$(?="))*"|[^\s;|&<>()$`\\{}#!'"])+)"""
)
# Variables that change how a program prints, and not which program runs.
_HARMLESS_VARIABLE = re.compile(
    r"(CI|NO_COLOR|FORCE_COLOR|LANG|LC_ALL|TZ|RUST_BACKTRACE|PYTHONUNBUFFERED|NODE_ENV"
    r"|PYTHONDONTWRITEBYTECODE)=[\w./-]*|PYTHONPATH=(\.|src)"
)
_PYTHON = re.compile(r"((\./)?\.?venv/bin/)?python(3(\.\d+)?)?")
_OWN_PROGRAMS = re.compile(r"^(\./)?(\.?venv/bin|node_modules/\.bin)/")
# Programs that only read, each with the arguments that would make it do more.
_READERS = {
    **dict.fromkeys(["ls", "cat", "head", "tail", "nl", "cut", "tr", "stat", "diff"], "$^"),
    **dict.fromkeys(["grep", "pwd", "echo", "true", "which", "cd"], "$^"),
    "wc": r"--f.*",
    "rg": r"--pre.*|--hostname-bin.*",
    "find": r"-(exec|ok|delete|fprint|fls|files0).*",
    "sort": r"-[^-]*o.*|--[ocf].*",
    "uniq": r"[^-].*",
    "sed": r"-(?!n$).*",  # And its script must only print lines.
    # Git takes abbreviations, so here the options that are harmless are named.
    "git": r"-[^-]*O.*|--(?!($|(stat|numstat|name-only|name-status|oneline|cached|staged|short"
    r"|graph|porcelain|all|no-color|show-toplevel|abbrev-ref|decorate|follow|others|exclude-standard"
    r"|check|format=.*|pretty=.*|since=.*|max-count=.*|unified=.*)$)).*",
}
_GIT_READS = ("status", "diff", "log", "show", "ls-files", "grep", "blame", "rev-parse")


def parts_of(command: str) -> list[Words] | None:
    """The argument lists of a line's simple commands. None if the line has other syntax."""
    parts: list[Words] = [[]]
    position = 0
    command = command.strip().removesuffix(";")
    while position < len(command):
        if not (token := _TOKEN.match(command, position)):
            return None
        position = token.end()
        if token["joint"]:
            parts.append([])
        elif token["word"]:
            parts[-1] += shlex.split(token["word"])
    return [_plain(words) for words in parts] if all(parts) else None


def _plain(words: Words) -> Words:
    """The usual ways to start one program, as one: `python -m pytest` is `pytest`."""
    while len(words) > 1 and _HARMLESS_VARIABLE.fullmatch(words[0]):
        words = words[1:]
    if len(words) > 2 and words[0] == "timeout" and re.fullmatch(r"\d+[smh]?", words[1]):
        words = words[2:]
    if _PYTHON.fullmatch(words[0]):
        return words[2:] if words[1:3] == ["-m", "pytest"] else ["python", *words[1:]]
    return [_OWN_PROGRAMS.sub("", words[0]), *words[1:]]


def only_reads(words: Words, is_inside: Callable[[str], bool]) -> bool:
    """Whether a simple command does nothing but read, and only paths that `is_inside` accepts."""
    program, *arguments = [word for word in words if (words[0], word) != ("git", "--no-pager")]
    if [program, *arguments] == ["git", "branch", "--show-current"]:
        return True
    if program not in _READERS or (program == "cd" and (len(arguments) != 1 or "-" in arguments)):
        return False
    if program == "git" and (not arguments or arguments[0] not in _GIT_READS):
        return False
    if program == "sed" and not re.fullmatch(r"-n [\d,$]+p", " ".join(arguments[:2])):
        return False
    if any(re.fullmatch(_READERS[program], word) for word in arguments):
        return False
    # An option may hold a path too, as in `-f/etc/passwd` and `--file=/etc/passwd`.
    paths = [re.sub(r"^--[\w-]*=?|^-\w*", "", word) or "." for word in arguments]
    return all(map(is_inside, paths))


def _stays_inside(path: str) -> bool:
    return not path.startswith(("/", "~")) and ".." not in path.split("/")


def _starts_with_any(words: Words, allowed: list[str]) -> bool:
    prefixes = [found[0] for found in map(parts_of, allowed) if found and len(found) == 1]
    return any(words[: len(prefix)] == prefix for prefix in prefixes)


def unallowed_parts(
    command: str, allowed: list[str], is_inside: Callable[[str], bool] = _stays_inside
) -> list[Words] | None:
    """The parts that neither start with an allowed command nor only read. None if unclear."""
    if (parts := parts_of(command)) is None:
        return None
    return [w for w in parts if not _starts_with_any(w, allowed) and not only_reads(w, is_inside)]


def is_allowed(command: str, allowed: list[str]) -> bool:
    """Whether an acceptance command needs no approval.

    It must run an allowed command. Around that it may change its folder, and filter its output.
    """
    runs_one = any(_starts_with_any(words, allowed) for words in parts_of(command) or [])
    return runs_one and not unallowed_parts(command, allowed)
