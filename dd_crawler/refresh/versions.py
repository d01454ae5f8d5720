"""Telling whether two versions of a page have the same main content."""

from dataclasses import dataclass
from typing import Self

from xxhash import xxh3_64_digest

from dd_crawler.errors import Contained
from dd_crawler.extract.content.blocks import split_into_blocks
from dd_crawler.extract.content.main import PageBlocks
from dd_crawler.extract.nodes import parse_html


@dataclass(frozen=True, slots=True)
class PageVersion:
    main: list[str]  # the heading, and the blocks of the main content
    blocks: frozenset[str] = frozenset()  # all of them

    @classmethod
    def of(cls, content: str, *, is_html: bool) -> Self:
        """If no main content can be found, any change to the page counts."""
        if not is_html:
            return cls([content])
        try:
            with Contained():
                tree = parse_html(content)
                page, body = PageBlocks(tree), tree.find("body")
                page.main_content()  # which prunes the tree
                main = [block.text for block in split_into_blocks(body)[0]] if body else []
        except Exception:
            main = []
        if not main:
            return cls([content])
        return cls([page.heading or page.title, *main], frozenset(b.text for b in page.blocks))

    def digest(self, url: str) -> bytes:
        """The URL is part of it, as a page that has moved needs an item under its new URL."""
        return xxh3_64_digest("\n".join((url, *self.main)).encode(errors="replace"))

    def has_content_of(self, other: Self) -> bool:
        """A change elsewhere on the page may tip a block into the main content, or out of it.
        That is no change, as long as both versions have the block."""
        return self._compared_with(other) == other._compared_with(self)

    def _compared_with(self, other: Self) -> list[str]:
        only_tipped = other.blocks.difference(other.main)
        return [block for block in self.main if block not in only_tipped]
