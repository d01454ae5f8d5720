import argparse
from pathlib import Path

from scrapy.commands import ScrapyCommand

from dd_crawler.commands.base import CommandMixin
from dd_crawler.errors import UserError
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.options.declare import words


class Command(CommandMixin, ScrapyCommand):
    """Make a clean corpus of a crawl's items: a row for each document, with its main text.

    It leaves out copies, soft 404s, noindex pages and irrelevant ones, and needs no Redis.
    """

    usage = "[folder or file of items]... -o FILE [options]"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        formats = ".parquet, .jsonl, .jsonl.gz or .csv; a folder for Markdown; - for JSON lines"
        add("-o", "--output", metavar="FILE", help=formats)
        add("--all", action="store_true", help="keep every URL")
        add(
            "--changes",
            action="store_true",
            help="only what is new, changed or gone",
        )
        add("--min-score", type=float, metavar="N", help="the least score (the crawl's threshold)")
        add("--language", action="append", default=[], metavar="CODE", help="only these, as en,de")
        add("--site", action="append", default=[], metavar="HOST", help="only these sites or hosts")

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        from dd_crawler.corpus.command import export, language_named, site_named
        from dd_crawler.corpus.export import Selection
        from dd_crawler.corpus.folders import relevance_threshold

        if not opts.output:
            raise UserError("Name the result, as in: dd-crawler export out -o corpus.parquet")
        sources = [Path(name).expanduser() for name in args or ["out"]]
        least = opts.min_score
        if least is None and not opts.all:
            least = relevance_threshold(sources[0])
            least = self.options(CrawlOptions).page_relevancy_threshold if least is None else least
        selection = Selection(
            keeps_all=opts.all,
            min_score=least,
            languages=tuple(map(language_named, words(",".join(opts.language)))),
            sites=tuple(map(site_named, words(",".join(opts.site)))),
            changes_only=opts.changes,
        )
        export(sources, Path(opts.output).expanduser(), selection)
