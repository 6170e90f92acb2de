"""Markdown as HTML that is safe whoever wrote it: no raw HTML, no image, no script."""

from functools import lru_cache, partial

from markdown_it import MarkdownIt

from layered.contracts.markdown.text import clip, printable

_LONGEST = 60_000
_OPTIONS = {"html": False, "breaks": True, "maxNesting": 12}
_PARSER = MarkdownIt("commonmark", _OPTIONS).enable(["table", "strikethrough"]).disable("image")


@lru_cache(1024)
def _render(text: str, *, inline: bool) -> str:
    text = printable(clip(text, _LONGEST))
    tokens = _PARSER.parseInline(text) if inline else _PARSER.parse(text)
    for token in tokens:
        token.attrs.pop("style", None)  # The page's policy allows none.
        if token.type in ("heading_open", "heading_close"):
            token.tag = "h4"  # Below the page's own.
        for link in (child for child in token.children or [] if child.type == "link_open"):
            link.attrs |= {"rel": "noopener noreferrer", "target": "_blank"}
    return str(_PARSER.renderer.render(tokens, _PARSER.options, {}))


blocks = partial(_render, inline=False)
inline = partial(_render, inline=True)
