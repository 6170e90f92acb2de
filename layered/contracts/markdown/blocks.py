"""Tells code, comments, headings and rules from text, line by line.

markdown-it finds the blocks. Its list and quote rules stay off: they take quadratic time on some
input, and lists are matched on the raw text anyway, since people type `1、` and full-width spaces.
"""

import re
from dataclasses import dataclass
from functools import cache
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock

from layered.contracts.markdown.frontmatter import MAX_DEPTH
from layered.contracts.markdown.text import printable
from layered.contracts.models import Diagnostic
from layered.messages import _

LineKind = Literal["text", "blank", "heading", "rule", "code", "comment"]

_HEADING = re.compile(r" {0,3}([#＃]{1,6})(?:\s+|$|(?=[^\x00-\x7f＃])|(?<=##)(?=\w)|(?=Task\b))")
_RULE = re.compile(r" {0,3}(?:-{3,}|\*{3,}|_{3,}|={3,}|(?:[-*] ){2,}[-*])")
_CONFLICT = re.compile(r"(?:<{7}|>{7})(?: |$)")
_LEVEL = r"(?:>[ \t]?|(?:[-*+]|\d{1,9}[.)])[ \t])"
_NESTING = re.compile(rf"([ \t]*){_LEVEL}")
_TOO_DEEP = re.compile(rf"[ \t]*{_LEVEL}{{{MAX_DEPTH + 1}}}")


@dataclass(slots=True)
class Line:
    number: int
    text: str
    kind: LineKind = "text"
    level: int = 0  # Of a heading.
    name: str = ""  # Of a heading: its text.
    opens: int = 0  # On the first line of a fence: how many lines the fence covers.


def _comment(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A block rule for HTML comments, which hide whatever they hold."""
    if not state.src.startswith("<!--", state.bMarks[start] + state.tShift[start]):
        return False
    close = state.src.find("-->", state.bMarks[start])
    last = end - 1 if close < 0 else start + state.src.count("\n", state.bMarks[start], close)
    if last == start and close >= 0 and state.src[close + 3 : state.eMarks[last]].strip():
        return False
    if not silent:
        state.line = last + 1
        token = state.push("comment", "", 0)
        token.map = [start, state.line]
        token.markup = "-->" if close >= 0 else ""
    return True


def _skip(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Pass over one line. This replaces the paragraph rule: only fences and comments matter."""
    state.line = start + 1
    return True


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("zero").enable("fence").disable("inline")
    parser.block.ruler.after("fence", "comment", _comment)
    parser.block.ruler.at("paragraph", _skip)
    return parser


def classify(texts: list[str], first: int, diagnostics: list[Diagnostic]) -> list[Line]:
    """Give each line its kind, and add any mistakes in the structure to `diagnostics`.

    `texts` are lines without their ends, and `first` is the number of the first.
    """
    lines = [Line(number, text) for number, text in enumerate(texts, first)]
    _mark_hidden(lines, diagnostics)
    conflict_reported = False
    indents: list[int] = []
    for line in lines:
        if line.kind != "text":
            continue
        if line.text.startswith("\x1b"):  # Pasted from a terminal, colours and all.
            line.text = printable(line.text)
        if not line.text.strip():
            line.kind = "blank"
        elif match := _HEADING.match(line.text):
            line.kind = "heading"
            line.level = len(match[1])
            line.name = line.text[match.end() :].strip()
        elif len(line.text) < 200 and _RULE.fullmatch(line.text.rstrip()):
            line.kind = "rule"
        elif not conflict_reported and _CONFLICT.match(line.text):
            conflict_reported = True
            message = _("the file has merge conflict markers")
            fix = _("keep one side and delete them")
            diagnostics.append(Diagnostic(line.number, "error", message, fix))
        elif match := _NESTING.match(line.text):
            indent = len(match[1].expandtabs(4))
            indents = [*(outer for outer in indents if outer < indent), indent]
            if len(indents) > MAX_DEPTH or _TOO_DEEP.match(line.text):
                fix = _("flatten it, or put it in a code fence")
                problem = _("the text is nested past the limit of {most} levels", most=MAX_DEPTH)
                diagnostics.append(Diagnostic(line.number, "error", problem, fix, code="too_deep"))
                break
    return lines


def _mark_hidden(lines: list[Line], diagnostics: list[Diagnostic]) -> None:
    """Mark the lines inside fences and comments, and report any that is never closed."""
    for token in _parser().parse("\n".join(line.text for line in lines) + "\n"):
        start, end = token.map or (0, 0)
        for line in lines[start:end]:
            line.kind = "code" if token.type == "fence" else "comment"
        if token.type == "fence":
            lines[start].opens = end - start
            has_closing_line = token.content.count("\n") == end - start - 2
            if has_closing_line:
                continue
            what, closer = _("code fence"), token.markup
        elif token.markup:  # A comment has markup only if it was closed.
            continue
        else:
            what, closer = _("comment"), "-->"
        message = _("this {what} is never closed, so it hides the rest of the file", what=what)
        fix = _("end it with a line of {closer}", closer=closer)
        diagnostics.append(Diagnostic(lines[start].number, "error", message, fix, (("", closer),)))
