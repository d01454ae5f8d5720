"""Adding an account to a crawl from outside it, as the `login` command does."""

import asyncio
import os

from scrapy import Request, Spider

from dd_crawler.errors import UserError
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.intake import Intake
from dd_crawler.frontier.kv_store import RedisKeyValueStore
from dd_crawler.login.accounts import Account, account_from
from dd_crawler.login.keys import requeue_list_of
from dd_crawler.login.store import LoginStore
from dd_crawler.login.vault import Vault
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.records import Candidate, Extras, Role
from dd_crawler.worker.stored_requests import pack_request


async def add_login(crawl: Crawl, url: str, login: str, password: str) -> str:
    """Store an account, and queue a login with it. Returns its site."""
    try:
        account = account_from(url, login, password)
    except ValueError as problem:
        raise UserError(f"The login {problem}") from None
    await LoginStore(RedisKeyValueStore(crawl), await asyncio.to_thread(Vault)).add(
        [account], afresh=True
    )
    options = CrawlOptions.read(await crawl.shared_settings())
    await Intake(crawl, options).add([login_candidate(account, options, Role.SEED)])
    return account.site


async def add_accounts(crawl: Crawl, accounts: list[Account], options: CrawlOptions) -> None:
    """As a credentials file does: no site becomes a seed, and no failed try is forgotten."""
    await LoginStore(RedisKeyValueStore(crawl), await asyncio.to_thread(Vault)).add(accounts)
    for account in accounts:
        if await has_pages_to_refetch(crawl, account.site):
            await Intake(crawl, options).add([login_candidate(account, options, Role.LINK)])


def login_candidate(account: Account, options: CrawlOptions, role: Role) -> Candidate:
    """A candidate whose lease logs in, for a site that may have no other URL queued."""
    request = Request(account.url, meta={"dont_obey_robotstxt": True})  # it is never sent
    extras: Extras = {"logs_in": True, "request": pack_request(request, Spider("login"))}
    priority = options.seed_priority
    return Candidate(account.url, 0, priority, role=role, extras=extras, fingerprint=os.urandom(8))


async def has_pages_to_refetch(crawl: Crawl, site: str) -> bool:
    requeue_list = crawl.key(crawl.partition_of(site), f"shelf:{requeue_list_of(site)}")
    return bool(await crawl.connection.read("EXISTS", requeue_list))
