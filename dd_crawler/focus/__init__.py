"""Focused crawling: scoring pages and links, and sharing the model between workers."""
