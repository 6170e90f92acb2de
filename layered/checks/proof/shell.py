"""Splits shell text into its simple commands."""

import re
import shlex
from dataclasses import dataclass, field

_PREFIXES = re.compile(
    r"\w+=.*|!|\{|env|time|exec|command|timeout|\d+[smh]?|npx|bunx|uvx|xvfb-run|if|then|else|do"
)
_RUN_THROUGH = ("uv run", "poetry run", "pdm run", "pipenv run", "pnpm exec", "npm exec")
_SUBSTITUTED = re.compile(r"\$\((.*)\)|`(.*)`", re.DOTALL)


@dataclass(slots=True)
class Step:
    """One simple command."""

    written: list[str] = field(default_factory=list)
    is_captured: bool = False  # Its output goes to another command, or to a file.

    @property
    def words(self) -> list[str]:
        """The words from its program on, without variables and wrappers such as `uv run`."""
        words = self.written
        while words:
            if " ".join(words[:2]) in _RUN_THROUGH:
                words = words[2:]
            elif _PREFIXES.fullmatch(words[0]) or words[0].startswith("-"):
                words = words[1:]
            else:
                break
        return [] if words in (["fi"], ["done"], ["}"]) else words


def steps_in(text: str) -> list[Step]:
    steps = [step for line in text.replace("\\\n", " ").split("\n") for step in _of_line(line)]
    substituted = [
        Step(inner.written, is_captured=True)
        for step in steps
        for found in filter(None, map(_SUBSTITUTED.search, step.written))
        for inner in steps_in(found[1] or found[2] or "")
    ]
    return [step for step in [*steps, *substituted] if step.words]


def _of_line(line: str) -> list[Step]:
    lexer = shlex.shlex(line, posix=True, punctuation_chars="();|&<>")
    lexer.whitespace_split = True
    steps = [Step()]
    try:
        for word in lexer:
            last = steps[-1]
            last.is_captured |= word in ("|", "|&", ">")
            if word and not word.strip("();|&"):
                opens_a_substitution = word == "(" and "".join(last.written).endswith(("$", "<"))
                steps.append(Step(is_captured=opens_a_substitution))
            else:
                last.written.append(word)
    except ValueError:  # A quote goes on in the next line, so this may start anything.
        steps.append(Step([line]))
    return steps
