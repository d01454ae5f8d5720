"""Rewriting markup that an HTML parser would read differently from a browser."""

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
_TEMPLATE_TAG = re.compile(
    rf"{_COMMENT}|<script[\s>].*?(?:</script|\Z)|<(?P<end>/?)template(?=[\s>])(?P<rest>[^<>]*)",
    re.DOTALL | re.IGNORECASE,
)
_SHADOW_ROOT = re.compile(r"""\sshadowrootmode\s*=\s*["']?(?:open|closed)\b""", re.IGNORECASE)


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


def with_shadow_roots_shown(html: str) -> str:
    """Rename each `<template shadowrootmode>`, as a parser hides the content of any template."""
    open_names: list[str] = []

    def rename(tag: re.Match[str]) -> str:
        if tag["rest"] is None:
            return tag[0]
        if tag["end"]:
            return f"</{open_names.pop()}" if open_names else tag[0]
        open_names.append("shadow-root" if _SHADOW_ROOT.search(tag["rest"]) else "template")
        return f"<{open_names[-1]}{tag['rest']}"

    return _TEMPLATE_TAG.sub(rename, html)
