import argparse
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from scrapy.commands import ScrapyCommand

from dd_crawler.commands.base import Steering
from dd_crawler.errors import UserError

if TYPE_CHECKING:
    from dd_crawler.frontier.crawl import Crawl

_LABELS = {"wanted": "wanted", "unwanted": "unwanted", "undo": "none"}
_TOPIC = {
    "topic": "a new topic, in plain words",
    "not_topic": "what is not wanted, in plain words",
    "keywords": "new keywords, or a file of them",
}


class Command(Steering, ScrapyCommand):
    """Correct a focused crawl: label pages or sites, change its topic, or widen it.

    With no correction, it lists the pages that the model is least sure of. The crawl may be running
    or stopped, and nothing is fetched again. An empty --topic or --keywords removes that part.
    """

    usage = "[crawl] [wanted|unwanted|undo URL...] [options]"
    takes_arguments = True

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add("--site", action="append", default=[], help="label this whole site, or list only it")
        for name, meaning in _TOPIC.items():
            add(f"--{name.replace('_', '-')}", metavar="TEXT", help=meaning)
        add("--widen", action="store_true", help="undo domain discovery's narrowing")
        add("--show", choices=("unsure", "best", "latest", "labelled"), help="the pages to list")
        add("--top", type=int, default=10, metavar="N", help="how many to list (10)")

    async def steer(self, crawl: "Crawl", args: list[str], opts: argparse.Namespace) -> None:
        from dd_crawler.control.reviewing import Reviews
        from dd_crawler.focus.discovery import widen
        from dd_crawler.focus.options import FocusOptions
        from dd_crawler.focus.review.topic import topic_in_words, with_keyword_file

        if args and args[0] not in _LABELS:
            raise UserError(
                f"{args[0][:80]!r} is no crawl and no label: give wanted, unwanted or undo, and "
                "then the URLs"
            )
        if len(args) == 1 and not opts.site:
            raise UserError(f"There is nothing to label: give {args[0]} URL, or --site SITE")
        if not args and len(opts.site) > 1:
            raise UserError("A list is of one site: give --site once")
        topic = with_keyword_file({n: vars(opts)[n] for n in _TOPIC if vars(opts)[n] is not None})
        reviews = Reviews(self.options(FocusOptions).embedding_model)
        try:
            if topic:
                print(f"The topic is now {topic_in_words(await reviews.set_topic(crawl, topic))}")
            for targets, is_site in ((args[1:], False), (opts.site, True)) if args else ():
                for target in targets:
                    print(_told(await reviews.label(crawl, target, _LABELS[args[0]], is_site)))
        finally:
            await reviews.finish()
        if opts.widen:
            print(f"Widened crawl {crawl.name!r}; URLs queued again: {await widen(crawl):,}")
        if opts.show or not (args or topic or opts.widen):
            view, site = opts.show or "unsure", "" if args else "".join(opts.site)
            found = await reviews.pages(crawl, view, site, max(1, opts.top))
            print(f"The topic is {topic_in_words(found)}", *_listing(found, view), sep="\n")


def _told(answer: dict[str, Any]) -> str:
    target = answer["target"] if "has_text" in answer else f"the site {answer['target']}"
    if not answer["label"]:
        return f"Took the label off {target}" if answer["before"] else f"No label is on {target}"
    told = f"Marked {target} {answer['label']}"
    if not answer.get("has_text", True):
        told += ", but its text is not in the sample or the folder, so it teaches no words"
    return told


def _listing(found: dict[str, Any], view: str) -> Iterator[str]:
    for side in ("for", "against"):
        if words := found[f"words_{side}"]:
            yield f"Learnt words {side}: {', '.join(words)}"
    for site in found["sites"]:
        if site["label"]:
            yield f"The site {site['site']} is marked {site['label']}"
    for page in found["pages"]:
        score = "   ?" if page["score"] is None else f"{page['score']:.2f}"
        yield f"\n{score}  {page['url']}"
        lines = page["title"], page["excerpt"][:160], "; ".join(page["reasons"])
        yield from (f"      {line}" for line in lines if line)
    yield f"\n{len(found['pages'])} of {found['total']} pages ({view})"
