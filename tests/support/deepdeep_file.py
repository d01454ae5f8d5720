"""Writing a file as deep-deep did, under scikit-learn 0.18 and the joblib of its day."""

import pickle
import zlib

import numpy as np


def _plain(value):
    return pickle.dumps(value, 2)[2:-1]


class Pickled(bytes):
    """Opcodes that are ready."""


def _encode(value):
    if isinstance(value, Pickled):
        return value
    if isinstance(value, np.ndarray):
        about = {"shape": value.shape, "order": "C", "dtype": value.dtype, "allow_mmap": True}
        wrapper = instance("joblib.numpy_pickle.NumpyArrayWrapper", **about)
        return wrapper + value.tobytes()
    if isinstance(value, dict):
        return b"}(" + b"".join(_encode(k) + _encode(v) for k, v in value.items()) + b"u"
    if isinstance(value, list | tuple):
        return b"(" + b"".join(map(_encode, value)) + (b"l" if isinstance(value, list) else b"t")
    return _plain(value)


def named(path):
    module, _, name = path.rpartition(".")
    return Pickled(f"c{module}\n{name}\n".encode())


def instance(path, **state):
    return Pickled(named(path) + b")\x81" + _encode(state) + b"b")


def hashing(preprocessor, analyzer, ngram_range, size):
    return instance(
        "sklearn.feature_extraction.text.HashingVectorizer",
        preprocessor=named(f"deepdeep.vectorizers.{preprocessor}"),
        analyzer=analyzer,
        ngram_range=ngram_range,
        n_features=size,
        binary=analyzer == "char",
        norm="l2",
        token_pattern=r"(?u)\b\w\w+\b",
    )


def write_deepdeep_file(path, weights, size, url="_clean_url", pages=False, **more):
    """`weights` of None makes an untrained model."""
    same_site = instance(
        "sklearn.preprocessing._function_transformer.FunctionTransformer",
        func=named("deepdeep.vectorizers._same_domain_feature"),
    )
    blocks = [hashing("_link_inside_text", "char", (3, 5), size), same_site]
    blocks.append(hashing(url, "char", (4, 5), size))
    regression = instance(
        "sklearn.linear_model.stochastic_gradient.SGDRegressor",
        coef_=weights,
        intercept_=None if weights is None else np.array([0.25]),
    )
    model = {
        "Q": instance(
            "deepdeep.qlearning.QLearner", clf_target=regression, initial_predictions=0.05
        ),
        "link_vectorizer": instance(
            "sklearn.pipeline.FeatureUnion", transformer_list=[("name", part) for part in blocks]
        ),
        "page_vectorizer": hashing("_html_text_lower", "word", (1, 1), size) if pages else None,
        **more,
    }
    path.write_bytes(zlib.compress(b"\x80\x03" + _encode(model) + b"."))
    return str(path)
