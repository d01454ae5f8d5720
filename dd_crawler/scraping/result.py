"""The result of one scrape."""

from dataclasses import dataclass
from typing import Any

from dd_crawler.extract.page import Page
from dd_crawler.records import LeaseResult, Outcome

_ADVICE = {
    "address_refused": "its address is not public; list its network in ALLOWED_NETWORKS",
    "bad_certificate": "its certificate does not verify; see DOWNLOAD_VERIFY_CERTIFICATES",
    "blocked": "the site refuses crawlers, in a browser too",
    "cannot_connect": "nothing answers there; check the host and the port",
    "dns": "its host has no address; check the spelling",
    "ending": "it leads to a file that is not a page; see OMIT_ENDINGS",
    "exception": "reading it raised an error; see the log",
    "not_a_page": "it is not HTML, a PDF or plain text",
    "onion_without_proxy": "it is an onion site; name a Tor proxy in HTTP_PROXY",
    "pdf_broken": "the PDF is damaged",
    "pdf_encrypted": "the PDF needs a password",
    "pdf_no_text": "the PDF has no text, as a scan has none",
    "pdf_too_long": "the PDF has more pages than PDF_MAX_PAGES",
    "pdf_too_slow": "reading the PDF took longer than PDF_TIMEOUT",
    "recipe_failed": "a step failed or ran out of time; check its selector",
    "robots_denied": "the site's robots.txt forbids it",
    "robots_unavailable": "the site's robots.txt cannot be read just now; try later",
    "timeout": "the site took too long; see DOWNLOAD_TIMEOUT",
    "too_large": "it is larger than DOWNLOAD_MAXSIZE",
}


@dataclass(slots=True)
class ScrapeResult:
    url: str  # after redirects
    result: LeaseResult
    page: Page | None = None
    item: dict[str, Any] | None = None
    retry_after: float = 0  # seconds for which the site is still cooling down

    @property
    def reason(self) -> str:
        return self.result.reason or str(self.result.outcome)

    @property
    def problem(self) -> str:
        """Why there is no page, in one line."""
        reason = self.reason
        advice = _ADVICE.get(reason)
        if self.retry_after:
            advice = f"the site is cooling down; try again in {self.retry_after:.0f} seconds"
        elif self.result.outcome is Outcome.AUTH_WALL:
            advice = "it is behind a login"
        elif reason.startswith("http_"):
            advice = f"the site answered with status {self.result.status}"
        return f"No page at {self.url} ({reason})" + (f": {advice}" if advice else "")
