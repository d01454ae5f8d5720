"""From the user's arguments to a model that is ready to score."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from dd_crawler.errors import UserError
from dd_crawler.focus.model.classifier import PageClassifier, cause_of
from dd_crawler.focus.model.deepdeep import DeepDeepModel
from dd_crawler.focus.model.description import Description
from dd_crawler.focus.model.embedder import Embedder
from dd_crawler.focus.model.examples import Examples
from dd_crawler.focus.model.focus_model import FocusModel
from dd_crawler.focus.model.keywords import split_keywords
from dd_crawler.focus.model.model_files import StoredModel
from dd_crawler.focus.model.spec import TopicSpec
from dd_crawler.focus.model.storage import KIND, restore
from dd_crawler.focus.model.unpickling import load_data_only
from dd_crawler.textfiles import open_text

_FILE_NAME = re.compile(r"[^,]*\.(txt|csv|tsv|lst)|[.~]*/[^,]*", re.IGNORECASE)
_LONGEST_KEYWORDS = 1_000_000


@dataclass
class FocusConfig:
    """One worker's arguments, loaded. With no arguments, the seeds are the examples."""

    model: FocusModel
    classifier: PageClassifier | None
    examples: Examples
    embedder: Embedder | None = None

    def conflict_with(self, spec: TopicSpec) -> str | None:
        """The name of an argument that the running crawl, with this `spec`, has never had."""
        known = {*spec.digests().values(), *spec.earlier}
        for name, digest in self.model.spec.digests().items():
            if digest not in known:
                return name
        is_scored_without = spec.has_topic and spec.learns_topic and not spec.has_classifier
        return "page_clf" if self.classifier and is_scored_without else None

    def load_embedder(self, spec: TopicSpec, name: str) -> None:
        """Loads the model `name`, if `spec` has a description and none is loaded."""
        if spec.description:
            embedder = self.embedder or Embedder.load(name)
            spec.description.require(embedder)
            self.embedder = embedder


def build_config(
    given: dict[str, str], examples: Examples, embedding_model: str = ""
) -> FocusConfig:
    """`given` has the `deepdeep` spider's arguments."""
    if "page_clf" in given and ("keywords" in given or "examples" in given):
        raise UserError("page_clf scores pages by itself: leave out keywords and examples, or it")
    if "classifier_input" in given and "page_clf" not in given and "clf" not in given:
        raise UserError("classifier_input describes a page classifier: give -a page_clf=FILE too")
    if "not_topic" in given and "topic" not in given:
        raise UserError("not_topic narrows a topic: give --topic (-a topic=...) too")
    if "topic" in given:
        Description.check(given["topic"], given.get("not_topic", ""))
    learn = given.get("learn", "0" if "clf" in given else "1").lower()
    if learn not in ("0", "1", "false", "true", "no", "yes"):
        raise UserError(f"The argument learn cannot be {learn!r}: give 1 or 0")
    learns = learn in ("1", "true", "yes")
    if not learns and "clf" not in given:
        raise UserError("learn=0 needs a link model to use as it stands: give -a clf=FILE")

    keywords = read_keywords(given["keywords"]) if "keywords" in given else []
    has_wanted = examples.wanted or "topic" in given
    if keywords and all(word.startswith("-") for word in keywords) and not has_wanted:
        raise UserError("Every keyword counts against: add some that are wanted, or examples")
    if examples.labels and not has_wanted and not keywords:
        raise UserError("Every example is unwanted: add some that are wanted, or keywords")
    classifier = None
    if "page_clf" in given:
        classifier = PageClassifier.load(given["page_clf"], given.get("classifier_input", "text"))
    spec = TopicSpec(keywords, examples.labels, has_classifier=bool(classifier))
    embedder = None
    if "topic" in given:
        embedder = Embedder.load(embedding_model)
        spec.description = Description.embed(given["topic"], given.get("not_topic", ""), embedder)
    spec.from_seeds = not (spec.has_topic or classifier or "clf" in given)
    model = (
        _start_from(load_link_model(given["clf"]), spec, learns)
        if "clf" in given
        else FocusModel(spec)
    )
    if learns and not (classifier or model.spec.has_topic):
        raise UserError(
            "learn=1 needs pages to be scored: give topic, page_clf, keywords or examples"
        )
    if examples.updates:
        model.learn(examples.updates)
    config = FocusConfig(model, classifier, examples, embedder)
    config.load_embedder(model.spec, embedding_model)  # a saved model may bring a description
    return config


def _start_from(saved: FocusModel, spec: TopicSpec, learns: bool) -> FocusModel:
    """A saved link model, under the topic that is given now, or else under its own."""
    if not spec.has_topic and not (spec.has_classifier and learns and saved.spec.has_topic):
        saved.spec = replace(saved.spec, learns_links=learns, learns_topic=learns)
        saved.spec.has_classifier = spec.has_classifier
        return saved
    model = FocusModel(replace(spec, learns_links=learns), saved.deepdeep)
    model.links, saved.links.term_weights = saved.links, model.term_weights
    model.aim_links()
    return model


def load_link_model(path: str) -> FocusModel:
    """Loads a dd-crawler or deep-deep link model, without running any code in the file."""
    try:
        loaded = load_data_only(Path(path).expanduser().read_bytes())
        if StoredModel.is_ours(loaded):
            return restore(StoredModel.from_plain(loaded, KIND, path))
        if not (isinstance(loaded, dict) and "Q" in loaded):
            raise UserError(f"{path} is not a link model: if it scores pages, give it as page_clf")
        return FocusModel(TopicSpec(), DeepDeepModel.from_file(loaded))
    except UserError:
        raise
    except Exception as error:
        raise UserError(
            f"Cannot load the link model {path} ({cause_of(error)}): give a Q.joblib that "
            "deep-deep or `dd-crawler train links` saved"
        ) from None


def read_keywords(given: str) -> list[str]:
    """The argument is the keywords themselves, or the name of a file of them."""
    if _FILE_NAME.fullmatch(given) or (len(given.encode()) < 250 and Path(given).is_file()):
        with open_text(given, "keyword file") as file:
            path, given = given, file.read(_LONGEST_KEYWORDS + 1)
        if "\ufffd" in given or "\0" in given or len(given) > _LONGEST_KEYWORDS:
            raise UserError(f"{path} is not a short list in UTF-8: save the keywords as UTF-8 text")
    return split_keywords(given)
