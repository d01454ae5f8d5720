"""Reading the `deepdeep` spider's arguments, with the crawler's own parsers for URLs and HTML."""

from dd_crawler.extract.page import Page
from dd_crawler.scope.seeds import seed_url
from dd_crawler.scoring.arguments import Wishes, read_wishes
from dd_crawler.scoring.examples import Examples, read_examples


def html_to_text(html: str) -> str:
    return Page("http://example.invalid/", html).text


def wishes_from(given: dict[str, str]) -> Wishes:
    listed = given.get("examples")
    return read_wishes(
        given, read_examples(listed, seed_url, html_to_text) if listed else Examples()
    )
