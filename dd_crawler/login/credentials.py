"""Giving credentials to a crawl from outside it, and having a worker use them."""

import asyncio
import os

from scrapy import Request, Spider

from dd_crawler.errors import UserError
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.intake import Intake
from dd_crawler.frontier.kv_store import RedisKeyValueStore
from dd_crawler.login.accounts import Account, account_from
from dd_crawler.login.names import requeue_list_of
from dd_crawler.login.store import Store
from dd_crawler.login.vault import Vault
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.records import Candidate, Role
from dd_crawler.worker.stored_requests import pack_request


async def add_login(crawl: Crawl, url: str, login: str, password: str) -> str:
    """Store an account, and queue the errand of logging in with it. Gives its site."""
    try:
        account = account_from(url, login, password)
    except ValueError as problem:
        raise UserError(f"The login {problem}") from None
    await Store(RedisKeyValueStore(crawl), await asyncio.to_thread(Vault)).add(
        [account], afresh=True
    )
    options = CrawlOptions.read(await crawl.shared_settings())
    await Intake(crawl, options).add([errand_for(account, options, Role.SEED)])
    return account.site


def errand_for(account: Account, options: CrawlOptions, role: Role) -> Candidate:
    """A candidate whose lease logs in, for a site that may have no other URL queued."""
    request = Request(account.url, meta={"dont_obey_robotstxt": True})  # it is never sent
    extras = {"logs_in": True, "request": pack_request(request, Spider("login"))}
    priority = options.seed_priority
    return Candidate(account.url, 0, priority, role=role, extras=extras, fingerprint=os.urandom(8))


async def has_shelved_pages(crawl: Crawl, site: str) -> bool:
    requeue_list = crawl.key(crawl.partition_of(site), f"shelf:{requeue_list_of(site)}")
    return bool(await crawl.connection.read("EXISTS", requeue_list))
