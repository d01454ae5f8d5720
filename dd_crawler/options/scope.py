from dataclasses import dataclass

from dd_crawler.options.declare import OptionGroup, Patterns, option

_MEDIA = """
    7z aac apk avi avif bin bmp bz2 css deb dmg doc docx eot epub exe flac flv gif gz ico iso jar
    jpeg jpg m4a m4v mkv mov mp3 mp4 mpeg mpg msi odp ods odt ogg otf png ppt pptx ps psd rar
    rpm svg swf tar tgz tif tiff ttf wav webm webp wma wmv woff woff2 xls xlsx xz zip zst
"""


@dataclass(frozen=True)
class ScopeOptions(OptionGroup):
    """Scope and traps"""

    order = 40

    domain_limit: bool = option(False, "Stay on the seeds' sites.", shared=True)
    domain_limit_subdomains: bool = option(
        True,
        "Under `DOMAIN_LIMIT`, other hosts of a seed's site count. With 0, only the seed's host "
        "does, with or without `www.`.",
        shared=True,
    )
    allow_urls: Patterns = option(
        (), "Follow only links that match: a regular expression, or a JSON list.", shared=True
    )
    deny_urls: Patterns = option((), "Follow no link that matches.", shared=True)
    allow_actions: Patterns = option(
        (),
        "Follow the links that match even if they seem to act, as those that edit, delete or vote "
        "do.",
        shared=True,
    )
    omit_endings: tuple[str, ...] = option(
        tuple(f".{ending}" for ending in _MEDIA.split()),
        "Follow no link whose path has one of these endings. Setting it replaces the list.",
        shared=True,
    )
    omit_endings_extra: tuple[str, ...] = option(
        (), "More endings, such as `.php` or `index.html`.", shared=True
    )
    redirect_enabled: bool = option(
        True, "Follow redirects, also by refresh or script.", shared=True
    )
    redirect_max_times: int = option(20, "The longest chain of redirects.", shared=True)
    urllength_limit: int = option(2083, "The longest URL, in characters.", least=1, shared=True)
    max_duplicate_path_segments: int = option(
        5, "The most repeats among a path's segments. 0 is no limit.", shared=True
    )
    max_duplicate_query_segments: int = option(
        3, "The most repeats among a query's parameters. 0 is no limit.", shared=True
    )
    trap_pages: int = option(
        100,
        "Stop following a calendar, a listing's filters, a site's many subdomains or copies of one "
        "text after this many pages with nothing new. 0 turns that off.",
        shared=True,
    )
    autopager: bool = option(
        False,
        "Pagination links go first and add no depth. Needs the `autopager` extra.",
        shared=True,
    )

    def __post_init__(self) -> None:
        if self.autopager:
            from dd_crawler import extras

            extras.require("autopager")
