"""The pages that benchmarks serve."""

import json
import lzma
import posixpath
import random
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

_MANUALS = {
    "postgresql": ("postgresql-doc-15", "/usr/share/doc/postgresql-doc-15/html"),
    "python": ("python3.11-doc", "/usr/share/doc/python3.11/html"),
    "django": ("python-django-doc", "/usr/share/doc/python-django-doc/html"),
    "java": ("openjdk-17-doc", "/usr/share/doc/openjdk-17-jre-headless/api"),
    "sqlite": ("sqlite3-doc", "/usr/share/doc/sqlite3"),
    "apache": ("apache2-doc", "/usr/share/doc/apache2-doc/manual"),
    "git": ("git-doc", "/usr/share/doc/git-doc"),
    "libstdc++": ("libstdc++-12-doc", "/usr/share/doc/gcc-12-base/libstdc++"),
    "kernel": ("linux-doc-6.1", "/usr/share/doc/linux-doc-6.1/html"),
}
_LOCAL_LINK = re.compile(r'(?<=href=")[^":#?]+(?=["#])')


@dataclass(frozen=True)
class Article:
    path: str  # escaped, as links spell it
    topics: list[str]
    html: str


def manual(name: str) -> Path:
    """The folder of one of Debian's manuals. They link outward: keep crawls on their sites."""
    package, folder = _MANUALS[name]
    if not Path(folder, "index.html").exists():
        raise SystemExit(f"{folder} is missing: install Debian's {package}.")
    return Path(folder)


def read_corpus(path: Path) -> list[Article]:
    """The encyclopedia: xz-compressed JSON lines with `path`, `topics` and `html`."""
    try:
        with lzma.open(path) as lines:
            return [Article(**json.loads(line)) for line in lines]
    except (OSError, EOFError, lzma.LZMAError, ValueError, TypeError) as error:
        raise SystemExit(f"Cannot read the corpus {path}: {error}") from None


def write_articles(articles: Iterable[Article], root: Path) -> Path:
    """Lays the articles out so that nginx.serve answers each at its `path`."""
    for article in articles:
        _write(root / f"{unquote(article.path)[1:]}.html", article.html)
    return root


def write_sample(source: Path, start: str, size: int, root: Path) -> Path:
    """A smaller site: the page at `start`, and others drawn at random, `size` in all.

    A link to a page that was left out now leads to one that was kept. So pages keep their size and
    their links, and every crawler can reach the end and get the same pages, as a cap would not.
    """
    # Pages go by their path without ".html", which the encyclopedia's links leave out.
    pages = sorted(f"/{file.relative_to(source)}"[:-5] for file in source.rglob("*.html"))
    first = unquote(start).removesuffix(".html")
    others = [page for page in pages if page != first]
    random.Random(0).shuffle(others)
    kept = [first, *others[: size - 1]]
    stand_ins = {page: kept[n % len(kept)] for n, page in enumerate(others[size - 1 :])}

    def redirect(href: str, page: str) -> str:
        target = posixpath.normpath(posixpath.join(posixpath.dirname(page), unquote(href)))
        stand_in = stand_ins.get(target.removesuffix(".html"))
        return quote(stand_in) + ".html" * href.endswith(".html") if stand_in else href

    for page in kept:
        html = (source / f"{page[1:]}.html").read_text(encoding="utf-8")
        html = _LOCAL_LINK.sub(lambda link, page=page: redirect(link[0], page), html)
        _write(root / f"{page[1:]}.html", html)
    return root


def _write(file: Path, html: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(html, encoding="utf-8")
