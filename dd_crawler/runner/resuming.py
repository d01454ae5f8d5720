"""The settings that a run inherits from the runs before it.

Shared settings come from Redis, where any machine may have changed them. All
others come from the folder, so that access to Redis cannot choose a worker's code or files.
"""

import time
from dataclasses import dataclass, replace
from pathlib import Path

from dd_crawler.errors import UserError
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.overview import overview_of
from dd_crawler.frontier.stored_settings import NEEDS, change_settings, followed_in, needs_in
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.options.persistence import as_text, differences, is_followed, is_per_command
from dd_crawler.refresh.queueing import unfinished_since
from dd_crawler.runner.history import HIDDEN, Run, without_secrets
from dd_crawler.runner.plan import INPUT_FILES, Plan, closest_setting


@dataclass(frozen=True)
class ResumedRun:
    plan: Plan  # with what its workers cannot get from Redis
    settings: dict[str, str]  # all that are in force
    notices: list[str]  # what has changed, and what is kept
    changes_since: float  # now, or when the refresh began that this run resumes
    starts_refresh: bool
    resumes_refresh: bool


async def resume(plan: Plan, crawl: Crawl, parent: Run | None) -> ResumedRun:
    if parent and not parent.shared_all:
        await _share_old_settings(crawl, parent)
    stored = await crawl.shared_settings()
    followed = {name: as_text(value) for name, value in followed_in(stored).items()}
    own = {
        name: value
        for name, value in (parent.settings if parent else {}).items()
        if _is_kept(name) and not (is_followed(name) and (value != HIDDEN or name in followed))
    }
    _check_unset(plan, {*own, *needs_in(stored)})
    kept = {name: own[name] for name in own.keys() - {*plan.unset, *plan.settings}}
    _ask_for_missing(plan, kept)

    now = await overview_of(crawl)
    is_new = not (now.done or now.queued or now.leased)
    given = plan.settings
    if (
        is_new
        and plan.seeds
        and not plan.refreshes
        and not plan.topic
        and "DOMAIN_LIMIT" not in followed
    ):
        given = {"DOMAIN_LIMIT": "1"} | given
    # A run that joins from another machine writes its WARC files into its own folder.
    needs_warc = "WARC_FILE" in needs_in(stored) and "WARC_FILE" not in own
    wrote_warc = needs_warc or bool(parent and parent.writes_warc)
    writes_warc = wrote_warc if plan.writes_warc is None else plan.writes_warc
    writes_warc = writes_warc and "WARC_FILE" not in plan.unset
    plan = replace(plan, settings=kept | given, writes_warc=writes_warc)

    settings = {name: followed[name] for name in followed.keys() - plan.unset} | plan.settings
    before = _described(own | followed, wrote_warc)
    notices = (
        []
        if is_new and not plan.refreshes
        else differences(before, _described(settings, writes_warc), given)
    )
    # Without RECRAWL_AFTER, Redis kept no URL that was done: only the folder has them.
    begins_recrawls = now.items > 0 and _recrawls(settings) and not _recrawls(followed)
    since = await unfinished_since(crawl)
    starts_refresh = not since and (plan.refreshes or begins_recrawls)
    return ResumedRun(plan, settings, notices, since or time.time(), starts_refresh, bool(since))


def _recrawls(settings: dict[str, str]) -> bool:
    return CrawlOptions.read(settings).recrawl_after > 0


async def _share_old_settings(crawl: Crawl, parent: Run) -> None:
    known = {name: value for name, value in parent.settings.items() if value != HIDDEN}
    rest = followed_in(known)
    # Only a worker of this version stores NEEDS, so what it stored is newer than the folder.
    await change_settings(crawl, lambda stored: rest | stored if NEEDS in stored else stored | rest)


def _is_kept(name: str) -> bool:
    return not (is_per_command(name) or closest_setting(name))


def _described(settings: dict[str, str], writes_warc: bool) -> dict[str, str]:
    kept = {name: value for name, value in settings.items() if _is_kept(name)}
    return without_secrets(kept) | ({"--warc": "1"} if writes_warc else {})


def _check_unset(plan: Plan, kept: set[str]) -> None:
    for name in plan.unset:
        # An unknown name may be the user's own, which the same command has unset before.
        if name not in kept and ((meant := closest_setting(name.replace("-", "_"))) or "-" in name):
            advice = f"did you mean {meant}?" if meant else "give a setting's name"
            raise UserError(f"There is no setting {name} to unset: {advice}")


def _ask_for_missing(plan: Plan, kept: dict[str, str]) -> None:
    if hidden := sorted(name for name, value in kept.items() if value == HIDDEN):
        raise UserError(
            f"This crawl ran with {', '.join(hidden)}, which may be secret and was not stored: "
            f"give {' '.join(f'-s {name}=...' for name in hidden)} again, or go on without by "
            f"--unset {','.join(hidden)}"
        )
    for name, value in plan.arguments.items():
        if value == HIDDEN:
            raise UserError(f"This crawl ran with -a {name}, which was not stored: give it again")
    for name in INPUT_FILES:
        # A pipe, as in `<(...)`, has gone with the shell that made it.
        if (path := kept.get(name)) and (path.startswith("/dev/") or not Path(path).is_file()):
            raise UserError(
                f"This crawl ran with {name}={path}, which has gone: put it back, give "
                f"-s {name}=FILE, or go on without by --unset {name}"
            )
