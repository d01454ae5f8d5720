"""The pages, scripts and styles in assets/. They tell nothing of any crawl."""

from importlib.resources import files

from dd_crawler.reports.html import stylesheet

_CONTENT_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css"}


def static_files() -> dict[str, tuple[str, str]]:
    """By path, each one's content type and text. A page's path has no ending."""
    found = {}
    for file in (files(__package__) / "assets").iterdir():
        if content_type := _CONTENT_TYPES.get(file.name.rpartition(".")[2]):
            path = "/" if file.name == "dashboard.html" else f"/{file.name.removesuffix('.html')}"
            shared = stylesheet() if content_type == "text/css" else ""
            found[path] = content_type, shared + file.read_text(encoding="utf-8")
    return found
