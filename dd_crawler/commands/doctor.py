import argparse
import asyncio
import json
from dataclasses import asdict
from typing import TYPE_CHECKING

from scrapy.commands import ScrapyCommand

from dd_crawler.commands.base import CommandMixin
from dd_crawler.errors import UserError

if TYPE_CHECKING:
    from dd_crawler.doctor.checks import Finding


class Command(CommandMixin, ScrapyCommand):
    """Say what works on this machine, and how to enable what does not.

    The exit status is 0 if a plain crawl can run. It connects only to servers that -s names.
    """

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--json", action="store_true", help="print the findings as JSON")

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        from dd_crawler.doctor.checks import examine

        assert self.settings
        if args:
            raise UserError("doctor takes no arguments: give settings with -s NAME=VALUE")
        self.check_settings()
        findings = asyncio.run(examine(self.settings))
        can_crawl = findings[0].works
        if opts.json:
            print(json.dumps({"can_crawl": can_crawl, "findings": list(map(asdict, findings))}))
        else:
            _print(findings)
            print("A plain crawl can run." if can_crawl else "No crawl can run until Redis works.")
        self.exitcode = int(not can_crawl)


def _print(findings: "list[Finding]") -> None:
    width = max(len(finding.name) for finding in findings)
    for group in dict.fromkeys(finding.group for finding in findings):
        print(group)
        for found in (finding for finding in findings if finding.group == group):
            print(f"  {'ok' if found.works else 'no'}  {found.name:{width}}  {found.detail}")
            if found.fix:
                print(f"      {'':{width}}  to enable: {found.fix}")
        print()
