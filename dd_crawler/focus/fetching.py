"""How `explain` and `train` get pages. The command supplies the function."""

from collections.abc import Awaitable, Callable

from dd_crawler.extract.page import Page

# Raises UserError with the cause if the URL gives no page.
FetchPage = Callable[[str], Awaitable[Page]]
