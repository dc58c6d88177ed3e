import re
from collections import Counter
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from docs import write_settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


@cache
def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub names them: a repeated heading gets a number."""
    tokens, seen = tokens_of(page), Counter()
    for opening, heading in zip(tokens, tokens[1:], strict=False):
        if opening.type == "heading_open":
            title = "".join(part.content for part in heading.children)
            slug = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
            yield f"{slug}-{seen[slug]}" if seen[slug] else slug
            seen[slug] += 1


def leads_somewhere(link, page):
    host, path, anchor = (unquote(getattr(urlsplit(link), part)) for part in ("netloc", "path", "fragment"))
    target = page.parent / path if path else page
    return host or (target.exists() and (not anchor or anchor in anchors(target)))


def broken_links(page):
    parts = [part for token in tokens_of(page) for part in token.children or []]
    links = filter(None, (part.attrGet("href") or part.attrGet("src") for part in parts))
    return [link for link in links if not leads_somewhere(link, page)]


def test_the_settings_page_is_what_the_types_say():
    assert write_settings.PAGE.read_text(encoding="utf-8") == write_settings.page(), "run python docs/write_settings.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_anchors_lead_somewhere(page):
    assert broken_links(page) == []


def test_a_missing_page_picture_or_heading_is_found(tmp_path):
    (tmp_path / "other.md").write_text("# VALL-E 2.0, `fast`\n## Again\n## Again\n```\n# Comment\n```\n")
    good = ["other.md", "other.md#vall-e-20-fast", "other.md#again-1", "#own", "https://example.org/a#b"]
    bad = ["lost.md", "other.md#again-2", "other.md#comment", "#again"]
    (tmp_path / "page.md").write_text("# Own\n" + " ".join(f"[a]({link})" for link in good + bad) + " ![a](lost.png)")
    assert broken_links(tmp_path / "page.md") == [*bad, "lost.png"]
