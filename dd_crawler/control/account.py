"""A crawl's account in full, as its report needs it: with example URLs and its logins."""

from collections.abc import Mapping

from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.listing import absent_urls
from dd_crawler.frontier.overview import Overview, site_table
from dd_crawler.reports.account import Account, account_of
from dd_crawler.reports.explanations import login_in_words
from dd_crawler.reports.summary import EXAMPLES

_LISTED_LOGINS = 20


async def full_account(
    crawl: Crawl, overview: Overview, max_pages: int, own_flags: Mapping[str, str]
) -> Account:
    account = account_of(overview, crawl.name, max_pages, own_flags)
    # Failures share one long list, so their examples come from the logs.
    for absence in (absence for absence in account.absences if absence.kind != "failure"):
        async for absent in absent_urls(crawl, absence.reason.__eq__):
            listed = absence.linking_pages if absent.is_linking_page else absence.examples
            listed.append(absent.url)
            if len(absence.examples) + len(absence.linking_pages) == EXAMPLES:
                break
    for site, login in (await site_table(crawl, "logins", _LISTED_LOGINS)).items():
        account.logins[site] = login_in_words(login["state"], login["reason"])
    return account
