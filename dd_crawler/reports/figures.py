"""The figures of a crawl, which every view shows. docs/reports.md defines them."""

from dataclasses import asdict, dataclass
from typing import Any

from dd_crawler.frontier.overview import Overview
from dd_crawler.reports.wording import counted, duration, rate, share


@dataclass(frozen=True)
class Figures:
    """Each URL is in one of the first four, by its latest outcome."""

    stored: int
    left_out: int
    failed: int
    queued: int
    scored: int  # a page is scored once, when it is first stored
    relevant: int
    seconds: float

    @property
    def known(self) -> int:
        return self.stored + self.left_out + self.failed + self.queued

    @property
    def harvest(self) -> float | None:
        """None for a crawl with no topic."""
        return self.relevant / self.scored if self.scored else None

    @property
    def mean_speed(self) -> float:
        return self.stored / self.seconds if self.seconds else 0

    def as_json(self) -> dict[str, Any]:
        return {"known": self.known, **asdict(self), "mean_speed": round(self.mean_speed, 3)}

    def sentences(self, sites: int | None = None) -> list[str]:
        """As terminals show them."""
        pages = counted(self.stored, "page")
        pages += "" if sites is None else f" from {counted(sites, 'site')}"
        if self.seconds:
            pages += f" in {duration(self.seconds)}, {rate(self.mean_speed)} a second"
        lines = [
            f"{pages}.",
            f"{counted(self.known, 'URL')} known: {self.stored:,} stored, {self.left_out:,} left "
            f"out, {self.failed:,} failed, {self.queued:,} queued.",
        ]
        if self.scored:
            harvest = share(self.relevant, self.scored)
            lines.append(f"{self.relevant:,} relevant: a harvest of {harvest}.")
        return lines


def figures_of(crawl: Overview) -> Figures:
    failed = sum(n for reason, n in crawl.missing.items() if is_failure(reason))
    queued = max(0, crawl.queued + crawl.leased - crawl.revisits)
    # The rest of the seen set is held for a reason, or gave no page, as a redirect does.
    held = sum(crawl.counted("missing").values()) - failed
    rest = max(held, crawl.seen - crawl.stored - failed - queued)
    return Figures(
        stored=crawl.stored,
        left_out=rest + crawl.left_out.total(),
        failed=failed,
        queued=queued,
        scored=crawl.counts["scored"],
        relevant=crawl.counts["relevant"],
        seconds=crawl.seconds,
    )


def is_failure(reason: str) -> bool:
    """For a reason as the frontier counts it, such as `failed/http_404` or `too_deep`."""
    return reason.partition("/")[0] == "failed"
