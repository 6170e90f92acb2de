"""Recognises what a chat says to its user before and after a document."""

import re

from layered.contracts.markdown.blocks import Line
from layered.contracts.models import commands_in

_OPENING = re.compile(
    r"\W*(sure|certainly|of course|okay|ok|great|got it|absolutely|alright|here('s|’s| is| are)"
    r"|below|i('ve|’ve| have)|based on|好的|当然|没问题|收到|明白|以下|下面|这是|我已|根据)",
    re.IGNORECASE,
)
_CLOSING = re.compile(
    r"let me know|would you like|do you want|want me to|shall i|should i\b|feel free|happy to"
    r"|if you('d|’d| would)? (like|want|need|prefer)|hope (this|that|it) helps|just say|tell me"
    r"|i can also|i('ll|’ll| will| can) (then )?(draft|plan|write|prepare|give|hand|send)"
    r"|anything else|next,? i can|(paste|send) (me|it|the|back)|report back|good luck|^\W*sorry"
    r"|告诉我|告知我|(需要|要不要|是否|要)我|我(还|也|就|再|会|将)(可以|能|给|帮|为|继续|规划)"
    r"|我可以|如需|如有|如果(你|您|还|需要)|随时|希望.{0,12}(帮助|有用|帮到)|(贴|发|反馈)(回来|给我)",
    re.IGNORECASE,
)
# A line that is indented, or begins an item or a table's row.
IN_A_BLOCK = re.compile(r"\s|[-*+] |\||\d+[.、)]")
_CHOICE = re.compile(
    r"\b(option|alternative|variant) (b|2)\b|\b(pick|choose) (one|either|between)\b|\bnot both\b"
    r"|^\W*alternatively\b|方案 ?[B二2]|二选一|选一个|任选",
    re.IGNORECASE,
)
_CORRECTION = re.compile(
    r"^\W*((one |a )?(small |quick )?correction\b|(wait|actually|oops)\b|scratch that"
    r"|更正|纠正|不对|等等|等一下)",
    re.IGNORECASE,
)
_MIDWAY = re.compile(r"([,，、(（]|\b(the|an?|and|but|of|to|with)|[并和但]且?|[在把])$|^\|.*[^|]$")
_MOST_LINES = 20


def is_preamble(lines: list[Line]) -> bool:
    """Whether the text above a title only introduces it. A person's note there must be kept."""
    said = [line.text.strip() for line in lines if line.kind == "text"]
    if not said or len(said) > 5:
        return False
    return bool(_OPENING.match(said[0])) or said[-1].rstrip("*").endswith((":", "："))


def closing_start(lines: list[Line]) -> int | None:
    """The index at which a closing offer begins, in the last section of a document."""
    headings = [index for index, line in enumerate(lines) if line.kind == "heading"]
    section = headings[-1] + 1 if headings else 0
    content = next((i for i in range(section, len(lines)) if lines[i].kind != "blank"), len(lines))
    rule = None
    for index in range(max(content + 1, len(lines) - _MOST_LINES), len(lines)):
        line, above = lines[index], lines[index - 1]
        if line.kind == "rule":
            rule = index
        is_paragraph = line.kind == "text" and not IN_A_BLOCK.match(line.text)
        is_apart = above.kind != "text" or bool(IN_A_BLOCK.match(above.text))
        is_open_to_it = (is_paragraph and is_apart) or (rule is not None and line.kind == "text")
        if is_open_to_it and is_offer(line.text):
            start = index if rule is None else rule
            return None if any(commands_in(later.text) for later in lines[start:]) else start
    return None


def is_offer(text: str) -> bool:
    return bool(_CLOSING.search(text[:400]))


def offers_a_choice(text: str) -> bool:
    return bool(_CHOICE.search(text[:400]))


def corrects(text: str) -> bool:
    return bool(_CORRECTION.search(text[:400]))


def breaks_off(text: str) -> str:
    """The end of a text that stops in the middle of a sentence, a row or a span, or else ""."""
    last = text.strip().rpartition("\n")[2][-400:]
    is_open = (last.count("`") % 2 and "```" not in last) or last.count("**") % 2
    return last[-80:] if is_open or _MIDWAY.search(last) else ""
