"""A web of many sites, whose articles sit behind hubs that say nothing of their topics.

Every page has the same clutter of menus, no URL has a word in it, and most links to articles have
no title. An article links to other sites' home pages, so each find leads back through hubs.
"""

import random
from itertools import accumulate

TOPICS = 15
_MENU = "About Contact Team Jobs Press Terms Privacy Help Shop Events Partners Login".split()  # noqa: SIM905
_HUBS = "Archive Library Collection Browse Resources Posts Notes Index".split()  # noqa: SIM905
_UNTITLED = ("Read more", "Continue", "Details", "Open")
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprtvz" for vowel in "aeiou"]
_TOPIC_WORDS, _COMMON_WORDS = 150, 4000


class _Writer:
    def __init__(self, draw: random.Random) -> None:
        self._draw = draw
        words = {"".join(draw.choices(_SYLLABLES, k=3)): None for _ in range(8000)}
        self._words = list(words)
        self._zipf = list(accumulate(1 / (rank + 2) for rank in range(_COMMON_WORDS)))

    def _from(self, start: int, size: int, count: int) -> list[str]:
        ranks = self._draw.choices(range(size), cum_weights=self._zipf[:size], k=count)
        return [self._words[start + rank] for rank in ranks]

    def text(self, count: int, topic: int | None = None, share: float = 0.15) -> str:
        own = 0 if topic is None else round(count * share)
        words = self._from(0, _COMMON_WORDS, count - own)
        words += self._from(_COMMON_WORDS + (topic or 0) * _TOPIC_WORDS, _TOPIC_WORDS, own)
        self._draw.shuffle(words)
        return " ".join(words)

    def keywords(self, topic: int) -> list[str]:
        return self._words[_COMMON_WORDS + topic * _TOPIC_WORDS :][:5]


def generate(origins: list[str]) -> tuple[dict[str, str], dict[str, int], list[list[str]]]:
    """Each page's HTML and each article's topic, by URL; and keywords for each topic."""
    draw = random.Random(0)
    writer = _Writer(draw)
    leanings = {origin: number % TOPICS for number, origin in enumerate(origins)}
    pages: dict[str, str] = {}
    topics: dict[str, int] = {}

    def opaque() -> str:
        return f"/{draw.getrandbits(40):010x}"

    def listing(links: dict[str, str], kind: str) -> str:
        items = "".join(f'<li><a href="{href}">{text}</a></li> ' for href, text in links.items())
        return f'<ul class="{kind}">{items}</ul>'

    def elsewhere(topic: int) -> str:
        alike = [origin for origin in origins if leanings[origin] == topic]
        target = draw.choice(alike if alike and draw.random() < 0.5 else origins)
        return f'<p>{writer.text(40, topic)} <a href="{target}/home">{writer.text(1)}</a></p>'

    for origin in origins:
        menu = {opaque(): name for name in draw.sample(_MENU, 10)}
        partners = {f"{other}/home": writer.text(1) for other in draw.choices(origins, k=4)}
        frame = (
            f"<html><body><nav>{listing({'/home': 'Home', **menu}, 'menu')}</nav>"
            f"<main>%s</main><footer>{listing(partners, 'partners')}</footer></body></html>"
        )
        bodies = {path: f"<p>{writer.text(150)}</p>" for path in menu}
        hubs = {opaque(): name for name in draw.sample(_HUBS, 3)}
        bodies["/home"] = f"<p>{writer.text(80)}</p>{listing(hubs, 'list')}"
        for hub in hubs:
            topic = leanings[origin] if draw.random() < 0.6 else draw.randrange(TOPICS)
            years = {opaque(): str(year) for year in draw.sample(range(2010, 2025), 2)}
            bodies[hub] = f"<p>{writer.text(60)}</p>{listing(years, 'list')}"
            for year in years:
                articles = {
                    opaque(): writer.text(4, topic)
                    if draw.random() < 0.3
                    else draw.choice(_UNTITLED)
                    for _ in range(5)
                }
                bodies[year] = f"<p>{writer.text(120)}</p>{listing(articles, 'list')}"
                for article in articles:
                    topics[origin + article] = topic
                    up = f'<a href="{year}">Back</a>'
                    bodies[article] = f"<p>{writer.text(250, topic)}</p>{elsewhere(topic)}{up}"
        pages |= {origin + path: frame % body for path, body in bodies.items()}
    return pages, topics, [writer.keywords(topic) for topic in range(TOPICS)]
