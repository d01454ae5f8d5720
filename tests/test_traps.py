"""Trap detection on whole sites, in process: honest ones stay open, and endless ones close."""

import datetime
import itertools
import random
from collections import Counter, deque
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

from dd_crawler.extract.media import shown_media
from dd_crawler.extract.page import Page
from dd_crawler.scope.traps import TrapDetector
from dd_crawler.urls import fingerprint, site_of
from tests.support.web import page

SITE, SIZE, TRAP_PAGES, REFUND = "http://example.org", 600, 100, 10
FIRST = datetime.date(2020, 1, 1)


def crawl(start, serve):
    """The number of pages fetched, with the frontier's rule for closing a family."""
    traps, barren, queue, seen, count = TrapDetector(), Counter(), deque([(start, 0)]), set(), 0
    while queue and count < 2 * SIZE:
        url, family = queue.popleft()
        if barren[family] >= TRAP_PAGES:
            continue
        count += 1
        read = Page(url, serve(url))
        seen.add(fingerprint(url))
        links = [link for link in read.links if site_of(link) == site_of(url)]
        links = [link for link in links if fingerprint(link) not in seen]
        seen.update(map(fingerprint, links))
        media = shown_media(read)
        content = " ".join([read.text, *media])
        found = list(zip(links, traps.families(url, family, links, "", content.strip), strict=True))
        queue += found
        if family:
            ordinary = [link for link, its_family in found if not its_family]
            is_unproductive = traps.is_unproductive(url, family, read.text, media, ordinary)
            barren[family] = max(0, barren[family] + (1 if is_unproductive else -REFUND))
    return count


def dated(n):
    return f"/archive/{FIRST + datetime.timedelta(n)}"


def prose(consonants, signs, space=" "):
    def write(n, rng):
        syllables = [consonant + sign for consonant in consonants for sign in signs]
        return space.join("".join(rng.choices(syllables, k=3)) for _ in range(6))

    return write


HONEST = {
    "rates": (dated, lambda n, rng: f"1 EUR = {1.1 + rng.random() / 10:.4f} USD"),
    "rates with commas": (dated, lambda n, rng: f"Kurs {rng.randint(1, 9)},{rng.randint(10, 99)}"),
    "gold": (dated, lambda n, rng: f"A price of {2000 + rng.random() * 99:.2f}"),
    "weather": (dated, lambda n, rng: f"High {rng.randint(0, 35)}°C, low {rng.randint(0, 20)}°C"),
    "lottery": (dated, lambda n, rng: " ".join(map(str, rng.sample(range(1, 50), 6)))),
    "passengers": (dated, lambda n, rng: f"Passengers: {rng.randint(1000, 9000)}"),
    "comic": (dated, lambda n, rng: f'<img src="/strips{dated(n)}.png">'),
    "scripted image": (dated, lambda n, rng: f'<img data-src="/image.php?id={n}">'),
    "video": (dated, lambda n, rng: f'<video><source src="/v/{n}.mp4"></video>'),
    "bulletin": (dated, lambda n, rng: f'<a href="http://files.org/{n}.pdf"></a>'),
    "player": ("/v/{}".format, lambda n, rng: f'<iframe src="//tube.org/e/{n}"></iframe>'),
    "calendars": ("/calendars/item-{}".format, lambda n, rng: f"Item {n}"),
    "parts": ("/shop?cat=5&part={}".format, lambda n, rng: f"Part {n}"),
    "hindi": (dated, prose("कखगचजतदनपबमरलस", "ािीुेो")),
    "tamil": (dated, prose("கசடதபமயரலவ", "ாிீுெ")),
    "thai": (dated, prose("กขคงจดตนบมรลส", "ิีุู", "")),
    "chinese": (dated, prose("山水火木金土天人", "大小中上下", "")),
    "few words": (dated, prose("bd", "aei")),
}


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_site_is_crawled_whole(name):
    path_of, write = HONEST[name]
    numbers = {SITE + path_of(n): n for n in range(SIZE)}

    def serve(url):
        n = numbers[url]
        onward = f'<a href="{path_of(min(n + 1, SIZE - 1))}">Next</a>'
        welcome = "<p>Welcome to a site that has much the same to say each time.</p>"
        return f"{welcome}{write(n, random.Random(n))} {onward}"

    assert crawl(SITE + path_of(0), serve) == SIZE


@pytest.mark.parametrize("listing", ["/shop/en/catalog/tools/screws/", "/shop/en/a/b/screws/all"])
def test_products_deep_in_a_catalogue_are_crawled_whole(listing):
    def serve(url):
        if url.endswith(listing):
            return page(*(f"{listing.rstrip('/')}/{n}" for n in range(SIZE)))
        return page(text=f"Screw {url.rpartition('/')[2]}")

    assert crawl(SITE + listing, serve) == SIZE + 1


_visits = itertools.count(5000)
NOISE = {
    "plain": lambda day, rng: f"{day:%A %d %B %Y}",
    "numeric dates": lambda day, rng: f"{day:%d.%m.%Y %m/%d/%y %Y年%m月%d日 %Y%m%d}",
    "grid": lambda day, rng: f"{day:%B %Y, week %W, day %j} " + " ".join(map(str, range(1, 32))),
    "day numbers": lambda day, rng: f"Julian {day.toordinal()}, in {(day - FIRST).days} days",
    "footer": lambda day, rng: (
        f"Generated in {rng.random():.4f} s at 12:{rng.randint(10, 59)}:{rng.randint(10, 59)}. "
        f"Visitor {next(_visits)}. Request {rng.getrandbits(64):x}"
    ),
    "pixels": lambda day, rng: (
        f'<img src="/logo.png?t={rng.random()}"><img width=1 src="/count/{day}.gif">'
        f'<iframe src="//ads.org/?ref={day}&r={rng.random()}"></iframe>'
    ),
}


@pytest.mark.parametrize("name", NOISE)
def test_an_endless_calendar_closes(name):
    def serve(url):
        day = datetime.date.fromisoformat(url[-10:])
        near = (f"/events/{day + datetime.timedelta(days)}" for days in (-1, 1, 31))
        return page(*near, text=f"No events. {NOISE[name](day, random.Random(url))}")

    assert crawl(f"{SITE}/events/{FIRST}", serve) < 2 * TRAP_PAGES


@pytest.mark.parametrize("path", ["/calendar?offset={}", "/calendar/{}", "/calendar/week-{}"])
def test_a_calendar_that_counts_closes(path):
    numbers = {SITE + path.format(n): n for n in range(3 * SIZE)}

    def serve(url):
        n = numbers[url]
        return page(path.format(n + 1), text=f"{FIRST + datetime.timedelta(7 * n):%d %B %Y}")

    assert crawl(SITE + path.format(0), serve) < 2 * TRAP_PAGES


def test_facets_with_counts_prices_and_pictures_close():
    def serve(url):
        chosen, rng = dict(parse_qsl(urlsplit(url).query)), random.Random(url)
        options = itertools.product(("colour", "brand", "fit", "size"), range(101, 108))
        links = [f"/search?{urlencode(chosen | {name: value})}" for name, value in options]
        if chosen:
            links.append(f"/search?{urlencode(chosen | {'min_price': rng.randint(1, 9999)})}")
        shown = (f'<img src="/{n}.jpg"> ${n}.99' for n in rng.sample(range(40), 8))
        text = f"{rng.randint(0, 9999)} results. Red ({rng.randint(0, 999)}) {' '.join(shown)}"
        return "".join(f'<a href="{link}">Filter</a> ' for link in links) + f"{chosen} {text}"

    assert crawl(f"{SITE}/search", serve) < 3 * TRAP_PAGES


def test_a_flood_of_numbered_hosts_closes():
    def serve(url):
        host = urlsplit(url).hostname
        n = int(host[1:].partition(".")[0])
        others = (f'<a href="http://h{n * 3 + k}.example.org/">More</a>' for k in (1, 2, 3))
        return f'Shop {n} at {host} <img src="http://{host}/logo.png"> {" ".join(others)}'

    assert crawl("http://h0.example.org/", serve) < 2 * TRAP_PAGES
