"""Building HTML so that text stays text: every string is escaped unless it is `Html`."""

from html import escape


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
