"""How the pages near a link have turned out: in its list, with its URL's shape, on its site."""

import numpy as np

from dd_crawler.focus.model.evidence import CATEGORY_SLOTS, PARENT, PATTERN, PLACE, SITE
from dd_crawler.focus.model.words import Array

# A table for each group that a link belongs to: its list; the links of its site with its URL's
# pattern and its place; those in its place under its grandparent; its site; and all the pages two
# steps from its parent. A page is counted in the last of these under its own grandparent.
_TABLES = np.arange(5) * CATEGORY_SLOTS
_MIX = 40503  # odd, so that it scrambles 16 bits and loses none
_IN_PROSE = 0.6  # links in running text are less alike than a list's
_SMOOTHING = 1.5  # pages
_MEMORY = 30  # pages of one group
_GLOBAL_MEMORY = 20_000  # pages; slots are shared, so old groups must fade


def list_of(evidence: Array) -> Array:
    """Links are in one list if they have the same place among one page's elements."""
    categories = evidence["categories"]
    return np.asarray(categories[:, PARENT] * _MIX + categories[:, PLACE])


def _rows(evidence: Array, ancestor: Array) -> Array:
    categories = evidence["categories"]
    site = categories[:, SITE]
    shape = (site * _MIX + categories[:, PATTERN]) * _MIX + categories[:, PLACE]
    # A seed's links have no grandparent, and so no cousins outside their own list.
    grandparent = np.where(evidence["grandparent"], evidence["grandparent"], ~categories[:, PARENT])
    cousins = grandparent * _MIX + categories[:, PLACE]
    slots = list_of(evidence), shape, cousins, site, ancestor
    return np.asarray(np.array(slots).T + _TABLES)


class SiblingOutcomes:
    def __init__(self) -> None:
        self.table = np.zeros(
            (len(_TABLES) * CATEGORY_SLOTS, 2), np.float32
        )  # pages, and their scores' sum
        self.pages = np.zeros(1, int)

    def learn(self, evidence: Array, scores: list[float]) -> None:
        table = self.table
        for rows, score in zip(_rows(evidence, evidence["grandparent"]), scores, strict=True):
            table[rows] = table.take(rows, axis=0) * (1 - 1 / _MEMORY) + (1, score)
            self.pages += 1
            if self.pages[0] % _GLOBAL_MEMORY == 0:
                table /= 2
                table[table[:, 0] < 0.3] = 0

    def tried_in_list(self, evidence: Array) -> Array:
        return np.asarray(self.table[list_of(evidence), 0])

    def features(self, evidence: Array) -> Array:
        """A row of the share of good pages for each group, and then of poor ones.

        Both are 0 for a group that has not been tried.
        """
        rows = _rows(evidence, evidence["categories"][:, PARENT])
        tried, good = self.table.take(rows, axis=0).T
        scale = 1 / (tried + _SMOOTHING)
        scale[:3] *= np.where(evidence["in_prose"], _IN_PROSE, 1)
        return np.concatenate([good * scale, (tried - good) * scale])


def describe_lists(evidence: Array, name_weights: Array, is_new: Array) -> None:
    """Fills in what the other links of each link's list say of it."""
    _, lists, sizes = np.unique(list_of(evidence), return_inverse=True, return_counts=True)
    evidence["list_weight"] = np.tanh(np.bincount(lists, name_weights) / np.sqrt(sizes))[lists]
    evidence["list_size"] = np.minimum(255, np.bincount(lists, is_new))[lists] * is_new


def mark_waiting(evidence: Array, rewards: Array) -> None:
    """Of each list's new links, the best is tried first, and the others wait for its outcome."""
    is_new, lists = evidence["list_size"] > 0, list_of(evidence)
    order = np.lexsort((-rewards, ~is_new, lists))
    is_later = np.append(False, lists[order[1:]] == lists[order[:-1]])
    evidence["waits"][order] = is_later & is_new[order]
