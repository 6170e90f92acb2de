"""A Markdown plan as a tree of headings and list items."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from layered.contracts.markdown.blocks import Line
from layered.contracts.markdown.inline import is_struck, read_items, value
from layered.contracts.markdown.outline import Page, heading_text

# Beyond ticked and empty, tools mark a box as begun, blocked or deferred.
_OTHER_BOX = re.compile(r"\[([-~/>!?.=])\](?!\()\s*")
_OPTIONAL = re.compile(r"\\?\*(?![*\w])\s*|\\?\*(?=\d)")


@dataclass(slots=True, eq=False)
class Node:
    """A heading with its section, or a list item with what is indented below it."""

    number: int
    text: str
    level: int = 0  # Of a heading.
    indent: int | None = None  # Of an item.
    mark: str | None = None  # What its box holds: "x", " " or another sign.
    is_optional: bool = False
    is_numbered: bool = False
    parent: "Node | None" = None
    children: list["Node"] = field(default_factory=list)
    own: list[Line] = field(default_factory=list)  # The lines that hold `text`.
    below: list[Line] = field(default_factory=list)  # All that is under it.

    @property
    def is_heading(self) -> bool:
        return self.indent is None

    @property
    def is_box(self) -> bool:
        return self.mark is not None and bool(self.text) and not is_struck(self.text)

    @property
    def is_open(self) -> bool:
        return self.is_box and self.mark != "x"

    @property
    def plain(self) -> str:
        """Its text without bold."""
        return re.sub(r"\*\*(?=\S)(.+?)\*\*", r"\1", self.text[:2000]).strip()

    def walk(self) -> Iterator["Node"]:
        for child in self.children:
            yield child
            yield from child.walk()

    def above(self) -> Iterator["Node"]:
        node = self.parent
        while node and node.parent:
            yield node
            node = node.parent

    def lead(self) -> list[Line]:
        """The lines under it, up to its first heading or box."""
        end = next((n.number for n in self.walk() if n.is_heading or n.is_box), None)
        return [line for line in self.below if end is None or line.number < end]


def text_of(lines: Iterable[Line]) -> str:
    kept = (line.text for line in lines if line.kind not in ("rule", "comment"))
    return re.sub(r"\n{3,}", "\n\n", textwrap.dedent("\n".join(kept))).strip()


def tree_of(page: Page) -> Node:
    items = {item.number: item for item in read_items(page.lines) if item.listed}
    stack = [Node(0, "")]
    wrapped: set[int] = set()
    for line in page.lines:
        node = None
        if line.kind == "heading":
            node = Node(line.number, heading_text(line.name), line.level, own=[line])
            while not stack[-1].is_heading or stack[-1].level >= line.level:
                stack.pop()
        elif item := items.get(line.number):
            node = _item(line, item.raw, item.indent, item.checked)
            node.own = item.lines
            wrapped.update(part.number for part in item.lines[1:])
            while (indent := stack[-1].indent) is not None and item.indent <= indent + 1:
                stack.pop()
        elif line.text[:1].strip() and (line.kind != "code" or line.opens):
            while not stack[-1].is_heading:
                stack.pop()
        for outer in stack[:-1] if line.number in wrapped else stack:
            outer.below.append(line)
        if node:
            node.parent = stack[-1]
            stack[-1].children.append(node)
            stack.append(node)
    return stack[0]


def _item(line: Line, raw: str, indent: int, checked: bool | None) -> Node:
    node = Node(line.number, "", indent=indent, is_numbered=line.text.lstrip()[:1].isdigit())
    if checked is not None:
        node.mark = "x" if checked else " "
    elif other := _OTHER_BOX.match(raw):
        node.mark, raw = other[1], raw[other.end() :]
    if node.mark and re.search(r"\]\\?\*(?!\*)", line.text[:40]) and (star := _OPTIONAL.match(raw)):
        node.is_optional, raw = True, raw[star.end() :]
    node.text = value(raw)
    return node
