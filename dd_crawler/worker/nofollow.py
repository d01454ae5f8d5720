"""Whether a page's links may be taken."""

from scrapy import Request
from scrapy.http import Response

from dd_crawler.options.politeness import PolitenessOptions
from dd_crawler.politeness.robots import forbids_following
from dd_crawler.worker.context import Context
from dd_crawler.worker.requests import page_of


def is_nofollow(context: Context, request: Request, response: Response) -> bool:
    options = context.options(PolitenessOptions)
    if not options.robotstxt_obey or request.meta.get("ignores_nofollow"):
        return False
    meta, headers = page_of(request, response).meta, response.headers.getlist(b"X-Robots-Tag")
    return forbids_following(options.robotstxt_user_agent, meta, headers)
