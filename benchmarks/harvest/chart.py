"""The harvest curves, as one SVG with a panel for each web."""

from collections.abc import Mapping, Sequence

_WIDTH, _HEIGHT, _MARGIN, _LEGEND = 240, 220, 44, 190
_INK = "#57606a"
# By order: its label, its colour and its dashes. Those not listed are not drawn.
_LINES = {
    "oracle": ("oracle", _INK, "2 3"),
    "topic+page_clf": ("dd-crawler, both", "#24292f", ""),
    "topic": ("dd-crawler, a sentence", "#cf222e", ""),
    "page_clf": ("dd-crawler, page_clf", "#0550ae", ""),
    "keywords": ("dd-crawler, keywords", "#1a7f37", ""),
    "seeds": ("dd-crawler, seeds only", "#8250df", ""),
    "best-first": ("best-first", "#bc4c00", "6 3"),
    "anchor-n-grams": ("anchor n-grams", "#bf3989", "6 3"),
    "crawl4ai": ("Crawl4AI best-first", "#9a6700", "6 3"),
    "breadth-first": ("breadth-first", _INK, "6 3"),
}


def _text(x: float, y: float, words: str, anchor: str = "middle") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{_INK}">{words}</text>'


def _line(points: Sequence[tuple[float, float]], colour: str, dashes: str, width: int = 2) -> str:
    joined = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    style = f'fill="none" stroke="{colour}" stroke-width="{width}"'
    style += f' stroke-dasharray="{dashes}"' if dashes else ""
    return f'<polyline points="{joined}" {style}/>'


def chart(curves: Mapping[str, Mapping[str, Sequence[float]]]) -> str:
    """`curves` has, by web and order, the share of the topic found at even steps of the budget."""
    parts, bottom = [], _MARGIN + _HEIGHT
    for panel, (web, by_order) in enumerate(curves.items()):
        left = _MARGIN + panel * (_WIDTH + _MARGIN + 10)
        parts.append(_text(left + _WIDTH / 2, _MARGIN - 16, f"{web}: share of the topic found"))
        parts.append(
            _text(left + _WIDTH / 2, bottom + 36, "fetches, as a share of the topic's size")
        )
        for share in (0, 0.25, 0.5, 0.75, 1):
            y = bottom - share * _HEIGHT
            parts.append(_line([(left, y), (left + _WIDTH, y)], "#d8dee4", "", 1))
            parts.append(_text(left - 6, y + 4, f"{share:.0%}", "end"))
            parts.append(_text(left + share * _WIDTH, bottom + 16, f"{share:.0%}"))
        for order in filter(by_order.__contains__, _LINES):
            step = _WIDTH / (len(by_order[order]) - 1)
            points = [
                (left + n * step, bottom - v * _HEIGHT) for n, v in enumerate(by_order[order])
            ]
            parts.append(_line(points, *_LINES[order][1:]))
    left = len(curves) * (_WIDTH + _MARGIN + 10) + 16
    drawn = [line for order, line in _LINES.items() if any(order in c for c in curves.values())]
    for row, (label, colour, dashes) in enumerate(drawn):
        y = _MARGIN + 10 + row * 22
        parts.append(_line([(left, y), (left + 24, y)], colour, dashes))
        parts.append(_text(left + 30, y + 4, label, "start"))
    size = f"{left + _LEGEND} {bottom + 50}"
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {size}" font-family="sans-serif" '
        f'font-size="12" role="img"><title>Harvest curves</title>\n'
        f'<rect width="100%" height="100%" fill="#fff"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )
