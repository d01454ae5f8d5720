"""Scoring pages, and drawing lessons from them."""

import random

import numpy as np

from dd_crawler.scoring.classifier import Classifier
from dd_crawler.scoring.focus import Focus
from dd_crawler.scoring.lessons import HINT, PAGE, Lesson
from dd_crawler.scoring.odds import SUREST, log_odds
from dd_crawler.scoring.reading import Reading

# The words of every page are learnt at first, and later those of a share that falls to the least.
_ALL_WORDS_UNTIL = 300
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
        for reading, score in zip(readings, scores.tolist(), strict=True):
            reading.score = score
    share = max(_LEAST_SHARE, _ALL_WORDS_UNTIL / (focus.learnt + 1))
    lessons, worded = [], []
    for reading in readings:
        if reading.score is not None:
            lesson = Lesson(reading.score, float(log_odds(reading.score).clip(-SUREST, SUREST)))
        elif focus.aim.has_topic and (judged := _by_topic(focus, reading)):
            lesson, reading.score = judged, judged.score
        else:
            continue
        if focus.aim.learns_topic:
            lessons.append(lesson)
            lesson.evidence = reading.own
            if (lesson.role or random.random() < share) and len(reading.text):
                lesson.text = reading.text.astype("<u4").tobytes()
                worded.append((reading, lesson))
    if classifier and worded and not focus.aim.has_topic:
        _probe(focus, classifier, [reading for reading, _ in worded], worded[0][1])
    return lessons


def _by_topic(focus: Focus, reading: Reading) -> Lesson | None:
    is_wanted = focus.aim.examples.get(reading.fingerprint.hex())
    is_early_seed = reading.is_seed and focus.learnt < _MOST_SEED_EXAMPLES
    if focus.aim.from_seeds and is_early_seed and len(reading.text):
        is_wanted = True
    if is_wanted is not None:
        return Lesson.of_example(is_wanted)
    if not focus.topic.is_known:
        return None
    keywords = focus.topic.keywords
    verdict = keywords.verdict(reading) if keywords else -SUREST
    return Lesson(
        focus.topic.score(reading.text, verdict), verdict, HINT if is_early_seed else PAGE
    )


def _probe(focus: Focus, classifier: Classifier, readings: list[Reading], lesson: Lesson) -> None:
    """Ask the classifier about the pages' most frequent new words, and add that to a lesson.

    Once its view of each word is known, any passage can be scored without asking it again.
    """
    most = classifier.affordable_words
    if not most:
        return
    found: dict[int, tuple[int, str]] = {}
    for words in (part for reading in readings for part in (reading.names[0], reading.words)):
        new = np.flatnonzero(focus.lifts.told.take(words.ids) == 0)
        ids, first, counts = np.unique(words.ids[new], return_index=True, return_counts=True)
        for stem, place, count in np.column_stack([ids, new[first], counts]).tolist():
            before, spelling = found.get(stem) or (0, words.spelling(place))
            found[stem] = before + count, spelling
    if stems := sorted(found, key=lambda stem: -found[stem][0])[:most]:
        lesson.probed = np.array(stems, "<u4").tobytes()
        lesson.lifts = classifier.lifts([found[stem][1] for stem in stems]).astype("<f4").tobytes()
