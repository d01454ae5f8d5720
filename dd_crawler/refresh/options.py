from dataclasses import dataclass

from dd_crawler.options.declare import Components, OptionGroup, option


@dataclass(frozen=True)
class RefreshOptions(OptionGroup):
    """Refreshing"""

    order = 16

    stored_pages_file: str = option(
        "", "The stored pages with which a refresh compares. `run` makes the file and sets this."
    )

    def components(self) -> Components:
        # Always on: another process may queue a refresh, or set RECRAWL_AFTER, at any time.
        return {"EXTENSIONS": {"dd_crawler.refresh.detector.ChangeDetector": 0}}
