"""Fetching stored pages again: a page gets a new item only if its main content has changed."""
