"""Drops thin pages, and hides the e-mail addresses in the others.

dd-crawler crawl dd_crawler -a seeds=seeds.txt -o out/items.jl \\
    -s ITEM_TEXT=1 -s PIPELINE_FILE=examples/pipeline.py
"""

import re

EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+")
LEAST_WORDS = 20


def process_item(item):
    """Return the item to store it, or None to drop it."""
    words = len(item["text"].split())
    if words < LEAST_WORDS:
        return None
    item["metadata"]["words"] = words
    for field in ("raw_content", "title", "text"):
        if "@" in item[field]:  # far quicker than the search
            item[field] = EMAIL.sub("[hidden]", item[field])
    return item
