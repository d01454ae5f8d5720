"""Detecting a login wall: a reply that asks for a login in place of the page that was wanted.

A login page that was asked for by its own URL is no wall, and nor is a page with a login box.
"""

import re
from functools import lru_cache

from dd_crawler.extract.nodes import text_of, without
from dd_crawler.extract.page import Page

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
    r"|(?:log|sign)[ -]?in to (?:continue|view|see|access|read)"
    r"|only (?:available|visible|accessible) to (?:registered|logged|signed|members)"
    r"|you are not (?:logged|signed) in|anmeldung erforderlich|bitte melden? (?:sie sich|dich) an"
    r"|(?:müssen sich|musst dich) (?:anmelden|einloggen)|(?:müssen|musst) angemeldet sein"
    r"|connexion (?:requise|nécessaire)|(?:devez|veuillez) (?:vous |être )?connect"
    r"|(?:debes?|necesario|necesitas?) iniciar sesi|(?:necessário|precisa) (?:fazer login|entrar)"
    r"|accesso richiesto|devi (?:accedere|effettuare)|moet (?:ingelogd|aangemeld|inloggen)"
    r"|musisz się zalogować|требуется (?:авторизация|вход)|необходимо (?:войти|авториз)"
    r"|ログインが必要|ログインしてください|需要登[录錄入]|[请請]先?登[录錄入]|로그인이 필요",
    re.IGNORECASE,
)
_REFUSAL = re.compile(
    r"(?:access|permission) denied|not authori[sz]ed|unauthori[sz]ed|restricted"
    r"|(?:do not|don.t) have (?:permission|access)|zug(?:ang|riff) verweigert|accès refusé"
    r"|acceso denegado|acesso negado|accesso negato|toegang geweigerd|доступ запрещ",
    re.IGNORECASE,
)
# A demand with one of these guards something that a reader may do, and not the page.
_PARTICIPATION = re.compile(
    r"comment|komment|coment|коммент|コメント|评论|댓글"
    r"|\bto (?:post|reply|vote|rate|review|edit|buy|order|add|leave|write|upload|save)",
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
_RETURN_PARAMETER = re.compile(
    r"[?&](?:return_?(?:to|url)|redirect_?(?:to|url)?|destination|came_from)=|[?&]next=(?:/|%2f)",
    re.IGNORECASE,
)
_MOST_TEXT = 1500
_MOST_LINKS = 40
_BARE_TEXT = 200
# Bounds on the main content of a wall, which is little but the demand and perhaps a form.
_MOST_NOTICE_TEXT = 300
_MOST_FORM_TEXT = 700
_MOST_NOTICE_LINKS = 5
_MAIN = ("main, [role=main]", "#content, #main, #page-body")
_AROUND_CONTENT = "nav, aside, footer, script, style, template, noscript, [role=navigation]"
_HEADINGS = "h1, h2, h3"
_SENTENCE_END = re.compile(r"[.!?](?:\s|$)|[。！।]")


@lru_cache(maxsize=2048)  # a site's pages share most of their links
def is_login_url(url: str) -> bool:
    return bool(_LOGIN_URL.search(url))


def redirects_to_login(url: str, target: str) -> bool:
    return is_login_url(target) and not is_login_url(url)


def is_login_wall(status: int, page: Page) -> bool:
    """Whether a reply that is no redirect is a wall."""
    if status == 401:
        return True
    if status not in (200, 403):
        return False
    # Two passwords make a form for registering, or for changing one.
    asks_for_password = len(page.tree.select(PASSWORD_INPUT)) == 1
    if status == 403:
        return asks_for_password or bool(_DEMAND.search(page.text, 0, _MOST_TEXT))
    if is_login_url(page.url):
        return False
    if page.url.count("/") == 3 and page.url.endswith("/") and page.links:
        return False  # a front page, whose links may be all that leads to the public pages
    return (asks_for_password and _is_only_a_form(page)) or _is_only_a_demand(page)


def is_noindex(page: Page) -> bool:
    return "noindex" in page.meta.get("robots", "").lower()


def _is_only_a_form(page: Page) -> bool:
    if len(page.links) > _MOST_LINKS or len(page.text) > _MOST_TEXT:
        return False
    headings = " ".join((page.title, *(node.text for node in page.tree.select("h1"))))
    is_bare = len(page.text) < _BARE_TEXT and not page.links
    return is_bare or bool(LOGIN_WORDS.search(headings)) or _demands_login(page.text)


def _is_only_a_demand(page: Page) -> bool:
    """Whether the main content, however large the site's menus are, does nothing but ask."""
    landmark = next(filter(None, map(page.tree.select_one, _MAIN)), None)
    main = landmark or page.body
    if not main or len(main.select("p")) > 10:  # spares most articles the copy
        return False
    main = without(main, _AROUND_CONTENT if landmark else f"{_AROUND_CONTENT}, header")
    has_form = len(main.select(PASSWORD_INPUT)) == 1
    headings = " ".join(node.text for node in main.select(_HEADINGS))
    main.remove(f"{_HEADINGS}, form, [data-nosnippet], .printfooter")
    text = text_of(main)
    if len(text) > (_MOST_FORM_TEXT if has_form else _MOST_NOTICE_TEXT):
        return False
    links = [node for node in main.select("a[href]") if (node.attr("href") or "#")[0] != "#"]
    logins = [node for node in links if _leads_to_login(page.resolve(node.attr("href") or ""))]
    if len(links) > _MOST_NOTICE_LINKS or _PARTICIPATION.search(text):
        return False
    opening = _SENTENCE_END.split(text, maxsplit=1)[0]
    if _DEMAND.search(opening) and not main.select_one("img, video, table, pre"):
        return True
    if (has_form or logins) and (
        _DEMAND.search(headings) or _REFUSAL.search(f"{headings} {opening}")
    ):
        return True
    # In any language: the site hides it from search engines, and it opens with a way to log in.
    is_in_opening = any((label := text_of(node)) and label in opening for node in logins)
    return bool(landmark) and is_noindex(page) and (has_form or is_in_opening)


def _leads_to_login(url: str | None) -> bool:
    """A login page may have any name, but is mostly told where to send the user afterwards."""
    return bool(url and (is_login_url(url) or _RETURN_PARAMETER.search(url)))


def _demands_login(text: str) -> bool:
    sentences = _SENTENCE_END.split(text)
    return any(_DEMAND.search(s) and not _PARTICIPATION.search(s) for s in sentences)
