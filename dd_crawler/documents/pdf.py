"""The program that reads PDFs with PDFium. It imports nothing of the crawler, to start quickly.

It takes a line of `size most_pages seconds` and then a PDF, and gives a line with a size and then
JSON: either the `reason` why there is no text, or `text`, `title`, `author`, `published`, `links`.
"""

import ctypes
import re
import resource
import signal
import sys
from collections.abc import Iterator
from typing import Any

import orjson
import pypdfium2 as pdfium
from pypdfium2 import raw

_MEMORY = 2 * 2**30
_LONGEST_FIELD = 500  # characters of a title, an author or a link's text
_LONGEST_URL = 8192
_LOCKED = (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
_DATE = re.compile(r"(?:D:)?((?:19|20)\d\d)-?(0[1-9]|1[0-2])-?(0[1-9]|[12]\d|3[01])")
# What programs write when the author has given no title.
_NO_TITLE = re.compile(r"(?i)untitled.{0,12}|microsoft word - .*|.*\.(?:dvi|docx?|tex|pdf|indd|ps)")
# PDFium marks a hyphen that divides a word between lines with U+FFFE.
_NOT_TEXT = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})
_WORD = re.compile(r"[^\W\d_]")


def read(data: bytes, most_pages: int) -> dict[str, Any]:
    try:
        with pdfium.PdfDocument(data) as pdf:
            if 0 < most_pages < len(pdf):
                return {"reason": "pdf_too_long"}
            return _content(pdf)
    except pdfium.PdfiumError as error:
        return {"reason": "pdf_encrypted" if error.err_code in _LOCKED else "pdf_broken"}


def _content(pdf: Any) -> dict[str, Any]:
    texts, links = [], dict[str, str]()
    for page in pdf:
        characters = page.get_textpage()
        texts.append(_clean(characters.get_text_range()))
        for target, box in _links(pdf, page):
            if target not in links:
                links[target] = _field(characters.get_text_bounded(*box))
        page.close()
    text = "\n\n".join(filter(None, texts))
    if not _WORD.search(text):  # at most the pages' numbers
        return {"reason": "pdf_no_text"}
    title, date = _property(pdf, "Title"), _DATE.match(_property(pdf, "CreationDate"))
    return {
        "text": text,
        "title": "" if _NO_TITLE.fullmatch(title) else title,
        "author": _property(pdf, "Author") or None,
        "published": "-".join(date.groups()) if date else None,
        "links": links,
    }


def _links(pdf: Any, page: Any) -> Iterator[tuple[str, tuple[float, ...]]]:
    """Each link to a URL or to another PDF, with the box that is clicked."""
    position, link, box = ctypes.c_int(0), raw.FPDF_LINK(), raw.FS_RECTF()
    while raw.FPDFLink_Enumerate(page, position, link):
        action = raw.FPDFLink_GetAction(link)
        target = ctypes.create_string_buffer(_LONGEST_URL)
        if raw.FPDFAction_GetType(action) == raw.PDFACTION_REMOTEGOTO:
            raw.FPDFAction_GetFilePath(action, target, _LONGEST_URL)
        else:
            raw.FPDFAction_GetURIPath(pdf, action, target, _LONGEST_URL)
        if target.value and raw.FPDFLink_GetAnnotRect(link, box):
            yield target.value.decode(errors="replace"), (box.left, box.bottom, box.right, box.top)


def _property(pdf: Any, name: str) -> str:
    try:
        return _field(pdf.get_metadata_value(name))
    except UnicodeError:
        return ""


def _field(text: str) -> str:
    return " ".join(_clean(text).split())[:_LONGEST_FIELD]


def _clean(text: str) -> str:
    return _NOT_TEXT.sub("", text).translate(_LIGATURES).strip()


def main() -> None:
    if sys.platform == "linux":  # macOS refuses this limit
        given = resource.getrlimit(resource.RLIMIT_AS)[0]
        most = _MEMORY if given == resource.RLIM_INFINITY else min(given, _MEMORY)
        resource.setrlimit(resource.RLIMIT_AS, (most, most))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    while request := sys.stdin.buffer.readline():
        size, most_pages, seconds = request.split()
        data = sys.stdin.buffer.read(int(size))
        # SIGPROF ends the process even within PDFium, and even if the crawler is gone.
        signal.setitimer(signal.ITIMER_PROF, float(seconds))
        answer = orjson.dumps(read(data, int(most_pages)))
        signal.setitimer(signal.ITIMER_PROF, 0)
        sys.stdout.buffer.write(b"%d\n%b" % (len(answer), answer))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
