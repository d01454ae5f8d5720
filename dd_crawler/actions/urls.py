"""Recognising from the URL alone that fetching it would change something on the site."""

import re
from functools import lru_cache
from urllib.parse import unquote, unquote_plus

from dd_crawler.actions.verbs import LOGOUT, Verb, has_verb, is_object, verb_in
from dd_crawler.urls import origin_of, route_of, without_route

_ANTI_FORGERY = re.compile(
    r"(?:.*[cx]srf.*|.*nonce|.*(?:authenticity|verification|security|form|request|atl|xf)_?token"
    r"|_token|sectok|sesskey|form_?key|(?:my_)?post_?key|logout_?hash|p_auth|fkey)"
)
_RANDOM = re.compile(r"(?!0x)(?=.*\d)(?=.*[a-z])[\w+/=\\.-]{16,}", re.IGNORECASE)
_METHOD_KEYS = ("_method", "method", "http_method", "_http_method", "x-http-method-override")
_METHODS = ("post", "put", "patch", "delete")
_ACTION_KEY = re.compile(r"\w*action|do|act|op|operation|cmd|command|task|func|function|sa")
# These choose an action on some sites, and a view or a filter on others.
_MODE_KEYS = ("mode", "a", "method", "event", "step")
_PATH_KEYS = ("r", "route", "q", "path", "page", "p", "_route")  # as in ?r=post/delete
# Their value is a subject, so `?q=logout` is a search and not an action.
_SEARCH_KEYS = ("id", "q", "s", "query", "search", "tag", "term", "word", "topic")
_FALSE_VALUES = ("0", "false", "no", "off")
_TOGGLES = ("watch", "bookmark", "trash")  # `?watch=1` acts, but `?star=4` only filters

_SCRIPT = re.compile(r"(.+)\.(?:php\d?|as[hp]x?|jspa?|do|action|cgi|pl|cfm|json)", re.IGNORECASE)
_FILE = re.compile(r"(.+)\.[a-z][a-z\d]{1,4}", re.IGNORECASE)
_IDENTIFIER = re.compile(r"\d+|(?=.*\d)[\da-f-]{12,}", re.IGNORECASE)
_TARGET = re.compile(
    r"(?:^|&)(?:\w*id|item|post|topic|thread|forum|comment|user|product|file|page|[ptfu])=",
    re.IGNORECASE,
)
_THREAD = re.compile(r"(?:^|&)(?:topic|thread|forum|issue)", re.IGNORECASE)
_DATED = re.compile(r"/(?:19|20)\d\d/\d\d?(?:/\d\d?)?$")
# In documentation any word may name a page, as in /docs/cache/delete.
_DOCS_SECTION = re.compile(
    r"(?:^|/)(?:docs?|documentation|manuals?|man\d?|reference|ref|help|guides?|tutorials?|learn"
    r"|library|commands|functions|methods|faq|kb|handbook|howto|api-(?:docs|reference)"
    r"|(?:blob|tree)/[^/]+)(?:/|$)|^(?:docs?|developers?|help|learn|man|support)\.|\.readthedocs\.",
    re.IGNORECASE,
)
# The path segment after one of these is a title, as in /wiki/delete.
_TITLE_PARENT = re.compile(
    r"wiki|w|title|blog|news|articles?|stories|tags?|tagged|topics?|categor(?:y|ies)|search|words?"
    r"|dictionary|definition|define|glossary|thesaurus|packages?|posts|products|projects?|r|doku\.php",
    re.IGNORECASE,
)
_WIKI = re.compile(r"/(?:wiki|index\.php)(?:/|$)")
_VIDEO_SECTION = re.compile(
    r"/(?:videos?|movies?|films?|episodes?|shows?|series|tv|live|streams?)/"
)
# A table for bytes.translate: letters become lower case, and all else becomes a space.
_LETTERS = re.sub(rb"[^a-z]", b" ", bytes(range(256)).lower())
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])")
_MAX_CACHED_LENGTH = 200


def is_action_url(url: str) -> bool:
    """Whether it has an anti-forgery token, a method other than GET, or an action's name."""
    if "#" in url:  # an application's scripts act on a route as a server does on a path
        route_as_url = f"{origin_of(url)}/{route_of(url).lstrip('#!/')}"
        return is_action_url(without_route(url)) or is_action_url(without_route(route_as_url))
    location, _, query = url.partition("?")
    path = location[location.index("/", 8) :]
    if query and _query_acts(path, query):
        return True
    # Most paths have no verb, so this quick test spares them the full check.
    spaced = path if path.islower() else _CAMEL.sub(" ", path)
    words = spaced.encode().translate(_LETTERS).split()
    if any(map(has_verb, words)) or "%" in path or "/form_key/" in path:
        return _path_acts(location.partition("//")[2], query)
    return False


def _query_acts(path: str, query: str) -> bool:
    for pair in query.replace(";", "&").split("&"):
        check = _pair_acts if len(pair) < _MAX_CACHED_LENGTH else _pair_acts.__wrapped__
        if check(pair):
            # In the URL of a file, `token` is a download permit, not an anti-forgery token.
            is_file = _FILE.fullmatch(path) and not _SCRIPT.fullmatch(path)
            if not (is_file and pair.startswith("token=")):
                return True
    return False


@lru_cache(maxsize=4096)
def _pair_acts(pair: str) -> bool:
    name, _, value = map(unquote_plus, pair.partition("="))
    key = name.lower()
    if value and _ANTI_FORGERY.fullmatch(key):
        return True
    if key in ("token", "auth") and _RANDOM.fullmatch(value):
        return True
    if len(key) == 32 and value == "1" and _IDENTIFIER.fullmatch(key):  # Joomla's token is a key
        return True
    if key in _METHOD_KEYS and value.lower() in _METHODS:
        return True
    if _ACTION_KEY.fullmatch(key):
        return verb_in(value) > Verb.NONE
    if key in _MODE_KEYS:
        return verb_in(value) >= Verb.NEEDS_OBJECT
    if (key in _PATH_KEYS and "/" in value and "//" not in value) or key.startswith("/"):
        return _path_acts(f"/{(value or name).lstrip('/')}", "")
    if key == "title":
        return _is_special_action(value)
    if key not in _SEARCH_KEYS and LOGOUT.fullmatch(value):
        return True
    return (verb_in(name) == Verb.CERTAIN or key in _TOGGLES or _is_command(name, value)) and (
        value.lower() not in _FALSE_VALUES
    )


def _is_command(name: str, value: str) -> bool:
    """A verb with an id to act on, as in `?like=17`. `?hide=1` only changes the view."""
    return (
        verb_in(name) == Verb.NEEDS_OBJECT and name.isalpha() and value.isdigit() and value != "1"
    )


def _is_special_action(title: str) -> bool:
    """Such as MediaWiki's Special:UserLogout. Titles outside `Special:` name articles."""
    namespace, _, name = title.partition("/")[0].partition(":")
    return namespace == "Special" and verb_in(name) == Verb.CERTAIN


def _path_acts(location: str, query: str) -> bool:
    """`location` is a host and a path."""
    segments = [unquote(segment).partition(";")[0] for segment in location.rstrip("/").split("/")]
    if "form_key" in segments[:-1]:  # Magento's anti-forgery token
        return True
    return any(_segment_acts(segments, place, query) for place in range(1, len(segments)))


def _segment_acts(segments: list[str], place: int, query: str) -> bool:
    segment, previous, rest = segments[place], segments[place - 1], segments[place + 1 :]
    if ":" in segment:
        return _is_special_action(segment)
    script = _SCRIPT.fullmatch(segment)
    document = None if script else _FILE.fullmatch(segment)
    verb = verb_in(named[1] if (named := script or document) else segment)
    if not verb:
        return False
    before = "/".join(segments[:place])
    follows_id = bool(_IDENTIFIER.fullmatch(previous)) and not _DATED.search(before)
    precedes_id = bool(rest and _IDENTIFIER.fullmatch(rest[0]))
    # A wiki's titles have capitals, as in /wiki/SQL/Delete, and its actions do not.
    if segment[0].isupper() and not precedes_id and _WIKI.search(before):
        return False
    has_target = bool(_TARGET.search(query))
    if verb == Verb.IN_PHRASE:
        return bool(script) and has_target
    if verb == Verb.AMBIGUOUS:
        if rest or document or (segment == "watch" and _VIDEO_SECTION.search(f"{before}/")):
            return False
        return follows_id or (segment.startswith(_TOGGLES) and bool(_THREAD.search(query)))
    if document and not LOGOUT.search(segment):  # a lost session costs more than a lost page
        return has_target
    if follows_id or precedes_id or (has_target and not rest):
        return True
    if _DOCS_SECTION.search(before) or _DATED.search(before):
        return False
    if _TITLE_PARENT.fullmatch(previous):  # a title, unless more follows: /wiki/edit/Page
        return bool(rest) and verb == Verb.CERTAIN and previous in ("wiki", "posts", "products")
    if rest and rest[-1].endswith((".html", ".htm")):
        return False  # a folder of documents
    if verb == Verb.CERTAIN:
        return True
    # The object comes before the verb, as in /cart/add and /users/ann/follow.
    return any(map(is_object, segments[1:place][-2:]))
