"""How relevant a page is, and how promising its links are."""
