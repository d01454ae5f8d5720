"""Asking Formasaurus, a classifier of forms, whether a page has a login form."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from cachetools import LRUCache

from dd_crawler import extras
from dd_crawler.extract.page import Page
from dd_crawler.extract.walls import PASSWORD_INPUT

_MOST_FORMS = 5
_LARGEST_FORM = 100_000


class FormClassifier:
    def __init__(self) -> None:
        extras.require("login")
        self._thread = ThreadPoolExecutor(1)
        # A site repeats its form on every page, with other tokens in it.
        self._verdicts: LRUCache[int, asyncio.Future[bool]] = LRUCache(10_000)

    async def has_login_form(self, site: str, page: Page) -> bool:
        forms = [form for form in page.tree.select("form") if form.select_one(PASSWORD_INPUT)]
        for form in forms[:_MOST_FORMS]:
            names = (node.attr("name") for node in form.select("input"))
            action = (form.attr("action") or "").partition("?")[0]
            key = hash((site, action, form.text, *names))
            if key not in self._verdicts:
                self._verdicts[key] = asyncio.get_running_loop().run_in_executor(
                    self._thread, _is_login, (form.html)[:_LARGEST_FORM]
                )
            if await asyncio.shield(self._verdicts[key]):
                return True
        return False


def _is_login(form: str) -> bool:
    import formasaurus

    return any(kind["form"] == "login" for _, kind in formasaurus.extract_forms(form, fields=False))
