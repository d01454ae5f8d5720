"""Reading the `deepdeep` spider's arguments, with the crawler's own parsers for URLs and HTML."""

from dd_crawler.extract.page import Page
from dd_crawler.focus.model.arguments import FocusConfig, build_config
from dd_crawler.focus.model.examples import Examples, read_examples
from dd_crawler.scope.seeds import seed_url


def html_to_text(html: str) -> str:
    return Page("http://example.invalid/", html).text


def read_config(given: dict[str, str], embedding_model: str = "") -> FocusConfig:
    listed = given.get("examples")
    return build_config(
        given,
        read_examples(listed, seed_url, html_to_text) if listed else Examples(),
        embedding_model,
    )
