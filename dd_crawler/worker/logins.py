"""Giving credentials to a crawl from outside it."""

import asyncio
import os

from scrapy import Request, Spider

from dd_crawler.errors import UserError
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.intake import Intake
from dd_crawler.frontier.notes import RedisNotes
from dd_crawler.frontier.rules import SEED_SCORE
from dd_crawler.login.accounts import account_from
from dd_crawler.login.store import Store
from dd_crawler.login.vault import Vault
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.records import Candidate, Role
from dd_crawler.worker.requests import pack_request


async def add_login(crawl: Crawl, url: str, login: str, password: str) -> str:
    """Store an account, and queue the errand of logging in with it. Gives its site."""
    try:
        account = account_from(url, login, password)
    except ValueError as problem:
        raise UserError(f"The login {problem}") from None
    await Store(RedisNotes(crawl), await asyncio.to_thread(Vault)).add([account], afresh=True)
    options = CrawlOptions.read(await crawl.shared_settings())
    errand = Candidate(account.url, 0, SEED_SCORE * options.dd_priority_multiplier, role=Role.SEED)
    request = Request(account.url, meta={"dont_obey_robotstxt": True})  # it is never sent
    errand.extras = {"logs_in": True, "request": pack_request(request, Spider(crawl.name))}
    errand.fingerprint = os.urandom(8)
    await Intake(crawl, options).add([errand])
    return account.site
