"""Rewriting XHTML that an HTML parser would read differently from a browser."""

import re
from html import escape

# Each pattern consumes an unclosed construct to the end of the text, so the work stays linear.
_COMMENT = r"<!--.*?(?:-->|\Z)"
_ATTRIBUTES = r"""(?:[^<>"']++|"[^<"]*+"|'[^<']*+')*+"""
_XML_PART = re.compile(
    rf"{_COMMENT}|<!\[CDATA\[(?P<text>.*?)(?:\]\]>|\Z)"
    rf"|<(?P<empty>[\w:.-]++){_ATTRIBUTES}(?<=/)>",
    re.DOTALL,
)
_XHTML_PREFIX = re.compile(r"""xmlns:([\w.-]+)\s*=\s*["']http://www\.w3\.org/1999/xhtml["']""")


def xhtml_as_html(xhtml: str) -> str:
    """In HTML, `<title/>` and `<script/>` stay open and swallow the rest of the page."""
    if prefix := _XHTML_PREFIX.search(xhtml):
        xhtml = xhtml.replace(f"<{prefix[1]}:", "<").replace(f"</{prefix[1]}:", "</")
    return _XML_PART.sub(_as_html, xhtml)


def _as_html(part: re.Match[str]) -> str:
    if part["text"] is not None:
        return escape(part["text"], quote=False)
    if part["empty"] in (None, "br"):  # `</br>` would be a second line break
        return part[0]
    return f"{part[0][:-2]}></{part['empty']}>"
