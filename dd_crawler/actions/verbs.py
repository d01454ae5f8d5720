"""The names that sites give to actions, as in `delete`, `add-to-cart` and `markAllRead`."""

import re
from enum import IntEnum
from functools import lru_cache


class Verb(IntEnum):
    """How surely a name is an action's."""

    NONE = 0
    PART = 1  # a verb among other words, as in a title or a script's name
    NOUN = 2  # it also names things to read, as in /watch/17 or /block/17
    MILD = 3  # an action if it has something to act on
    SURE = 4


def _either(words: str) -> str:
    return "|".join(sorted(words.split(), key=len, reverse=True))


_LOGOUT = (
    r"(?:user|do|my|sso|account)?(?:log|sign)[-_ ]?(?:out|off)(?:page|action|user)?"
    r"|abmelden|abmeldung|ausloggen|d[eé]connexion|d[eé]connecter|cerrar[-_ ]?sesi[oó]n"
    r"|desconectar|disconnetti|uitloggen|afmelden|logga[-_]?ut|wyloguj|odhlasit|end[-_]?session"
)
LOGOUT = re.compile(rf"(?<![a-z])(?:{_LOGOUT})(?![a-z])", re.IGNORECASE)
_SURE = f"{_LOGOUT}|" + _either("""
    delete remove destroy erase purge edit revert rollback vote upvote downvote subscribe deactivate
    un(?:subscribe|watch|follow|like|vote|star|delete|publish|approve|ban|block|lock|pin|protect)
    un(?:friend|mute|hide|flag|archive|assign|favou?rite|bookmark) markpatrolled draftdel
    l(?:oe|ö)schen entfernen bearbeiten abonnieren supprimer d[eé]sabonner
    eliminar borrar editar votar suscribir excluir remover apagar verwijder(?:en)? bewerken
    udalit удалить salir sair esci cikis vyhod vykhod выход выйти
""")
_MILD = _either("""
    add del like dislike follow approve reject accept decline cancel publish restore undo redo
    enable disable activate toggle reset revoke rename dismiss hide mute ban protect reopen resolve
    assign save submit confirm join leave install uninstall restart reboot shutdown kill modify
    increment decrement duplicate merge close end clear empty suspend promote demote resend
""")
_NOUN = _either("""
    watch star lock block pin flag mark move rate update trash spam bookmark favou?rite fave? buy
    bump thanks? react set send clone retry stop
""")
# What is acted on. With these a verb is still an action's name, where other words make it a title.
_OBJECT = _either("""
    item post comment reply topic thread forum page file attachment image photo user member account
    profile friend message msg pm notification entry record row product order cart basket bag
    wishlist watchlist compare favou?rite bookmark subscription session task issue tag revision
    draft all read unread seen spam
""")
_LINKING_WORD = "to|from|as|my|this|up|down|now|confirm(?:ed)?|selected|ajax|do"
_OBJECTS = rf"(?:-?(?:(?:{_OBJECT})s?|{_LINKING_WORD})){{1,4}}"
_VERB = rf"(?P<SURE>{_SURE})|(?P<MILD>{_MILD})|(?P<NOUN>{_NOUN})"
_NAME = re.compile(rf"(?P<before>{_OBJECTS}-?)??(?:{_VERB})(?P<after>{_OBJECTS})?")
_OBJECT_NAME = re.compile(rf"(?:{_OBJECT})s?")
_BETWEEN_WORDS = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_LONGEST = 60
_LOGOUT_WORDS = 4  # with more, it is a title


@lru_cache(maxsize=8192)
def has_verb(word: bytes) -> bool:
    """For a run of lower-case letters. It is cheap, and true of some word of any action's name."""
    text = word.decode()
    return bool(_NAME.fullmatch(text) or text in ("log", "sign", "logga", "cerrar", "userlog"))


def is_object(name: str) -> bool:
    return bool(_OBJECT_NAME.fullmatch(name.lower()))


def verb_in(name: str) -> Verb:
    return _verb_in(name) if len(name) <= _LONGEST else Verb.NONE


@lru_cache(maxsize=4096)
def _verb_in(name: str) -> Verb:
    words = [word.lower() for word in _BETWEEN_WORDS.split(name) if word]
    if len(words) <= _LOGOUT_WORDS and LOGOUT.search("-".join(words)):
        return Verb.SURE
    if match := _NAME.fullmatch("-".join(words)):
        verb = next(verb for verb in reversed(Verb) if match[verb.name])
        if len(words) == 2 and "-" in name and (match["after"] or "").endswith("s"):
            return Verb.PART  # `remove-comments` is how a title reads
        if match["after"]:  # `watch-topic` leaves less doubt than `watch`
            return Verb(min(verb + 1, Verb.SURE))
        return verb
    matches = filter(None, map(_NAME.fullmatch, words))
    return Verb.PART if any(not match["NOUN"] for match in matches) else Verb.NONE
