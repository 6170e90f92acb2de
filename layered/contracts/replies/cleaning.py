"""Takes out of a reply what a model or a chat window put around the answer."""

import re

from layered.contracts.markdown.text import mask_spans, split_lines

_THOUGHT = "think|thinking|thought|reasoning"
_OPENS = re.compile(rf"\s*<(?:{_THOUGHT})>", re.IGNORECASE)
_CLOSES = re.compile(rf"</(?:{_THOUGHT})>", re.IGNORECASE)
_BUTTONS = r"copy(?: code)?|edit|download|复制(?:代码)?|复制编辑|编辑|下载|copyedit"
_BUTTON_LINE = re.compile(
    rf"(?:(?:markdown|md|text|bash|shell|sh)\s*)?(?:(?:{_BUTTONS})\s*){{1,3}}", re.I
)
_CERTAIN_BUTTON = re.compile(r"copy|复制", re.IGNORECASE)
_LANGUAGE_LABEL = re.compile(r"markdown|md|text|plaintext|bash|shell|sh|table|表格", re.IGNORECASE)
_WINDOW_LINE = re.compile(
    r"(?:ChatGPT|Claude|Gemini|DeepSeek|Kimi) ?(?:said|说)[:：]|Thought for [\w ]{1,30}"
    r"|已(?:深度)?思考[（( ].{0,20}|Use code with caution\.?|Export to Sheets|导出到 Google 表格"
    r"|.{0,12}由 ?AI ?生成.{0,16}|\w+ can make mistakes.{0,40}",
)
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})\s*([^`\s]*)[^`]*")


def cleaned(text: str, *, is_code: bool = False) -> str:
    """`text` without thoughts and a window's labels, and with nested fences that pair up.

    In code the labels stay, since a line of it may look like one.
    """
    lines = _without_thoughts([x.rstrip("\r\n") for x in split_lines(text.removeprefix("\ufeff"))])
    return "\n".join(_with_nested_fences(lines if is_code else _without_labels(lines)))


def _without_thoughts(lines: list[str]) -> list[str]:
    """A thought that never ends hides the rest. Some servers leave its opening tag out."""
    kept: list[str] = []
    is_thinking = is_fenced = has_opened = False
    for line in lines:
        if not is_thinking and _FENCE.fullmatch(line):
            is_fenced = not is_fenced
        if not is_fenced and _OPENS.match(line):
            is_thinking = has_opened = True
        closing = _CLOSES.search(mask_spans(line)) if "</" in line else None
        if closing and not has_opened and not is_fenced and not line[closing.end() :].strip():
            kept = [""] * len(kept)
            is_thinking = has_opened = True
        if not is_thinking:
            kept.append(line)
        else:
            kept.append(line[closing.end() :].lstrip() if closing else "")
            is_thinking = not closing
    return kept


def _without_labels(lines: list[str]) -> list[str]:
    lines = list(lines)
    after_button = False
    for index, line in enumerate(lines):
        text = line.strip()
        if not text or len(text) > 60:
            after_button = after_button and not text
            continue
        is_button = bool(_BUTTON_LINE.fullmatch(text))
        after_button = is_button and (after_button or bool(_CERTAIN_BUTTON.search(text)))
        if after_button or _WINDOW_LINE.fullmatch(text):
            lines[index] = ""
        above = next((at for at in (index - 1, index - 2) if at >= 0 and lines[at].strip()), None)
        if after_button and above is not None and _LANGUAGE_LABEL.fullmatch(lines[above].strip()):
            lines[above] = ""
    return lines


def _with_nested_fences(lines: list[str]) -> list[str]:
    """Lengthen a `markdown` fence that holds other fences: by the rules, their end is its end."""
    lines = list(lines)
    outer: tuple[int, str] | None = None
    is_markdown = has_inner = is_in_inner = False
    for index, line in enumerate(lines):
        if not (match := _FENCE.fullmatch(line)):
            continue
        marks, language = match[1], match[2].lower()
        if outer is None:
            outer = index, marks
            is_markdown = language in ("markdown", "md")
            has_inner = is_in_inner = False
        elif marks[0] != outer[1][0] or len(marks) < len(outer[1]):
            continue
        elif is_in_inner:
            is_in_inner = bool(language)
        elif is_markdown and (language or _opens_a_bare_fence(lines, index)):
            has_inner = is_in_inner = True
        elif not language:
            if has_inner:
                longer = marks[0] * (len(marks) + 3)
                lines[outer[0]], lines[index] = f"{longer}markdown", longer
            outer = None
    return lines


def _opens_a_bare_fence(lines: list[str], index: int) -> bool:
    """After a line that ends in a colon and with text right below, a bare fence begins."""
    above = next((line.rstrip() for line in reversed(lines[max(index - 2, 0) : index]) if line), "")
    below = lines[index + 1].strip() if index + 1 < len(lines) else ""
    introduces = above.rstrip("*_").endswith((":", "："))
    return introduces and bool(below) and not _FENCE.fullmatch(below)
