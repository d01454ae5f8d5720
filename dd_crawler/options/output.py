from dataclasses import dataclass

from dd_crawler.options.declare import Components, OptionGroup, option


@dataclass(frozen=True)
class OutputOptions(OptionGroup):
    """Items and logs"""

    order = 60

    cdr_crawler: str = option("dd-crawler", "The `crawler` field of each item.")
    cdr_team: str = option("", "The `team` field of each item.")
    item_text: bool = option(
        False, "Add the page's `title`, and its main content as `text`, to each item."
    )
    response_log_file: str = option("", "A JSON lines file with a line for each URL taken.")
    queue_scores_log: str = option("", "A gzipped JSON lines file with a line for each claim.")
    warc_file: str = option(
        "", "A WARC file that gets the page of each item. It is gzipped, and named so with `.gz`."
    )
    pipeline_file: str = option(
        "", "A Python file whose `process_item(item)` changes or drops each item."
    )
    progress_interval: float = option(10, "Seconds between progress lines. 0 means none.")

    def components(self) -> Components:
        components: Components = {}
        if self.warc_file:
            components["EXTENSIONS"] = {"dd_crawler.extensions.warc.WarcExtension": 0}
        if self.pipeline_file:
            components["ITEM_PIPELINES"] = {"dd_crawler.extensions.pipeline.FilePipeline": 500}
        return components
