"""From what a page points to, to candidates: every link and redirect passes here once."""

from collections.abc import Collection, Iterable

from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.options.scope import ScopeOptions
from dd_crawler.records import Candidate, Lease, Outcome, Role
from dd_crawler.urls import digest, fingerprint, site_of
from dd_crawler.worker.context import Context


def leave_out(context: Context, lease: Lease, reason: str, urls: Collection[str]) -> None:
    """Count links of a lease's page that are not followed. The frontier keeps the page, and has
    it read for them again once the reason is lifted: see frontier/reasons.py."""
    if urls:
        context.count(f"dropped/{reason}", len(urls))
    if context.worker and (new := context.worker.intake.unknown(urls, lease.candidate.depth + 1)):
        lease.report.left_out.setdefault(reason, []).extend(new)


def links_in_scope(
    context: Context, urls: Iterable[str], depth: int, lease: Lease | None = None
) -> list[str]:
    """Those of the URLs that the crawl may follow and is not known to have at that depth.

    `lease` is that of the page that has them; without it, the others cannot be found again.
    """
    intake = context.worker.intake if context.worker else None
    if context.options(CrawlOptions).reset_depth:
        depth = 0 if context.options(CrawlOptions).depth_limit else depth
    refusal_of = context.link_filter.refusal
    admitted = []
    for url in intake.unknown(urls, depth) if intake else urls:
        if refusal := refusal_of(url):
            context.count(f"dropped/{refusal}")
            if intake and lease:
                lease.report.left_out.setdefault(refusal, []).append(url)
                intake.remember(url, 0)
        else:
            admitted.append(url)
    return admitted


def is_refused(context: Context, lease: Lease) -> bool:
    """End a lease that is not to be fetched: the rules may have changed since it was queued."""
    candidate, reason = lease.candidate, lease.refusal
    reason = reason or context.link_filter.ban(candidate.url)
    if not reason and candidate.parent and "request" not in (candidate.extras or ()):
        reason = context.link_filter.refusal(candidate.url)
    if not reason:
        return False
    has_failed = reason in ("site_dead", "kills_workers")
    lease.report.end(Outcome.FAILED if has_failed else Outcome.SKIPPED, reason)
    return True


def follow(context: Context, lease: Lease, candidates: Iterable[Candidate], page_url: str) -> None:
    """Have candidates queued as children of a lease's page. This sets their parent.

    Their URLs come from `links_in_scope`. The frontier has them before the lease ends.
    """
    parent = digest(page_url)
    resets_depth = context.options(CrawlOptions).reset_depth
    for candidate in candidates:
        candidate.parent = parent
        if resets_depth and site_of(candidate.url) != lease.site:
            candidate.depth = 0
        lease.report.found.append(candidate)


def returns_to_chain(lease: Lease, target: str) -> bool:
    """Whether a redirect leads to the lease's own URL, or to one that redirected to it."""
    source = lease.candidate
    earlier = (source.extras or {}).get("via", ())
    return fingerprint(target) in (source.fingerprint or fingerprint(source.url), *earlier)


def redirect(context: Context, lease: Lease, target: str) -> None:
    """End a lease as redirected. The target takes its place, with its depth and priority."""
    source, report, options = lease.candidate, lease.report, context.options(ScopeOptions)
    extras = source.extras or {}
    via = [*extras.get("via", ()), source.fingerprint or fingerprint(source.url)]
    is_seed = "seed" in extras
    refusal = context.link_filter.refusal(target) if options.redirect_enabled else "redirects_off"
    if is_seed and refusal == "not_allowed":  # as the seed itself need not match ALLOW_URLS
        refusal = None
    if refusal:
        leave_out(context, lease, refusal, [target])
        report.end(Outcome.REDIRECTED, refusal)
    elif returns_to_chain(lease, target):
        report.end(Outcome.FAILED, "redirect_loop")
    elif len(via) > options.redirect_max_times:
        report.end(Outcome.FAILED, "too_many_redirects")
    else:
        report.end(Outcome.REDIRECTED)
        carried = {key: value for key, value in extras.items() if key != "validators"}
        moved = Candidate(target, source.depth, source.priority, source.parent)
        moved.role = Role.MOVED_SEED if is_seed else Role.LINK
        moved.evidence, moved.family = source.evidence, source.family
        moved.extras = {**carried, "via": via}
        report.found.append(moved)
