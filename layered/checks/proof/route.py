"""Follows a command through scripts, package.json and Makefiles to the programs that it runs.

What is not understood counts against the ✅. A program is taken to run tests unless it is known
only to read, and a script decides what the check means unless it is known to be the product.
"""

import posixpath
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from layered.checks.proof.shell import steps_in
from layered.checks.proof.starts import Start, start_in
from layered.checks.runners.parts import scripts_in
from layered.checks.runners.table import (
    READERS,
    RUNNERS,
    is_test_file,
    mentions_a_runner,
    ways_to_start,
    without_fail_fast,
)

_INTERPRETERS = re.compile(r"(ba|z|da)?sh|source|\.|python[\d.]*|node|tsx|ruby|perl|php")
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_TASK_RUNNERS = ("turbo", "lerna", "nx", "run-s", "run-p", "npm-run-all")
_MAKEFILES = {"make": ("GNUmakefile", "makefile", "Makefile"), "just": ("justfile",)}
_JUDGES = ("grep", "rg", "diff", "cmp", "jq", "test", "[", "[[")
_BUILDERS = re.compile(
    r"cc|gcc|[cg]\+\+|clang(\+\+)?|ld|ar|javac|rustc|tsc|esbuild|cmake|cp|mv|rm|mkdir|touch|chmod"
    r"|install|echo|cd|set|(go|cargo) build"
)
_NAMES_A_CHECK = re.compile(r"\b((run_?)?tests?|checks?|lint|verify|ci|accept\w*|smoke)\b")
_HARMLESS = ("echo", "exit", "cd", "set", "true", "tee", "cat")
_DEEPEST = 8


@dataclass(frozen=True, slots=True)
class Files:
    """One version of the project. Paths are relative to the top."""

    read: Callable[[str], str | None]
    names: Callable[[], Collection[str]]


@dataclass(slots=True)
class Route:
    programs: list[list[str]] = field(default_factory=list)  # Each with its arguments.
    scripts: set[str] = field(default_factory=set)  # Those that decide what the check means.
    missing: set[str] = field(default_factory=set)  # Scripts and targets that are not there.
    words: list[str] = field(default_factory=list)  # All that is written on the way.
    starts: list[Start] = field(default_factory=list)  # Of test runners.

    @property
    def running(self) -> list[list[str]]:
        """The programs that may do more than read files."""
        readers = ways_to_start(READERS)
        return [
            words
            for words in self.programs
            if (words[0] not in readers and " ".join(words[:2]) not in readers) or "-exec" in words
        ]

    @property
    def only_reads(self) -> bool:
        return bool(self.programs) and not self.running

    @property
    def ends_with_its_tests(self) -> bool:
        """Whether a red test keeps nothing from running: no other test, and no later step."""
        lines = [" ".join(words) for words in self.programs if words[0] not in _HARMLESS]
        first = next((n for n, line in enumerate(lines) if mentions_a_runner(line)), len(lines))
        is_last = len(lines[first:]) <= 1 or lines[first].startswith("tox")
        return is_last and all(
            line.startswith("cargo") or without_fail_fast(line) == line for line in lines
        )

    @property
    def only_builds(self) -> bool:
        return all(
            _BUILDERS.fullmatch(words[0]) or _BUILDERS.fullmatch(" ".join(words[:2]))
            for words in self.programs
        )


def follow(command: str, folder: str, files: Files, named: Collection[str] = ()) -> Route:
    """`named` are the words of the task. A script among them is what the task is about."""
    follower = _Follower(files, named, Route(), folder)
    follower.shell(command)
    return follower.route


@dataclass(frozen=True, slots=True)
class _Follower:
    files: Files
    named: Collection[str]
    route: Route
    folder: str
    within: tuple[str, ...] = ()  # The scripts that led here.
    is_adrift: bool = False  # A `cd` has led to a folder that is not known.
    is_judged: bool = False  # Another command judges this one's output.

    def shell(self, text: str) -> None:
        if len(self.within) > _DEEPEST:
            self.route.programs.append([text])
            return
        steps = steps_in(text)
        has_a_judge = any(step.words[0] in _JUDGES for step in steps)
        here = self
        for step in steps:
            self.route.words += step.written
            program, *arguments = step.words
            if program == "cd" and arguments and "$" in arguments[0]:
                here = replace(here, is_adrift=True)
            elif program == "cd" and arguments:
                here = replace(here, folder=_joined(here.folder, arguments[0]))
            if Route([step.words]).running and (start := start_in(step, here.folder)):
                self.route.starts.append(start)
            is_judged = has_a_judge and (step.is_captured or program in ("source", "."))
            replace(here, is_judged=is_judged).command(step.words)

    def command(self, words: list[str]) -> None:
        program = posixpath.basename(words[0])
        plain = [word for word in words[1:] if not word.startswith("-")]
        if program in _PACKAGE_MANAGERS + _TASK_RUNNERS and plain:
            self._package_script([program, *words[1:]], plain)
        elif program in _MAKEFILES:
            self._make(program, words[1:])
        elif _INTERPRETERS.fullmatch(program) and plain and "--test" not in words:
            self._interpreter(words, plain)
        elif "/" in words[0] and not re.search(r"(^/|venv/|node_modules/)", words[0]):
            self._script(words, is_shell=False)
        else:
            self._program([program, *words[1:]])

    def _interpreter(self, words: list[str], plain: list[str]) -> None:
        """Follow what an interpreter runs. A word before its script may be an option's value."""
        is_shell = words[0].endswith("sh")
        script = next((word for word in plain if "." in word or self._has(word)), plain[0])
        options = words[1 : words.index(script, 1)]
        if "-m" in options:
            self._module(words[words.index("-m") + 1 :])
        elif is_shell and (given := [w for w in options if re.fullmatch(r"-[a-z]*c[a-z]*", w)]):
            self.shell(next(w for w in words[words.index(given[0]) :] if not w.startswith("-")))
        elif not is_shell and {"-c", "-e"} & set(options):
            self.route.programs.append(words)
        else:
            self._script(words[words.index(script, 1) :], is_shell=is_shell)

    def _has(self, path: str) -> bool:
        return self.files.read(_joined(self.folder, path)) is not None

    def _module(self, words: list[str]) -> None:
        path = words[0].replace(".", "/")
        if script := next(filter(self._has, [f"{path}.py", f"{path}/__main__.py"]), None):
            self._script([script, *words[1:]], is_shell=False)
        else:
            self._program(words)

    def _program(self, words: list[str]) -> None:
        """Note a program. An unknown one may be a wrapper, as in `nice sh all.sh`."""
        self.route.programs.append(words)
        runner = next((r for r in RUNNERS if words[0] in ways_to_start(r)), None)
        if runner and runner.commands_in and runner.name not in self.within:
            text = self.files.read(_joined(self.folder, runner.commands_in)) or ""
            replace(self, within=(*self.within, runner.name)).shell(text)
        if runner or not Route([words]).running:
            return
        for index, word in enumerate(words[1:], 1):
            is_launcher = word in (*_PACKAGE_MANAGERS, *_MAKEFILES) or word.endswith(".sh")
            if is_launcher or (word != "." and _INTERPRETERS.fullmatch(word)):
                self.command(words[index:])
                return

    def _enter(self, names: Sequence[str], text: str, signs: str, *, is_subject: bool) -> None:
        """Follow the shell `text` of some files. `signs` are their name and their arguments."""
        inner = replace(self, route=Route(), within=(*self.within, names[0]))
        if names[0] not in self.within[:-1]:
            inner.shell(text)
        leads_to_tests = inner.route.scripts or mentions_a_runner(text)
        looks_like_a_check = leads_to_tests or _NAMES_A_CHECK.search(signs.replace("_", " "))
        is_subject |= self.is_judged or any(posixpath.basename(n) in self.named for n in names)
        is_subject |= bool(text) and inner.route.only_builds
        if looks_like_a_check or not is_subject:
            self.route.scripts.update(names, inner.route.scripts)
        self.route.programs += inner.route.programs
        self.route.missing |= inner.route.missing
        self.route.words += inner.route.words
        self.route.starts += inner.route.starts

    def _script(self, words: list[str], *, is_shell: bool) -> None:
        self.route.programs.append(words)
        names = [_joined(self.folder, words[0])]
        if is_missing := not self._has(words[0]):
            self.route.missing.add(names[0])
        if is_missing or self.is_adrift or "$" in names[0] or names[0].startswith("/"):
            file_name = posixpath.basename(names[0])
            names += [name for name in self.files.names() if posixpath.basename(name) == file_name]
        for name in names:
            text = self.files.read(name) or ""
            has_shell = is_shell or name.endswith(".sh") or bool(re.match(r"#!.*sh\b", text))
            is_under_test = bool(self.within) and is_test_file(self.within[-1])
            is_driven = len(words) > 1 and not has_shell  # As in `python cli.py --version`.
            self._enter(
                [name],
                text if has_shell else "",
                " ".join([name, *words[1:2]]),
                is_subject=is_under_test or (is_driven and not mentions_a_runner(text)),
            )

    def _package_script(self, words: list[str], plain: list[str]) -> None:
        own = words[: words.index("--")] if "--" in words else words
        options = {word for word in own if word.startswith("-")} - {"-s", "--silent"}
        manifests = [_joined(self.folder, "package.json")]
        wanted = plain[1:2] if plain[0] in ("run", "run-script") else plain[:1]
        if options or words[0] in _TASK_RUNNERS or plain[0].startswith("workspace"):
            manifests = [n for n in self.files.names() if posixpath.basename(n) == "package.json"]
            wanted = plain
        known = len(self.route.programs)
        for manifest in manifests:
            scripts = scripts_in(self.files.read(manifest) or "")
            for name in wanted:
                if name in scripts and (label := f"{manifest} {name}") not in self.within:
                    folder = posixpath.dirname(manifest) or "."
                    inner = replace(self, folder=folder, within=(*self.within, label))
                    for step in f"pre{name}", name, f"post{name}":
                        inner.shell(scripts.get(step, ""))
        has_more = words[0] in _TASK_RUNNERS or words[:2] == ["bun", "test"]
        if len(self.route.programs) == known or has_more:
            self.route.missing.add(" ".join(words))
            self.route.programs.append(words)

    def _make(self, program: str, arguments: list[str]) -> None:
        values = dict(pairwise(arguments))  # The word after each option.
        folder = _joined(self.folder, values.get("-C", "."))
        files = [values["-f"]] if "-f" in values else _MAKEFILES[program]
        names = [_joined(folder, file) for file in files]
        text = "\n".join(self.files.read(name) or "" for name in names)
        included = [_joined(folder, name) for name in re.findall(r"(?m)^-?include +(\S+)", text)]
        text = _expanded("\n".join([text, *(self.files.read(name) or "" for name in included)]))
        rules = re.findall(r"^([^\s:=#.][^:=\n]*):(?!=)(.*)((?:\n[ \t].*|\n(?=\n))*)", text, re.M)
        not_targets = values.get("-C"), values.get("-f")
        targets = [w for w in arguments if w not in not_targets and not re.match(r"-|\d+$|.*=", w)]
        targets = targets or [rule[0].split()[0] for rule in rules[:1]]
        wanted, recipes = list(targets), []
        for target in wanted:  # The list grows as it is walked.
            own = [rule for rule in rules if target in rule[0].split()]
            if target in targets and not own:
                self.route.missing.add(f"{program} {target}")
                recipes.append(f"unknown-target {target}")
            for _, needs, recipe in own:
                wanted += [name for name in needs.partition("#")[0].split() if name not in wanted]
                recipes.append(re.sub(r"(?m)^\s*[@+-]+", "", recipe))
        signs = " ".join(name for name in wanted if "." not in name)
        inner = replace(self, folder=folder)
        inner._enter([*names, *included], "\n".join(["", *recipes]), signs, is_subject=False)


def _expanded(makefile: str) -> str:
    """A Makefile with its plain variables filled in."""
    values = {"CC": "cc", "CXX": "c++", "AR": "ar", "RM": "rm", "MAKE": "make"}
    values |= re.findall(r"(?m)^(\w+) *[:?]?= *([^#\n]*)", makefile)
    for _ in range(3):
        makefile = re.sub(r"\$[({](\w+)[)}]", lambda use: values.get(use[1], use[1]), makefile)
    return makefile


def _joined(*parts: str) -> str:
    return posixpath.normpath(posixpath.join(*parts))
