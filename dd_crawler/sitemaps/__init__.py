"""Sitemaps and feeds: the lists of its pages that a site gives out."""
