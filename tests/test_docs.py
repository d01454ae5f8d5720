import re
import runpy

import pytest

from tests.support.cli import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def test_the_references_are_current():
    for name, page in runpy.run_path(str(ROOT / "scripts/references.py"))["PAGES"].items():
        assert (ROOT / "docs" / name).read_text() == page(), "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
