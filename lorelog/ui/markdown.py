"""Renders an agent's Markdown as HTML that can run nothing and fetch nothing."""

from collections.abc import Iterator, Sequence

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

_PARSER = MarkdownIt("js-default", {"html": False, "breaks": True}).disable("image")


def rendered(text: str) -> Markup:
    """Headings become bold lines, so that a reply cannot change the outline of the page."""
    tokens = _PARSER.parse(text)
    for token in _walk(tokens):
        if token.type in ("heading_open", "heading_close"):
            token.tag, token.attrs = "p", {"class": "subhead"} if token.nesting == 1 else {}
        elif token.type in ("th_open", "td_open"):
            token.attrs = {}  # The content security policy allows no inline style.
        elif token.type == "link_open":
            token.attrs = _link_to(str(token.attrs["href"]))
    html = _PARSER.renderer.render(tokens, _PARSER.options, {})
    for scrolling in ("pre", "table"):
        html = html.replace(f"<{scrolling}>", f'<{scrolling} tabindex="0">')
    return Markup(html)


def _link_to(address: str) -> dict[str, str | int | float]:
    """Only a link to the web is live. One to a file would lead to a page of this site."""
    if address.startswith(("https://", "http://")):
        return {"href": address, "title": address, "rel": "noreferrer"}
    return {"title": address}


def _walk(tokens: Sequence[Token]) -> Iterator[Token]:
    for token in tokens:
        yield token
        yield from token.children or ()
