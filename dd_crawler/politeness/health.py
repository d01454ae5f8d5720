"""What a reply says about its site, and when to try a URL again."""

import time
from email.utils import parsedate_to_datetime

from dd_crawler.options.politeness import PolitenessOptions
from dd_crawler.records import Health

_TROUBLE = {
    408: Health.STRAINED,
    429: Health.STRAINED,
    500: Health.UNKNOWN,  # more often one broken page than a broken site
    **dict.fromkeys((502, 503, 504, 520, 521, 522, 523, 524), Health.DOWN),
}
_LONGEST_BACKOFF = 600


def health_of(status: int) -> Health:
    return _TROUBLE.get(status, Health.WELL)


def retry_after(header: bytes | None) -> float:
    """The seconds that a Retry-After header asks for, given as a number or a date."""
    value = (header or b"").decode("latin-1").strip()
    try:
        if value.replace(".", "", 1).isdigit():
            return min(float(value), 1e9)
        return max(0, parsedate_to_datetime(value).timestamp() - time.time())
    except (ValueError, OverflowError):
        return 0


def backoff(options: PolitenessOptions, attempts: int, extra_tries: int = 0) -> float | None:
    """Seconds until the next try after that many retries, or None if there is to be none."""
    if attempts >= options.retry_times * options.retry_enabled + extra_tries:
        return None
    return min(options.retry_backoff * 2.0**attempts, _LONGEST_BACKOFF)
