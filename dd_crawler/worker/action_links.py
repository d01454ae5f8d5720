"""Dropping links whose markup shows that they act. `LinkFilter` checks the URLs themselves."""

from dd_crawler.actions.markup import is_action_element
from dd_crawler.extract.page import Page
from dd_crawler.worker.services import Services


def without_actions(services: Services, page: Page, urls: list[str]) -> list[str]:
    links = page.links
    marked = {url for url in urls if url in links and is_action_element(links[url])}
    if marked:  # "Delete" often has the same URL as "Show", and differs only in its method
        marked -= {url for url, node in page.anchors() if not is_action_element(node)}
    if not (acting := marked | page.logouts):
        return urls
    return [
        url for url in urls if url not in acting or services.settings.link_filter.allows_action(url)
    ]
