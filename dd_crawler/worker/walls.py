"""Reading Scrapy's responses for login walls."""

from scrapy import Request
from scrapy.http import Response, TextResponse

from dd_crawler.extract.page import Page
from dd_crawler.extract.walls import PASSWORD_INPUT, is_login_wall, is_noindex, redirects_to_login
from dd_crawler.worker.requests import page_of, redirect_target

_SMALL_PAGE = 8000
_LARGEST_WALL = 500_000
_FEW_LINKS = 3
_LOGIN_URL_PARTS = ("ogin", "ignin", "sign-in", "sign_in", "anmeld", "connexion")
# Parts of "log in" and "sign in", in several languages.
_LOGIN_WORDS = tuple(
    word.encode()
    for word in (
        *("ogin", "og in", "og In", "gged in", "gned in", "ign in", "ign In", "ignin", "ign-in"),
        *("embers only", "meld", "onnexion", "onnecter", "onnecté", "iniciar", "ccedere", "nlogg"),
        *("ign_in", "alogow", "ойти", "вториз", "ログイン", "登", "로그인"),
    )
)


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
    if not isinstance(response, TextResponse) or status not in (200, 403):
        return None
    page = page_of(request, response)
    is_suspect = status == 403 or _may_be_wall(response, page)
    return "login_page" if is_suspect and is_login_wall(status, page) else None


def _may_be_wall(response: Response, page: Page) -> bool:
    """Cheap signs, so that most pages are looked at no further."""
    body = response.body
    if len(body) > _LARGEST_WALL:
        return False
    if is_noindex(page):
        return True
    if page.tree.select_one(PASSWORD_INPUT):
        return True
    if len(page.links) <= _FEW_LINKS and len(body) < _SMALL_PAGE:
        return any(word in body for word in _LOGIN_WORDS)
    urls = " ".join(page.links)  # a site with menus links to its login page
    return any(map(urls.__contains__, _LOGIN_URL_PARTS))
