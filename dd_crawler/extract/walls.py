"""Telling a login wall: a site that asks for a login in place of the page that was wanted.

A login page that was asked for by its own URL is no wall, and nor is a page with a login box.
"""

import re
from functools import lru_cache
from typing import Protocol

from selectolax.lexbor import LexborHTMLParser, LexborNode

PASSWORD_INPUT = "input[type=password i]"
LOGIN_WORDS = re.compile(
    r"\b(?:log[ -]?[io]n|sign[ -]?in|anmelden|anmeldung|einloggen|connexion|se connecter"
    r"|iniciar sesi[oó]n|acceder|entrar|accedi|inloggen|logga in|zaloguj|giriş yap|войти|вход"
    r"|увійти|로그인|تسجيل الدخول)\b|ログイン|登录|登入",
    re.IGNORECASE,
)
_DEMAND = re.compile(
    r"(?:must|need to|have to) (?:be )?(?:log|sign)|please (?:log|sign)[ -]?in|members only"
    r"|(?:log[ -]?in|sign[ -]?in|authentication) (?:is )?required|session (?:has )?expired"
    r"|(?:log|sign)[ -]?in to (?:continue|view|see|access|read)",
    re.IGNORECASE,
)
_NAME = (
    r"(?:(?:wp|user|member|account|service|sso)[-_]?)?(?:log[-_]?[io]n|sign[-_]?[io]n)"
    r"|anmelden|anmeldung|connexion|iniciar[-_]sesion|accedi|inloggen"
)
_LOGIN_URL = re.compile(
    rf"//(?:login|signin|sso|auth)\.[^/.]+\.[^/]+/(?:$|\?)"
    rf"|[^/][/:](?:{_NAME}|sessions?/new|oauth2?/(?:v[\d.]+/)?authorize|openid-connect/auth)"
    rf"(?:(?:/index)?\.[a-z]{{2,6}})?/?(?:$|[?;])"
    rf"|[?&]\w+=/?(?:special(?::|%3a))?(?:{_NAME})(?:$|&)",
    re.IGNORECASE,
)
_MOST_TEXT = 1500
_MOST_LINKS = 40
_BARE_TEXT = 200


class Document(Protocol):
    """A parsed page."""

    url: str
    base: str
    encoding: str
    tree: LexborHTMLParser

    @property
    def title(self) -> str: ...

    @property
    def text(self) -> str: ...

    @property
    def links(self) -> dict[str, LexborNode]: ...

    def resolve(self, href: str) -> str | None: ...


@lru_cache(maxsize=2048)  # a site's pages share most of their links
def is_login_url(url: str) -> bool:
    return bool(_LOGIN_URL.search(url))


def redirects_to_login(url: str, target: str) -> bool:
    return is_login_url(target) and not is_login_url(url)


def is_login_wall(status: int, page: Document) -> bool:
    """Whether a reply that is no redirect is a wall."""
    if status == 401:
        return True
    if status not in (200, 403):
        return False
    # Two passwords make a form for registering, or for changing one.
    asks_for_password = len(page.tree.css(PASSWORD_INPUT)) == 1
    if status == 403:
        return asks_for_password or bool(_DEMAND.search(page.text, 0, _MOST_TEXT))
    if not asks_for_password or is_login_url(page.url):
        return False
    if len(page.text) > _MOST_TEXT or len(page.links) > _MOST_LINKS:
        return False
    if page.url.count("/") == 3 and page.url.endswith("/") and page.links:
        return False  # a front page, whose links may be all that leads to the public pages
    headings = " ".join((page.title, *(node.text() for node in page.tree.tags("h1"))))
    is_bare = len(page.text) < _BARE_TEXT and not page.links
    return is_bare or bool(LOGIN_WORDS.search(headings) or _DEMAND.search(page.text))
