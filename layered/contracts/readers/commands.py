"""Finds the commands that a task gives as checks without marking them as `$ command`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from layered.contracts import vocabulary
from layered.contracts.markdown.blocks import Line
from layered.contracts.markdown.inline import is_struck, read_field, read_items
from layered.contracts.markdown.outline import Outline
from layered.contracts.markdown.text import code, spans
from layered.contracts.models import commands_in
from layered.contracts.plans.checks import EXPECTS_FAILURE, is_check

_SHELL = re.compile(r"\s*[`~]+\s*(sh|bash|zsh|shell|console|terminal|text)?\s*", re.IGNORECASE)
_PROMPT = re.compile(r"^[$＄￥¥>%] ?(?=[a-z./])")
_QUOTED = re.compile(r"·([^·]+)·|[\"“「]([^\"”」]+)[\"”」]|(?<!\w)['‘]([^'’]+)['’](?!\w)")
_LEAD = re.compile(
    r"(?:^|->|=>|→|[:：]\s|：|\(|（)\s*(?:(?i:run|running)\s|运行|执行|跑一?下?)?\s*"
    r"|\b(?i:run|with|via|by)\s|[\u4e00-\u9fff]\s?|\s(?=[$＄￥¥])"
)
_PASSES = (
    r"(?:(?:should|must|still|all|to|is|are|be|has|with)\s+)*"
    r"(?:pass(?:es|ing)?|succeeds?|green|clean|works|ok|exits? (?:with )?(?:code )?0)\b"
)
# Where a command that stands in a sentence ends.
_END = re.compile(rf"\s+{_PASSES}|\s*[\u3000-\u9fff（），]|\s+#|(?<![\s./])\.?\)?$", re.IGNORECASE)
_PROSE = re.compile(
    r"\s(the|an?|is|are|it|to|sure|should|must|and|or|in|on|of|for|with|no)\b(?!\S)"
)
_SAYS_IT_PASSES = re.compile(
    rf"(?i:run\s|运行|执行|跑)?\W*\0\W*({_PASSES}|[都全必须要能应]*部?(通过|成功|绿|过))?\W*"
    r"|.*(->|=>|→|[:：(（])\s*(?i:run\s|运行|执行)?\s*\0\W*"
)
_CHECKING = re.compile(
    r"\b(tests?|testing|checks?|verif\w+|validat\w+|pass(es)?|green|criter\w+|accept\w+|AC|DoD"
    r"|commands?)\b(?![./]\w)|验|测|检查|通过|命令",
    re.IGNORECASE,
)
_LEADS_IN = re.compile(r"[:：][*_\s]*$|^\*\*[^*]+\*\*$")
_FORBIDS = re.compile(
    r"(not|n['’]t|never|no need to) (run|use)\b|(不[要用必]|别)(跑|运行|执行)", re.I
)
_MOST_SPANS = 8  # On one line.
_NO_FAILURE = re.compile(r"(no|0|zero|without|not|n't) (\w+ )?fail|[不没无]有?.?(失败|报错)", re.I)


@dataclass(frozen=True, slots=True)
class Loose:
    line: int
    command: str
    typed: str = ""  # What to replace on its line. Without that, it needs a criterion of its own.
    is_marked: bool = False  # By a prompt, so it is a command whatever program it starts.
    is_a_mention: bool = False  # The sentence around it says more than that it passes.
    is_meant: bool = True  # As a check. Otherwise nothing says so, or it is said to fail.

    @property
    def is_plain(self) -> bool:
        return self.is_marked or looks_like_a_command(self.command)

    @property
    def marked_up(self) -> str:
        return code(f"$ {self.command}")


def program_of(command: str) -> str:
    return re.sub(r"^(\w+=\S* +)+", "", command).partition(" ")[0]


def looks_like_a_command(text: str) -> bool:
    """Whether that is plain from the words alone."""
    is_known = program_of(text) in vocabulary.listed("programs") or text.startswith("./")
    return is_known or is_check(text) or bool(re.match(r"[a-z][\w./-]+ (.* )?--?[a-z]", text))


def loose_commands(outline: Outline) -> Iterator[Loose]:
    """Look under the criteria, and wherever a line or what leads to it speaks of checking."""
    criteria = {line.number for line in outline.lines_of("criteria")}
    if not any(section.key == "criteria" for section in outline.sections):
        criteria = {item.number for item in read_items(outline.head) if item.checked is not None}
    front, lines = outline.page.front, outline.page.lines
    for name in filter(_CHECKING.search, front.values):
        given = front.values[name]
        for text in given if isinstance(given, list) else [given]:
            yield from _in_text(front.lines.get(name, 1), f"{name}: {text}", in_place=False)
    background = {line.number for line in outline.lines_of("background")}
    has_checks = any(commands_in(line.text) for line in lines if line.number in criteria)
    is_led_to = False
    for at, line in enumerate(lines):
        if line.kind == "heading" or (line.kind == "text" and _LEADS_IN.search(line.text)):
            lead = "" if line is outline.title_line else line.text[:1000]
            is_led_to = bool(_CHECKING.search(lead)) and not _is_to_fail(lead)
        in_place = line.number in criteria
        if line.number in background or is_struck(line.text.lstrip("-*[ ]x")):
            continue
        if line.opens and (in_place or is_led_to) and _SHELL.fullmatch(line.text):
            yield from _in_fence(lines[at + 1 : at + line.opens - 1])
        for item in [] if in_place and commands_in(line.text) else read_items([line]):
            is_meant = in_place or is_led_to or (item.checked is not None and commands_in(item.raw))
            for one in _in_text(line.number, item.raw[:1000], in_place=in_place):
                words = item.raw[:1000].replace(one.command, "")
                if not (is_meant or _CHECKING.search(words)) or _is_to_fail(words):
                    one = replace(one, typed="", is_a_mention=True, is_meant=False)
                is_only_a_name = one.is_a_mention and " " not in one.command
                is_aside = one.is_a_mention and has_checks and not (in_place and one.is_meant)
                if not (is_only_a_name or is_aside or _FORBIDS.search(words)):
                    yield one


def _is_to_fail(text: str) -> bool:
    return bool(EXPECTS_FAILURE.search(_NO_FAILURE.sub("", text)))


def _in_fence(lines: list[Line]) -> Iterator[Loose]:
    """A fence is one script, since a line may prepare the next. Beside prompts, it shows output."""
    texts = re.sub(r"\\\n\s*", "", "\n".join(line.text for line in lines)).split("\n")
    texts = [bare for text in texts if (bare := re.sub(r"(^|\s)#.*", "", text).strip())]
    prompted = [text[2:] for text in texts if text.startswith("$ ")]
    if texts:
        yield Loose(lines[0].number, " && ".join(prompted or texts), is_marked=bool(prompted))


def _in_text(line: int, text: str, *, in_place: bool) -> Iterator[Loose]:
    quoted = [(text[span.start : span.end], span.code) for span in spans(text)[:_MOST_SPANS]]
    for typed, said in quoted or _unquoted(text):
        rest = text.replace(typed, "\0")
        command = _PROMPT.sub("", said.strip())
        is_marked = command != said.strip()
        is_a_mention = not is_marked and not _SAYS_IT_PASSES.fullmatch(rest)
        typed = typed if in_place and not is_a_mention else ""
        yield Loose(line, command, typed, is_marked, is_a_mention)


def _unquoted(text: str) -> list[tuple[str, str]]:
    """The command in a line without backticks: as it is typed, and without its quotes."""
    bare = [_END.split(text[lead.end() :], maxsplit=1)[0] for lead in _LEAD.finditer(text)]
    found = [(typed, typed) for typed in bare]
    found += [(match[0], "".join(match.groups(""))) for match in _QUOTED.finditer(text)]
    found = [pair for pair in found if pair[1] and not _PROSE.search(_QUOTED.sub("", pair[1]))]
    plain = [pair for pair in found if _PROMPT.match(pair[1]) or looks_like_a_command(pair[1])]
    # Any program may stand after a label or an arrow, or before a file's name.
    tail = re.split("->|=>|→", text)[-1].strip()
    if (field := read_field(Line(0, tail))) and _CHECKING.search(field.name):
        tail = field.raw
    may_be_one = tail != text or re.search(r" \S*[./]\w", text)
    return plain[:1] or [pair for pair in found if may_be_one and pair[1] == tail][:1]
