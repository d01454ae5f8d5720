"""Offers the URLs in sitemaps and feeds as links of a page."""

from dd_crawler.sitemaps.reader import ListedLinks as SitemapLinks

__all__ = ["SitemapLinks"]
