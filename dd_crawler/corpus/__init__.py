"""From a crawl's items to a clean corpus: main text, no copies, and what has changed."""
