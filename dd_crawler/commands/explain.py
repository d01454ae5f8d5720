import argparse

from scrapy.commands import ScrapyCommand

from dd_crawler.commands.base import CommandMixin
from dd_crawler.commands.model_arguments import add_model_options, model_arguments, page_fetcher
from dd_crawler.errors import UserError
from dd_crawler.options.redis import RedisOptions


class Command(CommandMixin, ScrapyCommand):
    """Show a page's score and its best and worst links, with the reasons.

    Give the topic as for the deepdeep spider, or take a crawl's model with --crawl.
    """

    usage = "<url> [options]"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add_model_options(parser)
        parser.add_argument(
            "--top", type=int, default=5, metavar="N", help="links of each kind (5)"
        )

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        import uvloop
        from scrapy.utils.log import configure_logging

        from dd_crawler.scope.seeds import seed_url

        if len(args) != 1 or not (opts.model or opts.crawl):
            raise UserError(
                'Give a URL and a topic, as in: dd-crawler explain example.org --topic "birds and '
                "their nests\"; or use a crawl's model with --crawl deepdeep"
            )
        try:
            url = seed_url(args[0])
        except ValueError as problem:
            raise UserError(f"Cannot explain that URL: {problem}") from None
        configure_logging(self.settings)
        print(*uvloop.run(self._explain(url, opts)), sep="\n")

    async def _explain(self, url: str, opts: argparse.Namespace) -> list[str]:
        from dd_crawler.control.reviewing import model_of_crawl
        from dd_crawler.focus.config import read_config
        from dd_crawler.focus.explain import explain
        from dd_crawler.focus.options import FocusOptions

        assert self.settings
        config = read_config(
            model_arguments(opts), name := self.options(FocusOptions).embedding_model
        )
        if opts.crawl:
            config.model = await model_of_crawl(opts.crawl, self.options(RedisOptions))
            config.load_embedder(config.model.spec, name)
        async with page_fetcher(self.settings) as fetch:
            return await explain(url, config, self.settings, max(1, opts.top), fetch)
