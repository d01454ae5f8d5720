"""From what a page points to, to candidates: every link and redirect passes here once."""

from collections.abc import Collection, Iterable

from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.options.scope import ScopeOptions
from dd_crawler.records import Candidate, Lease, Outcome, Role
from dd_crawler.urls import digest, fingerprint, site_of
from dd_crawler.worker.services import Services


def leave_out(services: Services, lease: Lease, reason: str, urls: Collection[str]) -> None:
    """Count links of a lease's page that are not followed. The frontier keeps the page, and has
    it read for them again once the reason is lifted: see frontier/reasons.py."""
    if urls:
        services.count(f"dropped/{reason}", len(urls))
    if services.worker and (new := services.worker.intake.unknown(urls, lease.candidate.depth + 1)):
        lease.result.left_out.setdefault(reason, []).extend(new)


def links_in_scope(
    services: Services, urls: Iterable[str], depth: int, lease: Lease | None = None
) -> list[str]:
    """Those of the URLs that the crawl may follow and is not known to have at that depth.

    `lease` is that of the page that has them; without it, the others cannot be found again.
    """
    intake = services.worker.intake if services.worker else None
    if services.options(CrawlOptions).reset_depth:
        depth = 0 if services.options(CrawlOptions).depth_limit else depth
    refusal_of = services.settings.link_filter.refusal
    admitted = []
    for url in intake.unknown(urls, depth) if intake else urls:
        if refusal := refusal_of(url):
            services.count(f"dropped/{refusal}")
            if intake and lease:
                lease.result.left_out.setdefault(refusal, []).append(url)
                intake.remember(url, 0)
        else:
            admitted.append(url)
    return admitted


def follow(
    services: Services, lease: Lease, candidates: Iterable[Candidate], page_url: str
) -> None:
    """Have candidates queued as children of a lease's page. This sets their parent.

    Their URLs come from `links_in_scope`. The frontier has them before the lease ends.
    """
    parent = digest(page_url)
    resets_depth = services.options(CrawlOptions).reset_depth
    for candidate in candidates:
        candidate.parent = parent
        if resets_depth and site_of(candidate.url) != lease.site:
            candidate.depth = 0
        lease.result.found.append(candidate)


def returns_to_chain(lease: Lease, target: str) -> bool:
    """Whether a redirect leads to the lease's own URL, or to one that redirected to it."""
    source = lease.candidate
    earlier = (source.extras or {}).get("via", ())
    return fingerprint(target) in (source.fingerprint or fingerprint(source.url), *earlier)


def redirect(services: Services, lease: Lease, target: str) -> None:
    """End a lease as redirected. The target takes its place, with its depth and priority."""
    source, result, options = lease.candidate, lease.result, services.options(ScopeOptions)
    extras = source.extras or {}
    via = [*extras.get("via", ()), source.fingerprint or fingerprint(source.url)]
    is_seed = "seed" in extras
    refusal = (
        services.settings.link_filter.refusal(target)
        if options.redirect_enabled
        else "redirects_off"
    )
    if is_seed and refusal == "not_allowed":  # as the seed itself need not match ALLOW_URLS
        refusal = None
    if refusal:
        leave_out(services, lease, refusal, [target])
        result.end(Outcome.REDIRECTED, refusal)
    elif returns_to_chain(lease, target):
        result.end(Outcome.FAILED, "redirect_loop")
    elif len(via) > options.redirect_max_times:
        result.end(Outcome.FAILED, "too_many_redirects")
    else:
        result.end(Outcome.REDIRECTED)
        carried = extras.copy()
        carried.pop("validators", None)
        moved = Candidate(target, source.depth, source.priority, source.parent)
        moved.role = Role.MOVED_SEED if is_seed else Role.LINK
        moved.evidence, moved.family = source.evidence, source.family
        moved.extras = {**carried, "via": via}
        result.found.append(moved)
