"""Whether a page's robots meta tag or `X-Robots-Tag` forbids following its links."""

from scrapy import Request
from scrapy.http import Response

from dd_crawler.options.politeness import PolitenessOptions
from dd_crawler.politeness.robots import forbids_following
from dd_crawler.worker.headers import values_of
from dd_crawler.worker.request_state import state_of
from dd_crawler.worker.requests import page_of
from dd_crawler.worker.services import Services


def is_nofollow(services: Services, request: Request, response: Response) -> bool:
    options = services.options(PolitenessOptions)
    if not options.robotstxt_obey or state_of(request).ignores_nofollow:
        return False
    meta, tags = page_of(request, response).meta, values_of(response.headers, b"x-robots-tag")
    return forbids_following(options.robotstxt_user_agent, meta, tags)
