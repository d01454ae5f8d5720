"""Fetching less junk: copies, noindex pages and soft 404s, and the URLs that only lead to them."""
