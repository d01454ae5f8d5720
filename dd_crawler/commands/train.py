import argparse
from pathlib import Path

from scrapy.commands import ScrapyCommand

from dd_crawler.commands.base import CommandMixin
from dd_crawler.commands.model_arguments import add_model_options, model_arguments, page_fetcher
from dd_crawler.errors import UserError
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.options.redis import RedisOptions


class Command(CommandMixin, ScrapyCommand):
    """Make a page classifier from labelled pages, or a link model from a crawl.

    `train pages SOURCE...` reads folders named by their labels, or CSV or JSON lines with `label`
    and one of `url`, `text` and `html`. `train links ITEMS...` learns from a past crawl's items,
    and `train links --crawl NAME` saves the model of a crawl in Redis.
    """

    usage = "pages|links [file or folder]... [options]"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add("-o", "--output", metavar="FILE", help="page_clf.joblib for pages, Q.joblib for links")
        add(
            "--wanted",
            action="append",
            default=[],
            metavar="LABEL",
            help="a label of wanted pages, if not 1, yes, wanted or relevant; may be repeated",
        )
        add_model_options(parser)

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        import uvloop
        from scrapy.utils.log import configure_logging

        kind, sources = (args or [""])[0], [Path(name).expanduser() for name in args[1:]]
        output = Path(opts.output or ("page_clf.joblib" if kind == "pages" else "Q.joblib"))
        if not output.name or any(output.resolve() == source.resolve() for source in sources):
            raise UserError(f"Cannot save the model as {output}: give -o a file of its own")
        configure_logging(self.settings)
        if kind == "pages" and sources and not (opts.model or opts.crawl):
            wanted = {label.strip().lower() for label in opts.wanted}
            print(*uvloop.run(self._train_pages(sources, wanted, output)), sep="\n")
        elif kind == "links" and bool(sources) != bool(opts.crawl) and not opts.wanted:
            self._train_links(sources, output, opts)
        else:
            raise UserError(
                "Give `train pages FILE_OR_FOLDER...`, `train links ITEMS...` or "
                "`train links --crawl NAME`: see --help"
            )

    async def _train_pages(self, sources: list[Path], wanted: set[str], output: Path) -> list[str]:
        from dd_crawler.focus.training.pages import train_pages

        assert self.settings
        threshold = self.options(CrawlOptions).page_relevancy_threshold
        # Many of the URLs may be on one site, and each must wait for all that are ahead of it.
        async with page_fetcher(self.settings, longest_wait=600) as fetch:
            return await train_pages(sources, wanted, output, threshold, fetch)

    def _train_links(self, sources: list[Path], output: Path, opts: argparse.Namespace) -> None:
        import uvloop

        from dd_crawler.control.reviewing import model_of_crawl
        from dd_crawler.focus.config import read_config
        from dd_crawler.focus.model.storage import store
        from dd_crawler.focus.options import FocusOptions
        from dd_crawler.focus.training.links import learn_from_items

        given = model_arguments(opts)
        if opts.crawl:
            model = uvloop.run(model_of_crawl(opts.crawl, self.options(RedisOptions)))
            print(f"Crawl {opts.crawl} has learnt from {model.pages_learnt} pages")
        else:
            config = read_config(
                {**given, "learn": "1"}, self.options(FocusOptions).embedding_model
            )
            model, followed = learn_from_items(sources, config)
            print(f"Learnt from {model.pages_learnt} pages and {followed} links between them")
        store(model).save(output)
        print(f"Saved {output}: use it with -a clf={output}, and -a learn=1 to go on learning")
