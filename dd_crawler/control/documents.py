"""A folder's pages as Markdown, a few at a time, for the HTTP API and MCP."""

from pathlib import Path
from typing import Any

from dd_crawler.library.stored import each_page_after

_FIELDS = ("url", "title", "score", "language", "published", "fetched_at")


def documents_after(
    folder: Path, cursor: str, limit: int, min_score: float, part: slice
) -> tuple[list[dict[str, Any]], str, bool]:
    """The documents, each with that `part` of its Markdown; the next cursor; and whether more are
    stored already. It blocks."""
    documents: list[dict[str, Any]] = []
    for page, after in each_page_after(folder, cursor, limit + 1):
        if page.score is None or page.score >= min_score:
            if len(documents) == limit:
                return documents, cursor, True
            document = {name: getattr(page, name) for name in _FIELDS}
            document |= {"markdown": page.markdown[part], "length": len(page.markdown)}
            documents.append(document | {"cursor": cursor})
        cursor = after
    return documents, cursor, False
