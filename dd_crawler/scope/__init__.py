"""Which URLs belong to a crawl: seeds, filters and traps."""
