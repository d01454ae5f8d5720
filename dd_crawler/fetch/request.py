"""What the HTTP client is asked for."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Protocol


class OtherContent(Protocol):
    """A kind of reply that a feature takes in place of a page."""

    max_size: int

    def may_have_type(self, content_type: bytes) -> bool: ...

    def matches(self, body: bytes) -> bool: ...


@dataclass(slots=True)
class Fetch:
    """One request."""

    url: str
    method: str = "GET"
    headers: list[tuple[str, str]] | None = None
    body: bytes | None = None
    on_seed_host: bool = False  # so its address may be non-public, and it gets the user's headers
    proxy: str | None = None
    pages_only: bool = False  # drop anything but HTML, at its headers if they tell
    accepts_documents: bool = False  # with `pages_only`, keep PDFs and plain text too
    accepts_other: OtherContent | None = None  # with `pages_only`, keep this too
    max_size: int | None = None
    truncates: bool = False  # keep the start of a body that is too large
    timeout: float | None = None
    uses_cookies: bool = True
    ignores_length: bool = False  # read on past Content-Length
    is_for_certificate: bool = False  # so no certificate is fetched for it in turn
    on_sent: Callable[[], None] | None = None
    # Awaited, by one request at a time, before a large body is decoded into memory.
    make_room: Callable[[], Awaitable[None]] | None = None
