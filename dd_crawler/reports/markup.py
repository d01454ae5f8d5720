"""Building HTML so that text stays text: every string is escaped unless it is `Html`."""

from html import escape

from dd_crawler.reports.wording import printable, readable_url


class Html(str):
    """Markup that is safe to put in a page as it is."""


def tag(name: str, *children: str, **attributes: object) -> Html:
    """`class_` stands for `class`, and `aria_label` for `aria-label`. None leaves one out."""
    spelt = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    inside = "".join(child if isinstance(child, Html) else escape(child) for child in children)
    return Html(f"<{name}{spelt}>{inside}</{name}>")


def link(url: str, text: str = "") -> Html:
    """Only a web address becomes a link. Its tip has the address as it is sent."""
    href = printable(url) if url.startswith(("http://", "https://")) else None
    shown = text or readable_url(url)
    return tag("a" if href else "span", shown, href=href, title=href, dir="auto" if text else "ltr")
