"""Pages with main content inside an ordinary site's menus."""

import random

_CLAUSES = (
    "the birds return to the coast in the spring",
    "each pair builds its nest among the stones",
    "the young learn to fly within a month",
    "storms can drive whole flocks far inland",
    "small fish make up most of their food",
    "the colony has been counted every year",
    "foxes and gulls take many of the eggs",
    "their journey south begins in late summer",
)


def paragraph(seed):
    draw = random.Random(seed)
    sentences = (", and ".join(draw.sample(_CLAUSES, 2)).capitalize() for _ in range(3))
    return f"{'. '.join(sentences)}."


def article(title, *parts, head="", links=()):
    """A part is a paragraph's text, or markup."""
    menu = "".join(f'<li><a href="{link}">Section</a>' for link in links)
    body = "".join(part if part.startswith("<") else f"<p>{part}</p>" for part in parts)
    return f"""<html lang=en><head><title>{title}</title>{head}</head><body>
        <header><nav><ul><li><a href="#top">Home</a><li><a href="#c">Contact us</a>{menu}</ul></nav>
        </header><main><article><h1>{title}</h1>{body}</article></main>
        <footer><p>© The publisher. All rights reserved.</p></footer></body></html>"""
