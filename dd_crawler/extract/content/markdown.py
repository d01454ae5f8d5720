"""Markdown from pruned HTML. What Markdown cannot say, the library would leave as HTML."""

from contextlib import suppress
from urllib.parse import urljoin

from turbohtml import Element, Markdown, Node, Text

_MARKS = {"em": "*", "i": "*", "b": "**", "strong": "**", "s": "~~", "del": "~~", "strike": "~~"}
_CODE = ("code", "kbd", "samp")
_BLOCKS = ("p", "div", "li", "dt", "dd", "td", "th", "caption", "blockquote")
_HEADING_LINK = ":is(h1, h2, h3, h4, h5, h6) > a"
_WIDEST_SPAN = 20  # cells


def markdown_of(root: Element, base_url: str) -> str:
    """This changes the tree."""
    if "\xa0" in root.text:  # the library would spell it `&#160;`
        for node in root.descendants:
            if isinstance(node, Text) and "\xa0" in node.data:
                node.data = node.data.replace("\xa0", " ")
    for element in list(root.iter_elements(("a", "table", *_MARKS, *_CODE))):
        tag = element.tag
        if tag == "a":
            element.attrs.pop("title", None)  # a tooltip, which mostly repeats the link's text
            href = (element.attr("href") or "").lstrip().lower()
            is_permalink = href.startswith("#") and element.matches(_HEADING_LINK)
            if is_permalink or href.startswith("javascript:"):
                element.unwrap()
        elif tag == "table":
            _split_spans(element)
        elif tag in _CODE:
            if _follows_code(element):
                element.insert_before(Text(" "))
        elif not element.text.strip():
            element.unwrap()
    try:
        root.resolve_links(base_url)
    except ValueError:  # one malformed URL, such as `http://[x`, stops the library
        for link in root.iter_elements("a"):
            if target := link.attr("href"):
                with suppress(ValueError):
                    link.attrs["href"] = urljoin(base_url, target)
    # These rules set the content apart from what has been pruned.
    return root.to_markdown(_OPTIONS).removeprefix("---\n\n").removesuffix("\n\n---")


def _follows_code(code: Element) -> bool:
    """Whether it touches another code span, so that their backticks would run together."""
    node: Node = code
    while (before := node.previous_sibling) is None:
        if not isinstance(node.parent, Element) or node.parent.tag in _BLOCKS:
            return False
        node = node.parent
    while isinstance(before, Element) and before.tag not in _CODE and len(before):
        before = before[-1]
    touches = isinstance(before, Element) and before.tag in _CODE
    return touches and not code.matches(":is(pre, code, kbd, samp) *")


def _split_spans(table: Element) -> None:
    """A cell that spans rows or columns is followed by empty ones, so the others stay in line."""
    if not table.select_one("[rowspan], [colspan]"):
        return
    covered: dict[int, int] = {}  # by column, the last row that a cell above reaches
    for row_number, row in enumerate(list(table.iter_elements("tr"))):
        column = 0
        for cell in [child for child in row.children if isinstance(child, Element)]:
            while covered.get(column, -1) >= row_number:
                cell.insert_before(Element("td"))
                column += 1
            height, width = _span(cell, "rowspan"), _span(cell, "colspan")
            covered |= dict.fromkeys(range(column, column + width), row_number + height - 1)
            for _ in range(width - 1):
                cell.insert_after(Element(cell.tag))
            column += width
        while covered.get(column, -1) >= row_number:
            row.append(Element("td"))
            column += 1


def _span(cell: Element, name: str) -> int:
    given = str(cell.attrs.pop(name, "")).strip()[:4]
    most = _WIDEST_SPAN if name == "colspan" else 1000
    return max(1, min(int(given), most)) if given.isdecimal() else 1


def _emphasis(element: Element, text: str) -> str:
    """Asterisks where they are sure to be read as emphasis, and otherwise plain text."""
    before, after, own = element.previous_sibling, element.next_sibling, element.text
    is_in_block = isinstance(element.parent, Element) and element.parent.tag in _BLOCKS
    # A mark that is next to punctuation counts only with a space on its other side.
    has_space_before = before.text[-1:].isspace() if before is not None else is_in_block
    has_space_after = after.text[:1].isspace() if after is not None else is_in_block
    follows_mark = isinstance(before, Element) and before.tag in _MARKS
    opens = has_space_before or own[:1].isspace() or (text[:1].isalnum() and not follows_mark)
    closes = has_space_after or own[-1:].isspace() or text[-1:].isalnum()
    mark = _MARKS[element.tag] if opens and closes and "\n" not in text else ""
    return f"{mark}{text}{mark}"


_OPTIONS = Markdown(
    tables=Markdown.Tables(cell_blocks="text"), converters=dict.fromkeys(_MARKS, _emphasis)
)
