"""Follows a command through scripts, package.json and Makefiles to the programs that it runs."""

import json
import posixpath
import re
import shlex
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from layered.checkout.conventions import conventions

_PREFIXES = re.compile(
    r"\w+=.*|!|\{|env|time|exec|command|timeout|\d+[smh]?|npx|bunx|uvx|xvfb-run|if|then|else|do"
)
_RUN_THROUGH = ("uv run", "poetry run", "pdm run", "pipenv run", "pnpm exec", "npm exec")
_INTERPRETERS = re.compile(r"(ba|z|da)?sh|source|\.|python[\d.]*|node|tsx|ruby|perl|php")
# A script that is run may be the product itself. It is a check if its name or its text says so.
_NAMES_A_CHECK = re.compile(r"(^|[/_.-])((run_?)?tests?|checks?|verify|ci|accept\w*|smoke)[/_.-]")
_STARTS_A_RUNNER = re.compile(
    r"\b(pytest|unittest|jest|vitest|mocha|(go|cargo|npm|pnpm|yarn|make) test|node --test)\b"
)
_DEEPEST = 6


@dataclass(slots=True)
class Route:
    programs: list[list[str]] = field(default_factory=list)  # Each with its arguments.
    scripts: set[str] = field(default_factory=set)  # Relative to the top.
    is_broken: bool = False  # It leads to a script or target that is not there.

    @property
    def running(self) -> list[list[str]]:
        """The programs that do more than read files."""
        readers = conventions().readers.programs
        return [
            words
            for words in self.programs
            if words[0] not in readers and " ".join(words[:2]) not in readers
        ]

    @property
    def only_reads(self) -> bool:
        return not self.running


def simple_commands(text: str) -> list[list[str]]:
    """The words of each command in shell text, from its program on."""
    found: list[list[str]] = []
    for line in text.replace("\\\n", " ").split("\n"):
        lexer = shlex.shlex(line, posix=True, punctuation_chars="();|&<>")
        lexer.whitespace_split = True
        found.append([])
        with suppress(ValueError):  # A quote that goes on in the next line.
            for word in lexer:
                if not word or word.strip("();|&"):
                    found[-1].append(word)
                else:
                    found.append([])
    return [words for words in map(_from_the_program, found) if words]


def _from_the_program(words: list[str]) -> list[str]:
    while words:
        if " ".join(words[:2]) in _RUN_THROUGH:
            words = words[2:]
        elif _PREFIXES.fullmatch(words[0]) or words[0].startswith("-"):
            words = words[1:]
        else:
            break
    return [] if words in (["fi"], ["done"], ["}"]) else words


def follow(command: str, folder: str, read: Callable[[str], str | None]) -> Route:
    """`read` gives a file's text by its path from the top, or None. `folder` is such a path."""
    route = Route()
    _Follower(route, read).shell(command, folder, 0)
    return route


class _Follower:
    def __init__(self, route: Route, read: Callable[[str], str | None]) -> None:
        self._route = route
        self._read = read

    def shell(self, text: str, folder: str, depth: int) -> None:
        for words in simple_commands(text) if depth < _DEEPEST else []:
            program = posixpath.basename(words[0])
            plain = [word for word in words[1:] if not word.startswith("-")]
            if program == "cd" and plain and "$" not in plain[0]:
                folder = _joined(folder, plain[0])
            elif program in ("npm", "pnpm", "yarn", "bun") and plain:
                self._package_script(words, plain, folder, depth + 1)
            elif program in ("make", "just"):
                inner = words[words.index("-C") + 1 :][:1] if "-C" in words else []
                targets = [word for word in plain if word not in inner and "=" not in word]
                self._make(program, targets, _joined(folder, *inner), depth + 1)
            elif _INTERPRETERS.fullmatch(program) and plain and "--test" not in words:
                if "-m" in words[1:3]:
                    self._route.programs.append(plain)
                elif "-c" in words[1:3] and program.endswith("sh"):
                    self.shell(plain[0], folder, depth + 1)
                elif {"-c", "-e"} & set(words[1:3]):
                    self._route.programs.append(words)
                else:
                    self._script(plain, folder, depth + 1)
            elif "/" in words[0] and not re.search(r"(^/|venv/|node_modules/)", words[0]):
                self._script(words, folder, depth + 1)
            else:
                self._route.programs.append([program, *words[1:]])

    def _script(self, words: list[str], folder: str, depth: int) -> None:
        name = _joined(folder, words[0])
        text = self._read(name)
        self._route.is_broken |= text is None and "$" not in name
        is_shell = name.endswith(".sh") or bool(re.match(r"#!.*sh\b", text or ""))
        if _NAMES_A_CHECK.search(f"{name}.") or (is_shell and _STARTS_A_RUNNER.search(text or "")):
            self._route.scripts.add(name)
            if is_shell and text:
                self.shell(text, folder, depth)
        self._route.programs.append(words)

    def _package_script(self, words: list[str], plain: list[str], folder: str, depth: int) -> None:
        name = plain[1] if plain[0] in ("run", "run-script") and plain[1:] else plain[0]
        scripts = {}
        with suppress(ValueError, AttributeError, TypeError):
            text = self._read(_joined(folder, "package.json")) or "{}"
            scripts = dict(json.loads(text).get("scripts", {}))
        if name not in scripts or "no test specified" in str(scripts[name]):
            is_elsewhere = any(word.startswith("-") for word in words[1:3])  # As in a workspace.
            self._route.is_broken |= plain[0] in ("run", "test") and not is_elsewhere
            self._route.programs.append(words)
        for step in f"pre{name}", name, f"post{name}":
            self.shell(str(scripts.get(step, "")), folder, depth)

    def _make(self, program: str, targets: list[str], folder: str, depth: int) -> None:
        files = ("GNUmakefile", "makefile", "Makefile") if program == "make" else ("justfile",)
        names = [_joined(folder, file) for file in files]
        text = "\n".join(self._read(name) or "" for name in names)
        rules = re.findall(r"^([^\s:=#][^:=\n]*):(?!=)(.*)((?:\n[ \t].*|\n(?=\n))*)", text, re.M)
        # `make` alone, or `make app`, builds the product: the Makefile is then part of the code.
        if any(re.search("test|check|lint|verify|ci$", target) for target in targets):
            self._route.scripts.update(names)
        wanted, seen = list(targets), set()
        while wanted:
            seen.add(target := wanted.pop())
            own = [rule for rule in rules if target in rule[0].split()]
            self._route.is_broken |= target in targets and not own and "include " not in text
            for _, needs, recipe in own:
                wanted += [name for name in needs.partition("#")[0].split() if name not in seen]
                self.shell(re.sub(r"(?m)^\s*[@+-]+", "", recipe), folder, depth)
        if not any(target in rule[0].split() for rule in rules for target in targets):
            self._route.programs.append([program, *targets])


def _joined(*parts: str) -> str:
    return posixpath.normpath(posixpath.join(*parts))
