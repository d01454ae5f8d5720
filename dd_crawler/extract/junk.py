"""Pages that are no documents: soft 404s, and those that ask not to be indexed."""

import re

_LONGEST_ERROR_PAGE = 1000  # characters of main content; an article about errors has more
_LONGEST_MESSAGE = 200
# Each English message has one of these, which are quicker to search for.
_HINT = re.compile("404|found|find|exist|such")
_IN_ENGLISH = re.compile(
    r"^\W*(?:error\W*)?404\W*(?:error\W*)?(?:$|[-|–—:·] )"
    r"|^\W*(?:404\W*)?not found\b|\b404\W+(?:\w+ )?not found"
    r"|\b(?:page|file|article|topic|product|item|post|content|nothing)"
    r" (?:(?:you|that you) (?:are |were )?\w+ (?:for )?)?"
    r"(?:(?:was |is |could )?not (?:be )?found|(?:can.?t|cannot|couldn.t) be found"
    r"|does(?: not|n.t) exist|no longer exists)|\bno such (?:page|article)|\bnothing found"
    r"|(?:can.?t|cannot|couldn.t|could not) find (?:that|the|this) page"
)
_IN_OTHER_LANGUAGES = re.compile(
    r"seite (?:wurde )?nicht gefunden|page (?:introuvable|non trouvée)|página no encontrada"
    r"|página não encontrada|pagina (?:non trovata|niet gevonden)|nie znaleziono strony"
    r"|страница не найдена|ページが見つかりません|页面不存在|找不到网?页|페이지를 찾을 수 없"
)
_NOINDEX = re.compile(r"(?:^|,)\s*(?:noindex|none)\b|\snoindex\b", re.IGNORECASE)
_FOR_ANOTHER_AGENT = re.compile(r"(?:^|,)\s*(?!dd-crawler|max-|unavailable)[\w-]+\s*:.*", re.I)


def is_soft_404(title: str, heading: str, text: str) -> bool:
    """Whether a page that came with status 200 only says that there is no such page."""
    if len(text) > _LONGEST_ERROR_PAGE:
        return False
    said = (title, heading, text if len(text) <= _LONGEST_MESSAGE else "")
    return any(map(says_not_found, said))


def says_not_found(line: str) -> bool:
    line = line[:_LONGEST_MESSAGE].lower()
    is_english = _HINT.search(line) and _IN_ENGLISH.search(line)
    return bool(is_english or _IN_OTHER_LANGUAGES.search(line))


def is_noindex(meta_robots: str, x_robots_tag: str) -> bool:
    directives = f"{meta_robots},{_FOR_ANOTHER_AGENT.sub('', x_robots_tag)}"
    return bool(_NOINDEX.search(directives))
