"""From the user's arguments to a model that is ready to score."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from dd_crawler.errors import UserError
from dd_crawler.scoring.classifier import Classifier, cause_of
from dd_crawler.scoring.deepdeep import DeepDeepModel
from dd_crawler.scoring.examples import Examples
from dd_crawler.scoring.focus import KIND, Aim, Focus
from dd_crawler.scoring.keywords import split_keywords
from dd_crawler.scoring.model_files import Stored
from dd_crawler.scoring.unpickling import read_plainly
from dd_crawler.textfiles import open_text

_FILE_NAME = re.compile(r"[^,]*\.(txt|csv|tsv|lst)|[.~]*/[^,]*", re.IGNORECASE)
_LONGEST_KEYWORDS = 1_000_000


@dataclass
class Wishes:
    """What one worker was told. With nothing, `focus` takes the seeds for examples."""

    focus: Focus
    classifier: Classifier | None
    examples: Examples

    def clash_with(self, aim: Aim) -> str | None:
        """The argument that a crawl with this aim was not started with, if there is one."""
        own = self.focus.aim
        if own.keywords and set(own.keywords) != set(aim.keywords):
            return "keywords"
        if own.examples and own.examples != aim.examples:
            return "examples"
        return "page_clf" if self.classifier and aim.has_topic and aim.learns_topic else None


def read_wishes(given: dict[str, str], examples: Examples) -> Wishes:
    """`given` has the `deepdeep` spider's arguments."""
    if "page_clf" in given and ("keywords" in given or "examples" in given):
        raise UserError("page_clf scores pages by itself: leave out keywords and examples, or it")
    if "classifier_input" in given and "page_clf" not in given and "clf" not in given:
        raise UserError("classifier_input describes a page classifier: give -a page_clf=FILE too")
    learn = given.get("learn", "0" if "clf" in given else "1").lower()
    if learn not in ("0", "1", "false", "true", "no", "yes"):
        raise UserError(f"The argument learn cannot be {learn!r}: give 1 or 0")
    learns = learn in ("1", "true", "yes")
    if not learns and "clf" not in given:
        raise UserError("learn=0 needs a link model to use as it stands: give -a clf=FILE")

    keywords = read_keywords(given["keywords"]) if "keywords" in given else []
    if keywords and all(word.startswith("-") for word in keywords) and not examples.wanted:
        raise UserError("Every keyword counts against: add some that are wanted, or examples")
    if examples.labels and not examples.wanted and not keywords:
        raise UserError("Every example is unwanted: add some that are wanted, or keywords")
    classifier = None
    if "page_clf" in given:
        classifier = Classifier.load(given["page_clf"], given.get("classifier_input", "text"))
    aim = Aim(keywords, examples.labels, has_classifier=bool(classifier))
    aim.from_seeds = not (aim.has_topic or classifier or "clf" in given)
    focus = (
        _start_from(load_link_model(given["clf"]), aim, learns) if "clf" in given else Focus(aim)
    )
    if learns and not (classifier or focus.aim.has_topic):
        raise UserError("learn=1 needs pages to be scored: give page_clf, keywords or examples")
    if examples.lessons:
        focus.learn(examples.lessons)
    return Wishes(focus, classifier, examples)


def _start_from(model: Focus, aim: Aim, learns: bool) -> Focus:
    """A saved link model, under the topic that is given now, or else under its own."""
    if not aim.has_topic and not (aim.has_classifier and learns and model.aim.has_topic):
        model.aim = replace(model.aim, learns_links=learns, learns_topic=learns)
        model.aim.has_classifier = aim.has_classifier
        return model
    focus = Focus(replace(aim, learns_links=learns), model.given)
    focus.links, model.links.lifts = model.links, focus.lifts
    return focus


def load_link_model(path: str) -> Focus:
    """Ours or deep-deep's. None of the file's code is run."""
    try:
        loaded = read_plainly(Path(path).expanduser().read_bytes())
        if Stored.is_ours(loaded):
            return Focus.restore(Stored.from_plain(loaded, KIND, path))
        if not (isinstance(loaded, dict) and "Q" in loaded):
            raise UserError(f"{path} is not a link model: if it scores pages, give it as page_clf")
        return Focus(Aim(), DeepDeepModel.from_file(loaded))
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
