"""`make demo`: a focused crawl, by two workers, of a small web that is served on loopback."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

from demo_web import PAGES_A_SITE, SITES, article, demo_web

from dd_crawler.errors import UserError
from dd_crawler.focus.model.embedder import fetch_model

COMMAND = [sys.executable, "-m", "dd_crawler"]
OUTPUT = Path("out/demo")
TOPIC = ["--topic", "solar power: photovoltaic panels and inverters"]
KEYWORDS = ["--keywords", "solar, photovoltaic, inverter"]
OPTIONS = [
    *("--workers", "2", "--max-pages", "600"),
    *("--delay", "0.03", "--name", "demo", "-o", str(OUTPUT)),
    # Loopback is off limits unless it is allowed, and a proxy could not reach it.
    *("-s", "ALLOWED_NETWORKS=127.0.0.1/32", "-s", "HTTPPROXY_ENABLED=0"),
]


def forget_last_demo():
    if Path(".dd-crawler").exists():
        subprocess.run([*COMMAND, "reset", "demo"], stdout=subprocess.DEVNULL, check=True)
    shutil.rmtree(OUTPUT, ignore_errors=True)


def topic_options():
    """A sentence needs the embedding model, which is downloaded the first time."""
    try:
        fetch_model("")
    except UserError:
        print("The embedding model could not be downloaded, so the topic is given as keywords.\n")
        return KEYWORDS
    return TOPIC


def crawl(seeds):
    arguments = ["run", *seeds, *topic_options(), *OPTIONS]
    print(f"$ dd-crawler {shlex.join(arguments)}\n", flush=True)
    with subprocess.Popen([*COMMAND, *arguments]) as run:
        try:
            return run.wait()
        except KeyboardInterrupt:  # the run has heard it too, and is stopping
            return run.wait()


def crawled_pages():
    for log in OUTPUT.glob("*.log.jl"):
        for line in map(json.loads, log.read_text().splitlines()):
            if line["outcome"] == "success":
                url = urlsplit(line["url"])
                yield url.hostname.partition(".")[0], int(url.path.split("/")[1] or 0)


def solar_share(pages):
    """By the subjects that the pages were made with, which the crawler never sees."""
    subjects = [article(site, number)[0] for site, number in pages]
    return subjects.count("solar") / len(subjects)


def main():
    everything = [(site, number) for site in SITES for number in range(PAGES_A_SITE)]
    print(
        f"Looking for solar power on a made-up web of {len(everything):,} pages and "
        f"{len(SITES)} sites, starting from its news sites.\n"
    )
    forget_last_demo()
    with demo_web() as seeds:
        if status := crawl(seeds):
            sys.exit(status)
    program = Path(sys.executable).with_name("dd-crawler")
    if program.is_relative_to(Path.cwd()):
        program = program.relative_to(Path.cwd())
    program = shlex.quote(str(program))
    print(
        f"\n{solar_share(everything):.0%} of that web is about solar power, and "
        f"{solar_share(crawled_pages()):.0%} of what was crawled.\n\n"
        f"See this crawl on the dashboard:\n\n    {program} serve\n\n"
        "Crawl your own URLs:\n\n"
        f'    {program} run https://example.org --topic "your topic" --max-pages 1000'
    )


if __name__ == "__main__":
    main()
