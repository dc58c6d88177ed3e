import re
from pathlib import Path

import pytest

from docs import write_settings

ROOT = Path(__file__).parents[1]


def test_the_settings_page_is_what_the_types_say():
    assert write_settings.PAGE.read_text(encoding="utf-8") == write_settings.page(), "run python docs/write_settings.py"


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
