"""URLs that act when they are fetched, as far as the URL alone can tell."""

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
_ROUTE_KEYS = ("r", "route", "q", "path", "page", "p", "_route")
_TOPIC_KEYS = ("id", "q", "s", "query", "search", "tag", "term", "word", "topic")
_OFF = ("0", "false", "no", "off")
_SWITCHES = ("watch", "bookmark", "trash")  # as keys, the other nouns are filters

_SCRIPT = re.compile(r"(.+)\.(?:php\d?|as[hp]x?|jspa?|do|action|cgi|pl|cfm|json)", re.IGNORECASE)
_FILE = re.compile(r"(.+)\.[a-z][a-z\d]{1,4}", re.IGNORECASE)
_IDENTIFIER = re.compile(r"\d+|(?=.*\d)[\da-f-]{12,}", re.IGNORECASE)
_TARGET = re.compile(
    r"(?:^|&)(?:\w*id|item|post|topic|thread|forum|comment|user|product|file|page|[ptfu])=",
    re.IGNORECASE,
)
_THREAD = re.compile(r"(?:^|&)(?:topic|thread|forum|issue)", re.IGNORECASE)
_DATED = re.compile(r"/(?:19|20)\d\d/\d\d?(?:/\d\d?)?$")
# Below these, any word may name a page, however deep.
_MANUAL = re.compile(
    r"(?:^|/)(?:docs?|documentation|manuals?|man\d?|reference|ref|help|guides?|tutorials?|learn"
    r"|library|commands|functions|methods|faq|kb|handbook|howto|api-(?:docs|reference)"
    r"|(?:blob|tree)/[^/]+)(?:/|$)|^(?:docs?|developers?|help|learn|man|support)\.|\.readthedocs\.",
    re.IGNORECASE,
)
# Right after these comes a title.
_TITLED = re.compile(
    r"wiki|w|title|blog|news|articles?|stories|tags?|tagged|topics?|categor(?:y|ies)|search|words?"
    r"|dictionary|definition|define|glossary|thesaurus|packages?|posts|products|projects?|r|doku\.php",
    re.IGNORECASE,
)
_WIKI = re.compile(r"/(?:wiki|index\.php)(?:/|$)")
_WATCHED = re.compile(r"/(?:videos?|movies?|films?|episodes?|shows?|series|tv|live|streams?)/")
# Lowers the letters, and makes a space of all else.
_LETTERS = re.sub(rb"[^a-z]", b" ", bytes(range(256)).lower())
_CAMEL = re.compile(r"[a-z][A-Z]")
_LONGEST_CACHED = 200


def is_action_url(url: str) -> bool:
    """Whether it has an anti-forgery token, a method other than GET, or an action's name."""
    if "#" in url:  # an application's scripts act on a route as a server does on a path
        route_as_url = f"{origin_of(url)}/{route_of(url).lstrip('#!/')}"
        return is_action_url(without_route(url)) or is_action_url(without_route(route_as_url))
    location, _, query = url.partition("?")
    path = location[location.index("/", 8) :]
    if query and _query_acts(path, query):
        return True
    # Most paths have no verb, and that is all that they cost.
    if any(map(has_verb, path.encode().translate(_LETTERS).split())) or (
        "%" in path or "/form_key/" in path or (not path.islower() and _CAMEL.search(path))
    ):
        return _path_acts(location.partition("//")[2], query)
    return False


def _query_acts(path: str, query: str) -> bool:
    for pair in query.replace(";", "&").split("&"):
        judge = _pair_acts if len(pair) < _LONGEST_CACHED else _pair_acts.__wrapped__
        if judge(pair):
            # On a file, a plain `token` is what permits the download.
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
        return verb_in(value) >= Verb.MILD
    if (key in _ROUTE_KEYS and "/" in value and "//" not in value) or key.startswith("/"):
        return _path_acts(f"/{(value or name).lstrip('/')}", "")
    if key == "title":
        return _is_special_action(value)
    if key not in _TOPIC_KEYS and LOGOUT.fullmatch(value):
        return True
    return (verb_in(name) == Verb.SURE or key in _SWITCHES or _is_command(name, value)) and (
        value.lower() not in _OFF
    )


def _is_command(name: str, value: str) -> bool:
    """A mild verb with a number to act on, as in `?like=17`. `?hide=1` only changes the view."""
    return verb_in(name) == Verb.MILD and name.isalpha() and value.isdigit() and value != "1"


def _is_special_action(title: str) -> bool:
    """MediaWiki's Special:UserLogout and the like, where any other title is an article's."""
    namespace, _, name = title.partition("/")[0].partition(":")
    return namespace == "Special" and verb_in(name) == Verb.SURE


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
    if verb == Verb.PART:
        return bool(script) and has_target
    if verb == Verb.NOUN:
        if rest or document or (segment == "watch" and _WATCHED.search(f"{before}/")):
            return False
        return follows_id or (segment.startswith(_SWITCHES) and bool(_THREAD.search(query)))
    if document and not LOGOUT.search(segment):  # a lost session costs more than a lost page
        return has_target
    if follows_id or precedes_id or (has_target and not rest):
        return True
    if _MANUAL.search(before) or _DATED.search(before):
        return False
    if _TITLED.fullmatch(previous):  # but /wiki/edit/Page is no title
        return bool(rest) and verb == Verb.SURE and previous in ("wiki", "posts", "products")
    if rest and rest[-1].endswith((".html", ".htm")):
        return False  # a folder of documents
    if verb == Verb.SURE:
        return True
    # What a mild verb acts on is named before it, as in /cart/add and /users/ann/follow.
    return any(map(is_object, segments[1:place][-2:]))
