"""Crawled text in a spreadsheet."""

from typing import Any


def inert(cell: Any) -> Any:
    """A text that starts like a formula must not run as one."""
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(tuple("=+-@\t\r"))
    return f"'{cell}" if is_formula else cell
