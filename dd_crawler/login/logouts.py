"""The actions that end a session: known by their URL, their text, or what they once did."""

import re
from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import unquote_plus

from turbohtml import Element
from xxhash import xxh3_64_hexdigest

from dd_crawler.actions.urls import is_action_url
from dd_crawler.actions.verbs import LOGOUT
from dd_crawler.extract.nodes import text_of
from dd_crawler.extract.page import Page

# In a URL that acts, these mean a logout too.
_LEAVING = re.compile(
    r"sessions?/(?:destroy|end|delete)|[/=](?:salir|sair|esci|cikis|vyhod|vykhod|выход|выйти)\b",
    re.IGNORECASE,
)
_PHRASES = (
    "(?:log|sign)[ -]?(?:me )?(?:out|off)|end session|abmelden|abmeldung|ausloggen"
    "|(?:se |me )?d[eé]connecter|d[eé]connexion|fermer la session|cerrar (?:la )?sesi[oó]n"
    "|desconectar(?:se)?|(?:terminar|encerrar) (?:a )?sess[aã]o|disconnetti(?:ti)?|uitloggen"
    "|afmelden|logga ut|logg ut|log ud|kirjaudu ulos|wyloguj|odhl[aá]sit|kijelentkezés|deconectare"
    "|[cç][iı]k[iı][sş] yap|oturumu kapat|выйти из (?:аккаунта|системы)|αποσύνδεση|đăng xuất"
    "|تسجيل الخروج|התנתק(?:ות)?|लॉग आउट|ออกจากระบบ"
    "|ログアウト(?:する)?|サインアウト|로그아웃|退出登[录錄]|登出"
)
# These mean "leave", so they count only when they stand alone.
_BARE = "exit|quit|salir|sair|esci|keluar|[cç][iı]k[iı][sş]|выход|выйти|вихід|вийти|خروج|退出|注销"
_TEXT = re.compile(
    rf"\W*(?:(?:{_PHRASES})(?:\W+\w+){{0,3}}|(?:{_BARE})(?: ?[(\[].*)?"
    rf"|(?:.*[?,|(]|click here to) ?(?:{_PHRASES}))\W*",
    re.IGNORECASE,
)
_LONGEST_TEXT = 60
# A link to a place within a page is one to read, as to a manual's entry for `exit()`.
_CONTROLS = 'a:not([href*="#"]), a[href$="#"], button, input[type=submit i], area'
_LABELS = ("title", "aria-label", "alt", "value")
_VARYING = re.compile(r"(?<==)[^&]*[\d/%][^&]*|(?<=/)(?=[\w-]*\d)[\w-]{16,}(?=[/?]|$)")
_TOKEN = re.compile(r"[=/](?=[\w-]*\d)[\w-]{10,}(?:$|[&/?])")
CERTAIN = 2


@lru_cache(maxsize=2048)  # a site's pages share most of their links
def is_logout_url(url: str) -> bool:
    return _names_logout(url) and is_action_url(url)


def _names_logout(url: str) -> bool:
    words = unquote_plus(url[url.index("/", 8) :])
    return bool(LOGOUT.search(words) or _LEAVING.search(words))


@lru_cache(maxsize=2048)
def is_logout_text(text: str) -> bool:
    text = " ".join(text.split())
    return len(text) <= _LONGEST_TEXT and bool(_TEXT.fullmatch(text))


def _labelled_logouts(page: Page) -> Iterator[Element]:
    for node in page.tree.select(_CONTROLS):
        labels = [text_of(node), *map(node.attr, _LABELS)]
        if not labels[0] and (image := node.select_one("img")):
            labels += map(image.attr, _LABELS)
        if any(label and len(label) < 500 and is_logout_text(label) for label in labels):
            yield node


def logout_links(page: Page) -> set[str]:
    """The logout links that are known by their label, and not by their URL."""
    labelled = (page.resolve(node.attr("href") or "") for node in _labelled_logouts(page))
    # A link to the page itself, or to the front page, leaves the work to a script.
    own = {url for url in labelled if url and url != page.url and url.split("/", 3)[3]}
    # Where the URL says it too, the label adds nothing: /wiki/Logout is an article.
    return {url for url in own if not _names_logout(url)}


def offers_logout(page: Page) -> bool:
    return any(map(is_logout_url, page.links)) or next(_labelled_logouts(page), None) is not None


def logout_keys(url: str) -> dict[str, int]:
    """Names under which to remember a link that ended a session, and the weight that it adds.

    The URL itself is certain. Its shape, without numbers and tokens, needs a second such link,
    unless it has a token, which will differ next time.
    """
    shape = xxh3_64_hexdigest(_VARYING.sub("*", url).encode())
    return {shape: CERTAIN if _TOKEN.search(url) else 1, xxh3_64_hexdigest(url.encode()): CERTAIN}
