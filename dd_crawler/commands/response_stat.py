import argparse
import sys
from pathlib import Path

from scrapy.commands import ScrapyCommand
from scrapy.settings import SETTINGS_PRIORITIES

from dd_crawler.commands.base import CommandMixin
from dd_crawler.errors import UserError
from dd_crawler.options.crawl import CrawlOptions

_COMMAND_LINE = SETTINGS_PRIORITIES["cmdline"]


class Command(CommandMixin, ScrapyCommand):
    """Show speed, relevance and a table by site, from response logs.

    A folder stands for its *.log.jl and *.log.jl.gz files.
    """

    usage = "<log or folder>... [options]"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument(
            "-o",
            "--output",
            metavar="BASE",
            type=Path,
            help="save the charts as BASE.html, and the table of all sites as BASE.csv",
        )
        parser.add_argument("--top", type=int, default=30, metavar="N", help="sites to show (30)")

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        from rich.console import Console

        from dd_crawler.reports.files import write_charts
        from dd_crawler.reports.logs import find_logs
        from dd_crawler.reports.report import report_on
        from dd_crawler.reports.terminal import print_report
        from dd_crawler.reports.wording import counted

        if not args:
            raise UserError("Name the response logs, such as out/*.log.jl")
        if opts.top < 1:
            raise UserError(f"--top cannot be {opts.top}: give 1 or more")
        logs = [log for a in map(Path, args) for log in (find_logs(a) if a.is_dir() else [a])]
        assert self.settings
        threshold = None
        if (self.settings.getpriority("PAGE_RELEVANCY_THRESHOLD") or 0) >= _COMMAND_LINE:
            threshold = self.options(CrawlOptions).page_relevancy_threshold
        report = report_on(logs, logs[0].parent, threshold) if logs else None
        if not (report and report.summary.urls):
            raise UserError(
                f"Found no line of a response log in {', '.join(args[:3])}: "
                "give a file that a worker wrote as its RESPONSE_LOG_FILE"
            )
        # Saved first, so that a reader who closes the pipe early still gets the files.
        saved = opts.output and write_charts(report, opts.output, opts.top)
        print_report(report, Console(), opts.top, charts=not saved)
        for path, lines in report.summary.unreadable_by_log.items():
            print(f"Left out {counted(lines, 'unreadable line')} of {path}", file=sys.stderr)
        if saved:
            print(f"\nSaved {saved[0]} and {saved[1]}")
