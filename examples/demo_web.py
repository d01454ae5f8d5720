"""A made-up web for the demo: 40 sites on eight subjects, all served from one loopback port.

Names under `.localhost` mean this machine. Each page is made from a generator seeded with its
address, so every run sees the same web. As on the real one, a link more often than not keeps to its
page's subject, its text does not always tell, and some lead nowhere.

Run by itself, it serves until Ctrl-C.
"""

import contextlib
import random
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SUBJECTS = {
    "solar": (
        "sunfarm rooftop-power helios-lab offgrid-cabin panel-review",
        "solar photovoltaic inverter panel rooftop sunlight silicon battery kilowatt tracker",
    ),
    "cooking": (
        "slow-kitchen daily-loaf spice-road pan-and-pot supper-club",
        "recipe sourdough roast garlic oven simmer pastry butter noodle pickle",
    ),
    "football": (
        "match-day offside terrace-talk five-a-side transfer-desk",
        "goal striker league keeper derby penalty midfield tactics stadium season",
    ),
    "travel": (
        "night-train far-places packlight coast-path city-breaks",
        "hostel ferry island passport itinerary luggage harbour trail visa museum",
    ),
    "gardens": (
        "allotment greenhouse seed-swap wild-border potting-shed",
        "compost seedling pruning tomato orchard mulch perennial hedge soil blossom",
    ),
    "music": (
        "b-sides open-chord liner-notes small-venues synth-corner",
        "album guitar chorus vinyl drummer concert melody rehearsal piano ballad",
    ),
    "money": (
        "thrift-notes ledger rainy-day tax-corner first-home",
        "savings mortgage pension budget interest dividend invoice credit rent insurance",
    ),
    "news": (
        "town-crier morning-post valley-herald the-bulletin weekly-digest",
        "council election weather traffic school mayor library festival bridge market",
    ),
}
SUBJECT_OF = {site: subject for subject, (sites, _) in SUBJECTS.items() for site in sites.split()}
SITES = list(SUBJECT_OF)
PAGES_A_SITE = 250
FILLER = """the a of and to in for with on how why new best first year people time good way home
local small work long every about after what we you our this that from more less than when"""
TITLES = ("{}-and-{}", "a-guide-to-{}-{}", "{}-{}-explained", "notes-on-{}-{}", "{}-or-{}")


def article(site, number):
    """Its subject and its path. Most keep to their site's subject; news sites cover anything."""
    draw = random.Random(f"{site}/{number}")
    strays = number and draw.random() < (0.6 if SUBJECT_OF[site] == "news" else 0.2)
    subject = draw.choice(list(SUBJECTS)) if strays else SUBJECT_OF[site]
    title = draw.choice(TITLES).format(*draw.sample(SUBJECTS[subject][1].split(), 2))
    if not number:
        return subject, "/"
    return subject, f"/{number}/{title}" if draw.random() < 0.6 else f"/{number}/post"


def link(draw, site, subject, port):
    if draw.random() < 0.35:
        site = draw.choice(SUBJECTS[subject][0].split() if draw.random() < 0.4 else SITES)
    _, path = article(site, draw.randrange(PAGES_A_SITE))
    text = path.rpartition("/")[2].replace("-", " ") or site
    if draw.random() < 0.03:
        path = f"/{draw.choice(('archive', 'members', 'drafts', 'moved'))}{path}"
    return f'<li><a href="http://{site}.localhost:{port}{path}">{text}</a></li>'


def page(site, number, port):
    draw = random.Random(f"{site}/{number}/page")
    subject, path = article(site, number)
    terms, filler, density = SUBJECTS[subject][1].split(), FILLER.split(), draw.uniform(0.04, 0.2)
    text = " ".join(draw.choice(terms if draw.random() < density else filler) for _ in range(250))
    links = "".join(link(draw, site, subject, port) for _ in range(12 if number else 30))
    title = f"{path.rpartition('/')[2].replace('-', ' ') or 'home'} | {site}"
    return f"<!doctype html><title>{title}</title><h1>{title}</h1><p>{text}</p><ul>{links}</ul>"


def answer(site, path, port):
    """The status, the body and any other headers."""
    first = path.split("/")[1]
    if site not in SUBJECT_OF:
        return 404, "No such site", {}
    if first == "robots.txt":
        return 200, "User-agent: *\nDisallow: /drafts/\n", {"Content-Type": "text/plain"}
    if first == "members":
        return 401, "Members only", {}
    if first == "moved":
        return 301, "", {"Location": path.removeprefix("/moved")}
    if first == "" or first.isdecimal():
        return 200, page(site, int(first or 0), port), {}
    return 404, "Not found", {}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        site = self.headers.get("Host", "").partition(".")[0]
        status, text, headers = answer(site, self.path, self.server.server_port)
        body = text.encode()
        self.send_response(status)
        usual = {"Content-Type": "text/html; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in (usual | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256


@contextlib.contextmanager
def demo_web():
    """Serves the web, and gives the news sites' front pages as seeds."""
    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            sites = SUBJECTS["news"][0].split()
            yield [f"http://{site}.localhost:{server.server_port}/" for site in sites]
        finally:
            server.shutdown()


if __name__ == "__main__":
    with demo_web() as seeds, contextlib.suppress(KeyboardInterrupt):
        print(*seeds, sep="\n", flush=True)
        threading.Event().wait()
