"""Reading Scrapy's responses for login walls."""

from scrapy import Request
from scrapy.http import Response, TextResponse

from dd_crawler.extract.walls import is_login_wall, redirects_to_login
from dd_crawler.worker.requests import page_of, redirect_target

_SMALL_PAGE = 8000


def location_of(request: Request, response: Response) -> str | None:
    """Where a reply sends its visitor, by a header or by a meta refresh."""
    if response.status == 200 and isinstance(response, TextResponse):
        refresh = page_of(request, response).refresh
        return refresh[1] if refresh and refresh[0] <= 5 and refresh[1] != response.url else None
    return redirect_target(response) if 300 < response.status < 400 else None


def may_ask_for_password(response: Response) -> bool:
    """Far cheaper than asking the tree. Only small, old pages have it in capitals alone."""
    body = response.body
    is_named = b"assword" in body or (len(body) < _SMALL_PAGE and b"ASSWORD" in body)
    return is_named and isinstance(response, TextResponse)


def wall_of(request: Request, response: Response) -> str | None:
    """The kind of wall that a response is, if it is one."""
    status = response.status
    if status == 401:
        return "http_401"
    target = location_of(request, response) or response.url  # a browser may have moved on
    if target != request.url and redirects_to_login(request.url, target):
        return "login_redirect"
    is_suspect = may_ask_for_password(response) or (
        status == 403 and isinstance(response, TextResponse)
    )
    return (
        "login_page" if is_suspect and is_login_wall(status, page_of(request, response)) else None
    )
