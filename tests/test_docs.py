import re
import runpy
from pathlib import Path

import pytest

from tests.support.cli import ROOT

MANUAL = sorted(ROOT.glob("docs/*.md"))
PAGES = [*ROOT.glob("*.md"), *MANUAL]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def links(page):
    return re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def leads_somewhere(page, link):
    file, _, anchor = link.partition("#")
    target = page.parent / file if file else page
    return target.exists() and (not anchor or anchors(target).count(anchor) == 1)


def test_the_references_are_current():
    for name, page in runpy.run_path(str(ROOT / "scripts/references.py"))["PAGES"].items():
        assert (ROOT / "docs" / name).read_text() == page(), "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    assert [link for link in links(page) if not leads_somewhere(page, link)] == []


def test_the_readme_links_to_every_page():
    linked = {ROOT / link.partition("#")[0] for link in links(ROOT / "README.md")}
    assert [page.name for page in MANUAL if page not in linked] == []


def test_the_pages_that_the_code_names_exist():
    sources = [*ROOT.glob("dd_crawler/**/*.py"), *ROOT.glob("docker/*.py"), *ROOT.glob("*.yml")]
    text = "".join(map(Path.read_text, sources))
    assert [
        name for name in re.findall(r"docs/[\w-]+\.md", text) if not (ROOT / name).exists()
    ] == []
