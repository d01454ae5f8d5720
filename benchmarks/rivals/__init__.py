"""Other crawlers, each written as its own documentation shows."""
