"""A topic in plain words, with its embeddings."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from dd_crawler.errors import UserError
from dd_crawler.focus.model.embedder import Embedder
from dd_crawler.focus.model.words import Array

_TOKENS = 256
_LONGEST = 1000  # characters, which is about what a model reads
_CEILING_SLOPE = 25
# The similarity to the unwanted that a page may have: this, or this share of that to the wanted.
_LEAST_ALLOWED, _ALLOWED_SHARE = 0.15, 0.45


@dataclass(frozen=True)
class Description:
    wanted: str
    unwanted: str
    model_name: str
    model_checksum: str
    vectors: list[list[float]]  # of `wanted`, and of `unwanted` if there is one

    @staticmethod
    def check(wanted: str, unwanted: str) -> None:
        for name, text in (("topic", wanted), ("not_topic", unwanted or "none")):
            if not any(map(str.isalpha, text)):
                raise UserError(f'The {name} has no words: give some, as in "solar power at home"')
            if len(text) > _LONGEST:
                raise UserError(
                    f"The {name} has over {_LONGEST} characters: give a sentence or two"
                )
            if any("\ud800" <= letter <= "\udfff" for letter in text):
                raise UserError(f"The {name} is not valid text: give it in UTF-8")

    @classmethod
    def embed(cls, wanted: str, unwanted: str, embedder: Embedder) -> Self:
        cls.check(wanted, unwanted)
        texts = [" ".join(text.split()) for text in (wanted, unwanted)]
        vectors = [embedder.embed([text], _TOKENS)[0].tolist() for text in texts if text]
        return cls(texts[0], texts[1], embedder.name, embedder.checksum, vectors)

    @cached_property
    def direction(self) -> Array:
        return np.array(self.vectors[0], np.float32)

    @cached_property
    def away(self) -> Array:
        """The direction of the unwanted, less what it shares with the wanted; or all 0."""
        unwanted = np.array(self.vectors[-1], np.float32)
        rest = unwanted - (unwanted @ self.direction) * self.direction
        length = np.linalg.norm(rest)
        return np.asarray(rest / length if length > 0.01 else 0 * rest)

    def ceiling(self, vectors: Array) -> Array:
        """The most log-odds that pages may have: below 0 if they are much about the unwanted."""
        allowed = np.maximum(_LEAST_ALLOWED, _ALLOWED_SHARE * vectors @ self.direction)
        margin = allowed - vectors @ self.away
        return np.where(bool(self.unwanted), _CEILING_SLOPE * margin, np.inf)

    def require(self, embedder: Embedder) -> None:
        """Embeddings from different models cannot be compared."""
        if embedder.checksum != self.model_checksum:
            raise UserError(
                f"This topic was embedded by the model {self.model_name}, and {embedder.name} is "
                "another: set EMBEDDING_MODEL to that model, or to a copy of it"
            )

    def to_stored(self) -> list[Any]:
        return [self.wanted, self.unwanted, self.model_name, self.model_checksum, self.vectors]
