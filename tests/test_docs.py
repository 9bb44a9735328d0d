"""The manual's links to its own pages, headings and pictures lead somewhere."""

import re
from functools import cache
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


@cache
def parse(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def links(page):
    for block in parse(page):
        for span in block.children or ():
            if address := span.attrGet("href") or span.attrGet("src"):
                yield address


def anchors(page):
    """As GitHub makes them from headings."""
    for opening, heading in pairwise(parse(page)):
        if opening.type == "heading_open":
            text = "".join(span.content for span in heading.children)
            yield re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")


def broken_links(page):
    broken = []
    for address in links(page):
        link = urlsplit(address)
        if link.scheme:
            continue
        target = page.parent / unquote(link.path) if link.path else page
        if not target.exists() or (link.fragment and unquote(link.fragment) not in anchors(target)):
            broken.append(address)
    return broken


def test_relative_links_and_anchors_resolve():
    broken = [f"{page.relative_to(ROOT)}: {link}" for page in PAGES for link in broken_links(page)]
    assert broken == []


def test_the_readme_links_to_every_page():
    readme, *others = PAGES
    linked = {ROOT / urlsplit(address).path for address in links(readme)}
    assert set(others) - linked == set()


def test_a_missing_page_heading_or_picture_is_noticed(tmp_path):
    (page := tmp_path / "page.md").write_text(
        "# The `kb` key, again\n\n```\n# Code\n```\n\n"
        "[a](#the-kb-key-again) [b](page.md#code) [c](gone.md) ![d](gone.png) `[e](text.md)`\n"
    )
    assert broken_links(page) == ["page.md#code", "gone.md", "gone.png"]
