"""Check the links, anchors and page index of the Markdown documentation."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from markdown_it import MarkdownIt

from tests.support.site import ROOT

MANUAL_PAGES = sorted(ROOT.glob("docs/*.md"))
PAGES = [*ROOT.glob("*.md"), *MANUAL_PAGES, ROOT / "diseases/value_sets/README.md"]
SOURCE_PATTERNS = ("*.toml", "*.yml", "[a-z]*/**/*.py", "templates/**/*.html")
PARSER = MarkdownIt().enable("table")


@cache
def list_anchors(page: Path) -> list[str]:
    """Return the id that GitHub gives to each heading of `page`."""
    tokens = PARSER.parse(page.read_text())
    anchors, slug_counts = [], Counter()
    for index, token in enumerate(tokens):
        if token.type == "heading_open":
            text = "".join(child.content for child in tokens[index + 1].children)
            slug = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            anchors.append(f"{slug}-{slug_counts[slug]}" if slug_counts[slug] else slug)
            slug_counts[slug] += 1
    return anchors


def iter_relative_links(page: Path) -> Iterator[str]:
    """Yield the URL of each link and image in `page` that has no scheme."""
    for token in PARSER.parse(page.read_text()):
        for child in token.children or ():
            url = child.attrGet("href") or child.attrGet("src")
            if url and not urlsplit(url).scheme:
                yield url


def is_valid_link(url: str, page: Path) -> bool:
    """Return whether `url`, relative to `page`, names an existing file and heading."""
    path, _, anchor = url.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in list_anchors(target))


def test_markdown_links_name_existing_files_and_headings():
    links = [(url, page) for page in PAGES for url in set(iter_relative_links(page))]
    assert links
    assert [f"{page.name}: {url}" for url, page in links if not is_valid_link(url, page)] == []


def test_source_references_name_existing_pages_and_headings():
    urls = {
        url
        for pattern in SOURCE_PATTERNS
        for path in ROOT.glob(pattern)
        for url in re.findall(r"docs/[\w-]+\.md(?:#[\w-]+)?", path.read_text())
    }
    assert urls
    assert [url for url in urls if not is_valid_link(url, ROOT / "README.md")] == []


def test_readme_links_to_every_manual_page():
    linked_paths = {ROOT / urlsplit(url).path for url in iter_relative_links(ROOT / "README.md")}
    assert set(MANUAL_PAGES) - linked_paths == set()
