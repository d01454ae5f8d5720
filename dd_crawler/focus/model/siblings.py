"""How the pages near a link have turned out: in its list, with its URL's shape, on its site."""

import numpy as np

from dd_crawler.focus.model.evidence import CATEGORY_SLOTS, PARENT, PATTERN, PLACE, SITE
from dd_crawler.focus.model.words import Array

# A link's cousins share its grandparent, and its nephews are two steps from its parent. The last
# is only read: it is the table of cousins, at the link's parent.
GROUPS = ("its list", "its URL's shape", "its cousins", "its site", "its nephews")
_TABLES = np.array([0, 1, 2, 3, 2]) * CATEGORY_SLOTS
_MIX = 40503  # odd, so that it scrambles 16 bits and loses none
_SMOOTHING = 0.5  # pages
_MEMORY = 30  # pages of one group
_GLOBAL_MEMORY = 20_000  # pages; slots are shared, so old groups must fade


def list_of(evidence: Array) -> Array:
    """Links are in one list if they have the same place among one page's elements."""
    categories = evidence["categories"]
    return np.asarray(categories[:, PARENT] * _MIX + categories[:, PLACE])


def _rows(evidence: Array) -> Array:
    categories = evidence["categories"]
    site = categories[:, SITE]
    shape = (site * _MIX + categories[:, PATTERN]) * _MIX + categories[:, PLACE]
    slots = list_of(evidence), shape, evidence["grandparent"], site, categories[:, PARENT]
    return np.asarray(np.array(slots).T + _TABLES)


class SiblingOutcomes:
    def __init__(self) -> None:
        self.table = np.zeros((4 * CATEGORY_SLOTS, 2), np.float32)  # pages, and their scores' sum
        self.pages = np.zeros(1, int)

    def learn(self, evidence: Array, scores: list[float]) -> None:
        table = self.table
        for rows, score in zip(_rows(evidence)[:, :-1], scores, strict=True):
            table[rows] = table.take(rows, axis=0) * (1 - 1 / _MEMORY) + (1, score)
            table[_TABLES[2]] = 0  # a seed's links have no grandparent
            self.pages += 1
            if self.pages[0] % _GLOBAL_MEMORY == 0:
                table /= 2
                table[table[:, 0] < 0.3] = 0

    def tried_in_list(self, evidence: Array) -> Array:
        return np.asarray(self.table[list_of(evidence), 0])

    def features(self, evidence: Array) -> Array:
        """A row of the share of good pages for each of GROUPS, and then of poor ones.

        Both are 0 for a group that has not been tried.
        """
        tried, good = self.table.take(_rows(evidence), axis=0).T
        return np.concatenate([good / (tried + _SMOOTHING), (tried - good) / (tried + _SMOOTHING)])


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
