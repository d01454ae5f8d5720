"""Rendering pages that need a browser, and getting past a site's bot checks."""
