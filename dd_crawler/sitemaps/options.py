from dataclasses import dataclass

from dd_crawler.options.declare import Components, OptionGroup, option


@dataclass(frozen=True)
class SitemapOptions(OptionGroup):
    """Sitemaps and feeds"""

    order = 53

    sitemaps_enabled: bool = option(False, "Queue the URLs in each site's sitemaps.", shared=True)
    rss_enabled: bool = option(
        False, "Queue the URLs in the RSS, Atom and JSON feeds that pages name.", shared=True
    )
    sitemap_fallback: bool = option(
        True, "Read the sitemaps and feeds of a site that blocks its pages.", shared=True
    )
    sitemap_max_urls: int = option(
        50_000,
        "The most URLs taken from one host's sitemaps, or from one given as a seed.",
        least=1,
        shared=True,
    )
    sitemap_max_files: int = option(
        50, "The most sitemaps and feeds read from one host.", least=1, shared=True
    )

    def components(self) -> Components:
        middlewares = {
            # It sees a page once that is rendered, and a request before a browser can take it.
            "dd_crawler.sitemaps.middleware.SitemapMiddleware": 596,
            # It sees a reply first, before plain text can be taken for a document.
            "dd_crawler.sitemaps.middleware.SitemapSeedMiddleware": 670,
        }
        return {"DOWNLOADER_MIDDLEWARES": middlewares}
