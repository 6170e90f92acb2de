"""Markdown as HTML that is safe whoever wrote it: no raw HTML, no image, no script."""

from functools import cache, lru_cache, partial

from markdown_it import MarkdownIt

from layered.contracts.markdown.text import clip, printable

_LONGEST = 60_000


@cache
def _parser() -> MarkdownIt:
    options = {"html": False, "breaks": True, "maxNesting": 12}
    return MarkdownIt("commonmark", options).enable(["table", "strikethrough"]).disable("image")


@lru_cache(1024)
def _render(text: str, *, inline: bool) -> str:
    parser, text = _parser(), printable(clip(text, _LONGEST))
    tokens = parser.parseInline(text) if inline else parser.parse(text)
    for token in tokens:
        token.attrs.pop("style", None)  # The page's policy allows none.
        if token.type in ("heading_open", "heading_close"):
            token.tag = "h4"  # Below the page's own.
        for link in (child for child in token.children or [] if child.type == "link_open"):
            link.attrs |= {"rel": "noopener noreferrer", "target": "_blank"}
    return str(parser.renderer.render(tokens, parser.options, {}))


blocks = partial(_render, inline=False)
inline = partial(_render, inline=True)
