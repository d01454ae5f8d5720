"""Patterns that match a keyword's inflected forms."""

import re
from typing import NamedTuple

from dd_crawler.focus.model.words import UNSPACED

_SPACED_LETTER = r"[^\W_\u0e00-\u0eff\u3040-\ud7af]"
_ANY_ENDING = r"\w{0,3}"
_SHORT = 4  # letters; with any ending, such a word would match many others


class _Script(NamedTuple):
    """A script whose words are usually written with a prefix or a changed ending."""

    word: str  # its group is the stem
    prefixes: str
    short_endings: str


_SCRIPTS = (
    _Script("([а-џґ]{3,}?)[аеёиоуыэюяйьіїє]{0,2}", "", "[аеёиоуыюяйьії]{0,2}(?:[вмх]|ми|му|го)?"),
    _Script("(?:ال)?([ء-ۓ]{3,}?)ة?", "[وفبكل]{0,2}(?:ال)?", "[اتةهوني]{0,3}"),
    _Script("([א-ת]{3,}?)(?:ה|ים|ות)?", "[ובכלמשה]{0,3}", "[הוימםת]{0,3}"),
)
# Letters that stand for each other.
_ALIKE = {c: f"[{own}]" for own in ("её", "اأإآ", "يىی", "كک", "מם", "נן", "כך", "פף") for c in own}


def _parts(word: str) -> tuple[str, str, str]:
    """The pattern of a word's prefixes, its stem, and the pattern of its endings."""
    if UNSPACED.search(word) or not word[-1:].isalnum():
        return "", word, ""
    for script in _SCRIPTS:
        if match := re.fullmatch(script.word, word):
            is_short = len(word) - match.start(1) <= _SHORT
            return script.prefixes, match[1], script.short_endings if is_short else _ANY_ENDING
    if len(word) <= _SHORT:
        return "", word, "s?"
    if word.endswith("s") and not word.endswith("ss"):
        return "", word[:-1], _ANY_ENDING if len(word) > _SHORT + 1 else "s?"
    return ("", word[:-1], r"\w{1,3}") if word[-1] in "yσ" else ("", word, _ANY_ENDING)


def pattern_of(keyword: str) -> re.Pattern[str]:
    """The pattern starts with a literal where it can, as `re` searches for those fast."""
    words: list[str] = []
    for word in re.split(r"[ -]+", keyword):
        prefixes, stem, endings = _parts(word)
        stem = "".join(_ALIKE.get(letter) or re.escape(letter) for letter in stem)
        if prefixes:
            stem = rf"\b{prefixes}{stem}"
        elif not words and not UNSPACED.match(word):
            stem += rf"(?<!{_SPACED_LETTER}{stem})"
        words.append(stem + (f"{endings}(?!{_SPACED_LETTER})" if endings else ""))
    return re.compile(r"[\s_-]{1,3}".join(words))
