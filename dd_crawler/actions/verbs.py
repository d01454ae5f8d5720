"""The names that sites give to actions, as in `delete`, `add-to-cart` and `markAllRead`."""

import re
from enum import IntEnum
from functools import lru_cache


class Verb(IntEnum):
    """How strongly a name in a URL suggests an action, from weakest to strongest."""

    NONE = 0
    IN_PHRASE = 1  # a verb among other words, as in `how-to-delete` or `deleteAllOld.php`
    AMBIGUOUS = 2  # also used for pages to read, as in /watch/17 or /block/17
    NEEDS_OBJECT = 3  # an action only beside an object, as in /cart/add
    CERTAIN = 4


def _any_of(words: str) -> str:
    return "|".join(sorted(words.split(), key=len, reverse=True))


_LOGOUT = (
    r"(?:user|do|my|sso|account)?(?:log|sign)[-_ ]?(?:out|off)(?:page|action|user)?"
    r"|abmelden|abmeldung|ausloggen|d[eé]connexion|d[eé]connecter|cerrar[-_ ]?sesi[oó]n"
    r"|desconectar|disconnetti|uitloggen|afmelden|logga[-_]?ut|wyloguj|odhlasit|end[-_]?session"
)
LOGOUT = re.compile(rf"(?<![a-z])(?:{_LOGOUT})(?![a-z])", re.IGNORECASE)
_CERTAIN = f"{_LOGOUT}|" + _any_of("""
    delete remove destroy erase purge edit revert rollback vote upvote downvote subscribe deactivate
    un(?:subscribe|watch|follow|like|vote|star|delete|publish|approve|ban|block|lock|pin|protect)
    un(?:friend|mute|hide|flag|archive|assign|favou?rite|bookmark) markpatrolled draftdel
    l(?:oe|ö)schen entfernen bearbeiten abonnieren supprimer d[eé]sabonner
    eliminar borrar editar votar suscribir excluir remover apagar verwijder(?:en)? bewerken
    udalit удалить salir sair esci cikis vyhod vykhod выход выйти
""")
_NEEDS_OBJECT = _any_of("""
    add del like dislike follow approve reject accept decline cancel publish restore undo redo
    enable disable activate toggle reset revoke rename dismiss hide mute ban protect reopen resolve
    assign save submit confirm join leave install uninstall restart reboot shutdown kill modify
    increment decrement duplicate merge close end clear empty suspend promote demote resend
""")
_AMBIGUOUS = _any_of("""
    watch star lock block pin flag mark move rate update trash spam bookmark favou?rite fave? buy
    bump thanks? react set send clone retry stop
""")
# Things that are acted on: `delete-post` names an action, but `delete-facebook` is a title.
_OBJECT = _any_of("""
    item post comment reply topic thread forum page file attachment image photo user member account
    profile friend message msg pm notification entry record row product order cart basket bag
    wishlist watchlist compare favou?rite bookmark subscription session task issue tag revision
    draft all read unread seen spam
""")
_FILLER_WORD = "to|from|as|my|this|up|down|now|confirm(?:ed)?|selected|ajax|do"
_OBJECTS = rf"(?:-?(?:(?:{_OBJECT})s?|{_FILLER_WORD})){{1,4}}"
_VERB = rf"(?P<CERTAIN>{_CERTAIN})|(?P<NEEDS_OBJECT>{_NEEDS_OBJECT})|(?P<AMBIGUOUS>{_AMBIGUOUS})"
_NAME = re.compile(rf"(?P<before>{_OBJECTS}-?)??(?:{_VERB})(?P<after>{_OBJECTS})?")
_OBJECT_NAME = re.compile(rf"(?:{_OBJECT})s?")
_BETWEEN_WORDS = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_MAX_NAME_LENGTH = 60
_MAX_LOGOUT_WORDS = 4  # a longer name that has `logout` in it is a title


@lru_cache(maxsize=8192)
def has_verb(word: bytes) -> bool:
    """A quick first test for one lower-case word. Each action's name has a word that passes."""
    text = word.decode()
    return bool(_NAME.fullmatch(text) or text in ("log", "sign", "logga", "cerrar", "userlog"))


def is_object(name: str) -> bool:
    return bool(_OBJECT_NAME.fullmatch(name.lower()))


def verb_in(name: str) -> Verb:
    return _verb_in(name) if len(name) <= _MAX_NAME_LENGTH else Verb.NONE


@lru_cache(maxsize=4096)
def _verb_in(name: str) -> Verb:
    words = [word.lower() for word in _BETWEEN_WORDS.split(name) if word]
    if len(words) <= _MAX_LOGOUT_WORDS and LOGOUT.search("-".join(words)):
        return Verb.CERTAIN
    if match := _NAME.fullmatch("-".join(words)):
        verb = next(verb for verb in reversed(Verb) if match[verb.name])
        if len(words) == 2 and "-" in name and (match["after"] or "").endswith("s"):
            return Verb.IN_PHRASE  # a plural, as in `remove-comments`, suggests a title
        if match["after"]:  # `watch-topic` is more likely an action than `watch`
            return Verb(min(verb + 1, Verb.CERTAIN))
        return verb
    matches = filter(None, map(_NAME.fullmatch, words))
    return Verb.IN_PHRASE if any(not match["AMBIGUOUS"] for match in matches) else Verb.NONE
