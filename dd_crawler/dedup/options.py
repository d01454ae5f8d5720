from dataclasses import dataclass

from dd_crawler.options.declare import Components, OptionGroup, option


@dataclass(frozen=True)
class DedupOptions(OptionGroup):
    """Copies and junk"""

    order = 25

    skip_junk: bool = option(
        True,
        "Mark copies, `noindex` pages and soft 404s in their items, and stop fetching the kinds "
        "of URL that give nothing else.",
        shared=True,
    )

    def components(self) -> Components:
        if not self.skip_junk:
            return {}
        return {"EXTENSIONS": {"dd_crawler.dedup.extension.DedupExtension": 0}}
