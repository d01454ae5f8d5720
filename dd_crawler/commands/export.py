import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING

from scrapy.commands import ScrapyCommand

from dd_crawler.commands.base import CommandMixin
from dd_crawler.errors import UserError
from dd_crawler.export.runs import MODEL_FILE
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.options.declare import words

if TYPE_CHECKING:
    from dd_crawler.focus.review.final_model import FinalScorer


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
        add("--sites", action="store_true", help="a row for each site, the most relevant first")
        add("--model", metavar="FILE", help="score pages by this model (the folder's final one)")
        add("--crawl-scores", action="store_true", help="keep the scores that the items have")

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # there is a process for each core
        from dd_crawler.corpus.command import export, export_sites, language_named, site_named
        from dd_crawler.corpus.export import Selection
        from dd_crawler.corpus.folders import relevance_threshold

        if not opts.output:
            raise UserError("Name the result, as in: dd-crawler export out -o corpus.parquet")
        sources = [Path(name).expanduser() for name in args or ["out"]]
        if opts.sites and opts.changes:
            raise UserError("--sites ranks all of a crawl's sites: leave out --changes")
        if opts.model and opts.crawl_scores:
            raise UserError("--model scores the pages again: leave out it or --crawl-scores")
        least = opts.min_score
        if least is None and (opts.sites or not opts.all):
            least = relevance_threshold(sources[0])
            least = self.options(CrawlOptions).page_relevancy_threshold if least is None else least
        selection = Selection(
            keeps_all=opts.all,
            min_score=least,
            languages=tuple(map(language_named, words(",".join(opts.language)))),
            sites=tuple(map(site_named, words(",".join(opts.site)))),
            changes_only=opts.changes,
        )
        target = Path(opts.output).expanduser()
        scorers = {} if opts.crawl_scores else self._scorers(sources, opts.model)
        if opts.sites:
            labels = {s: v for scorer in scorers.values() for s, v in scorer.site_labels().items()}
            export_sites(sources, target, selection, scorers, labels)
        else:
            export(sources, target, selection, scorers)

    def _scorers(self, sources: list[Path], given: str | None) -> "dict[Path, FinalScorer]":
        models = {source: Path(given) if given else source / MODEL_FILE for source in sources}
        models = {source: path for source, path in models.items() if given or path.is_file()}
        if not models:
            return {}
        from dd_crawler.focus.options import FocusOptions
        from dd_crawler.focus.review.final_model import final_scorer

        embedding_model = self.options(FocusOptions).embedding_model
        return {source: final_scorer(path, embedding_model) for source, path in models.items()}
