"""A pretrained sentence-embedding model, run by onnxruntime."""

import logging
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

import numpy as np
from cachetools import LRUCache
from xxhash import xxh3_64

from dd_crawler.errors import UserError
from dd_crawler.focus.model.classifier import cause_of
from dd_crawler.focus.model.evidence import VECTOR_SIZE, compress
from dd_crawler.focus.model.words import Array

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2@751bff37182d3f1213fa05d7196b954e230abad9"

# Where a model's network may be, in order of preference: 8-bit weights run twice as fast.
_NETWORKS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_SUBJECTS = """history and wars; politics and government; sport and games; food and cooking;
    travel, countries and cities; business and finance; computers and software; health and medicine;
    animals and plants; science and research; art and design; books and language; film and
    television; music; religion and philosophy; law and crime; education; engineering and transport;
    a person's life and career; shopping and products; contact details, terms and privacy; weather,
    land and sea; mathematics; news and events""".split(";")  # noqa: SIM905
_NAME_TOKENS = 12
_CACHED_NAMES = 100_000
# New link names that may be embedded: this many at the start, and then this many for each page.
_MOST_CREDIT, _NAMES_PER_PAGE = 5000, 4
_MOST_NAMES_AT_ONCE = 1000
_TOKENS_PER_RUN = 512  # larger batches are no faster, and take more memory
_CHARACTERS_PER_TOKEN = 12  # at most; the rest of a text is not even tokenized


class Embedder:
    """`checksum` is of the model's files, so that workers can tell that they have the same."""

    def __init__(self, name: str, network: Path, tokenizer: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        self.name, self.files = name, (network, tokenizer)
        self.checksum = _checksum(network, tokenizer)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1  # a worker is one core
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
        self._inputs = [one.name for one in self._session.get_inputs()]
        self._tokenizer = Tokenizer.from_file(str(tokenizer)).compile()
        # What all texts' embeddings have in common says nothing of a topic, so it is removed.
        common = self._run([self._tokens(subject, 16) for subject in _SUBJECTS]).mean(0)
        self._common = _unit(common)
        self._projection = None
        if len(common) != VECTOR_SIZE:
            normal = np.random.RandomState(0).standard_normal  # its numbers never change
            self._projection = normal((len(common), VECTOR_SIZE)).astype(np.float32)
        self._names: LRUCache[str, bytes] = LRUCache(_CACHED_NAMES)
        self._credit = _MOST_CREDIT

    @classmethod
    def load(cls, name: str = "") -> Self:
        """`name` is a folder, or a model on the Hugging Face hub with an optional `@revision`."""
        name = name or DEFAULT_MODEL
        files = fetch_model(name)
        try:
            return cls(name, *files)
        except Exception as error:
            raise UserError(
                f"Cannot run the embedding model {name} ({cause_of(error)}): set EMBEDDING_MODEL "
                "to a sentence-transformers model in ONNX form"
            ) from None

    def embed(self, texts: Sequence[str], most_tokens: int) -> Array:
        """A row of length 1 for the start of each text."""
        tokens = [self._tokens(text, most_tokens) for text in texts]
        vectors = np.zeros((len(texts), len(self._common)), np.float32)
        # Texts of like length run together, so that little of the work goes on padding.
        order = sorted(range(len(texts)), key=lambda n: -len(tokens[n]))
        while order:
            longest = len(tokens[order[0]])
            rows = order[: max(1, _TOKENS_PER_RUN // longest)]
            rows = [n for n in rows if len(tokens[n]) > 0.7 * longest]
            vectors[rows] = self._run([tokens[n] for n in rows])
            order = order[len(rows) :]
        vectors -= np.outer(vectors @ self._common, self._common)
        return _unit(vectors if self._projection is None else vectors @ self._projection)

    def embed_names(self, names: list[str], pages: int, scores: Callable[[], Array]) -> list[bytes]:
        """Each link name's compressed embedding, or b"" if it was left out.

        Each page pays for a few new names. If there are more, those with the best `scores` go.
        """
        self._credit = min(_MOST_CREDIT, self._credit + pages * _NAMES_PER_PAGE)
        places = {name: n for n, name in enumerate(names) if name and name not in self._names}
        new = list(places)
        if len(new) > (most := min(self._credit, _MOST_NAMES_AT_ONCE)):
            best = np.argsort(-scores()[list(places.values())])[:most]
            new = [new[n] for n in best]
        if new:
            self._credit -= len(new)
            vectors = compress(self.embed(new, _NAME_TOKENS))
            self._names.update(zip(new, map(bytes, vectors), strict=True))
        return [self._names.get(name, b"") for name in names]

    def _tokens(self, text: str, most: int) -> list[int]:
        text = text[: most * _CHARACTERS_PER_TOKEN].encode(errors="replace").decode()
        encoding = self._tokenizer.encode(
            text, padding=None, truncation=None, encode_special_tokens=True
        )
        ids = list(encoding.ids)
        return ids if len(ids) <= most else ids[: most - 1] + ids[-1:]  # the last marks the end

    def _run(self, tokens: list[list[int]]) -> Array:
        ids = np.zeros((len(tokens), max(map(len, tokens))), np.int64)
        mask = np.zeros_like(ids)
        for row, own in enumerate(tokens):
            ids[row, : len(own)], mask[row, : len(own)] = own, 1
        given = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {name: given[name] for name in self._inputs})[0]
        sums = np.einsum("btd,bt->bd", states, mask.astype(np.float32))  # mean pooling
        return _unit(sums)


def fetch_model(name: str) -> tuple[Path, Path]:
    """The network's and the tokenizer's files, which are downloaded if they are not yet here."""
    name = name or DEFAULT_MODEL
    folder = Path(name).expanduser()
    is_local = folder.is_dir() or name.count("/") != 1 or name[0] in "./~"
    return _in_folder(folder) if is_local else _from_hub(name)


def _unit(vectors: Array) -> Array:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9))


def _checksum(*files: Path) -> str:
    digest = xxh3_64()
    for path in files:
        with path.open("rb") as file:
            while chunk := file.read(2**20):
                digest.update(chunk)
    return digest.hexdigest()


def _in_folder(folder: Path) -> tuple[Path, Path]:
    for network in _NETWORKS:
        if (folder / network).is_file() and (folder / _TOKENIZER).is_file():
            return folder / network, folder / _TOKENIZER
    raise UserError(
        f"There is no embedding model in {folder}: set EMBEDDING_MODEL to a folder with "
        f"{_TOKENIZER} and model.onnx, or to OWNER/NAME on the Hugging Face hub"
    )


def _from_hub(name: str) -> tuple[Path, Path]:
    """A model that is in the hub's cache is used without any request."""
    # Its telemetry would make a request even then.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.errors import RemoteEntryNotFoundError

    repository, _, revision = name.partition("@")

    def files(is_cached: bool) -> tuple[Path, Path]:
        def get(file: str) -> Path:
            return Path(
                hf_hub_download(
                    repository, file, revision=revision or None, local_files_only=is_cached
                )
            )

        tokenizer = get(_TOKENIZER)
        absent = FileNotFoundError if is_cached else RemoteEntryNotFoundError
        for network in _NETWORKS:
            try:
                return get(network), tokenizer
            except absent:
                continue
        raise FileNotFoundError("it has no ONNX file")

    try:
        try:
            return files(is_cached=True)
        except FileNotFoundError:
            logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
            # This fails at once with no network, where a download would retry for half a minute.
            get_hf_file_metadata(hf_hub_url(repository, _TOKENIZER, revision=revision or None))
            return files(is_cached=False)  # with the library's progress bars
    except Exception as error:
        raise UserError(
            f"Cannot download the embedding model {repository} ({cause_of(error)}): check the "
            f"name and the network, or set EMBEDDING_MODEL to a folder with its {_TOKENIZER} and "
            "ONNX file, or use keywords"
        ) from None
