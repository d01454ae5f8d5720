from dataclasses import dataclass

from dd_crawler.options.declare import Options, option


@dataclass(frozen=True)
class OutputOptions(Options):
    """Items and logs"""

    order = 60

    cdr_crawler: str = option("dd-crawler", "The `crawler` field of each item.")
    cdr_team: str = option("", "The `team` field of each item.")
    item_text: bool = option(False, "Add the page's `title` and `text` to each item.")
    response_log_file: str = option("", "A JSON lines file with a line for each URL taken.")
    queue_scores_log: str = option("", "A gzipped JSON lines file with a line for each claim.")
    warc_file: str = option(
        "", "A WARC file that gets the page of each item. It is gzipped if its name ends in `.gz`."
    )
    progress_interval: float = option(10, "Seconds between progress lines. 0 means none.")
