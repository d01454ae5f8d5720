"""Turning a page's links and redirects into candidates for the frontier."""

from collections.abc import Collection, Iterable

from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.options.scope import ScopeOptions
from dd_crawler.records import Candidate, Lease, Outcome, Role
from dd_crawler.urls import digest, fingerprint, site_of
from dd_crawler.worker.services import Services


def leave_out(services: Services, lease: Lease, reason: str, urls: Collection[str]) -> None:
    """Count links that are not followed.

    The frontier remembers their page, and fetches it again if the reason no longer applies. See
    frontier/reasons.py.
    """
    if urls:
        services.count(f"dropped/{reason}", len(urls))
    if services.worker and (new := services.worker.intake.unknown(urls, lease.candidate.depth + 1)):
        lease.result.left_out.setdefault(reason, []).extend(new)


def links_in_scope(
    services: Services, urls: Iterable[str], depth: int, lease: Lease | None = None
) -> list[str]:
    """Those of the URLs that the crawl may follow and is not known to have at that depth.

    Pass the lease of the page that has them, or the dropped ones cannot be recovered later.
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


def without_repeats(services: Services, lease: Lease, urls: list[str]) -> list[str]:
    """Pages that are fetched together link to much the same. A link that another has just followed
    is not worked on again, and still reaches the frontier before this lease ends."""
    if not services.worker:
        return urls
    lately, depth = services.worker.committer.found_lately, lease.candidate.depth + 1
    repeats = {url: lately[url] for url in urls if url in lately and lately[url].depth <= depth}
    lease.result.also_found = list(repeats.values())
    return [url for url in urls if url not in repeats]


def follow(
    services: Services, lease: Lease, candidates: Iterable[Candidate], page_url: str
) -> None:
    """Queue candidates as children of a lease's page. This sets their parent and referrer.

    Their URLs come from `links_in_scope`. The frontier has them before the lease ends.
    """
    parent = digest(page_url)
    resets_depth = services.options(CrawlOptions).reset_depth
    for candidate in candidates:
        candidate.parent = parent
        candidate.no_referrer = _hides_referrer(page_url, candidate.url)
        if resets_depth and site_of(candidate.url) != lease.site:
            candidate.depth = 0
        lease.result.found.append(candidate)
        if services.worker and not (candidate.extras or candidate.evidence):
            services.worker.committer.found_lately[candidate.url] = candidate


def _hides_referrer(source: str, target: str) -> bool:
    """A referrer is sent only within a site, so none leaves an onion site, and never to http."""
    if target.startswith(source[: source.index("/", 8) + 1]):
        return False
    is_downgrade = source.startswith("https:") and target.startswith("http:")
    return is_downgrade or site_of(source) != site_of(target)


def redirect_chain(lease: Lease) -> list[bytes]:
    """The fingerprints of the URLs that redirected to the lease's URL, and then its own."""
    return [*(lease.candidate.extras or {}).get("via", ()), fingerprint(lease.candidate.url)]


def returns_to_chain(lease: Lease, target: str) -> bool:
    """Whether a redirect leads to the lease's own URL, or to one that redirected to it."""
    return fingerprint(target) in redirect_chain(lease)


def redirect(services: Services, lease: Lease, target: str) -> None:
    """End a lease as redirected. The target takes its place, with its depth and priority."""
    source, result, options = lease.candidate, lease.result, services.options(ScopeOptions)
    extras = source.extras or {}
    via = redirect_chain(lease)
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
        result.facts["location"] = target
        carried = extras.copy()
        carried.pop("validators", None)  # these two describe one URL only
        carried.pop("second_visit", None)
        moved = Candidate(target, source.depth, source.priority, source.parent)
        moved.role = Role.MOVED_SEED if is_seed else Role.LINK
        moved.evidence, moved.family = source.evidence, source.family
        moved.no_referrer = source.no_referrer or _hides_referrer(source.url, target)
        moved.extras = {**carried, "via": via}
        result.found.append(moved)
