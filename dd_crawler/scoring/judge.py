"""Scoring pages, and drawing lessons from them."""

import random

import numpy as np

from dd_crawler.scoring.classifier import Classifier
from dd_crawler.scoring.focus import Focus
from dd_crawler.scoring.lessons import LONGEST_TEXT, Lesson
from dd_crawler.scoring.odds import log_odds
from dd_crawler.scoring.reading import Reading
from dd_crawler.scoring.topic import SUREST
from dd_crawler.scoring.words import Words

# The words of every page are learnt at first, and later those of a share that falls to the least.
_ALL_WORDS_UNTIL = 500
_LEAST_SHARE = 0.125
_MOST_SEED_EXAMPLES = 100


def judge(focus: Focus, classifier: Classifier | None, readings: list[Reading]) -> list[Lesson]:
    """Give each page its score, if there is a way to. This changes nothing in `focus`."""
    if focus.given:
        for reading in readings:
            reading.given = focus.given.score(reading.page, reading.urls)
    if classifier:
        pages = [reading.page for reading in readings]
        scores = classifier.score([page.text for page in pages], [page.url for page in pages])
        lessons = [Lesson(s, float(log_odds(s).clip(-SUREST, SUREST))) for s in scores.tolist()]
    elif focus.aim.has_topic:
        lessons = [_by_topic(focus, reading) for reading in readings]
    else:
        return []
    share = max(_LEAST_SHARE, _ALL_WORDS_UNTIL / (focus.learnt + 1))
    worded = []
    for reading, lesson in zip(readings, lessons, strict=True):
        reading.score, lesson.evidence = lesson.score, reading.own
        if focus.aim.learns and (lesson.is_example or random.random() < share):
            lesson.text = text_of(reading.words)
            worded += [(reading, lesson)] if lesson.text else []
    if classifier and worded and not focus.aim.has_topic:
        _probe(focus, classifier, [reading for reading, _ in worded], worded[0][1])
    return lessons if focus.aim.learns else []


def text_of(words: Words) -> bytes:
    return words.ids[:LONGEST_TEXT].astype("<u4").tobytes()


def example_lesson(is_wanted: bool, text: bytes = b"") -> Lesson:
    return Lesson(float(is_wanted), SUREST if is_wanted else -SUREST, is_example=True, text=text)


def _by_topic(focus: Focus, reading: Reading) -> Lesson:
    is_wanted = focus.aim.examples.get(reading.fingerprint.hex())
    if focus.aim.from_seeds and reading.is_seed and focus.learnt < _MOST_SEED_EXAMPLES:
        is_wanted = True
    if is_wanted is not None:
        return example_lesson(is_wanted)
    verdict = focus.topic.verdict(reading.words)
    return Lesson(focus.topic.score(reading.words, verdict), verdict)


def _probe(focus: Focus, classifier: Classifier, readings: list[Reading], lesson: Lesson) -> None:
    """Ask the classifier about the pages' most frequent new words, and add that to a lesson."""
    most = classifier.affordable_words
    if not most:
        return
    found: dict[int, tuple[int, str]] = {}
    for words in (part for reading in readings for part in (reading.names[0], reading.words)):
        new = np.flatnonzero(focus.lifts.told.take(words.ids) == 0)
        ids, first, counts = np.unique(words.ids[new], return_index=True, return_counts=True)
        for stem, place, count in zip(ids.tolist(), new[first].tolist(), counts.tolist()):  # noqa: B905
            before, spelling = found.get(stem) or (0, words.spelling(place))
            found[stem] = before + count, spelling
    if stems := sorted(found, key=lambda stem: -found[stem][0])[:most]:
        lesson.probed = np.array(stems, "<u4").tobytes()
        lesson.lifts = classifier.lifts([found[stem][1] for stem in stems]).astype("<f4").tobytes()
