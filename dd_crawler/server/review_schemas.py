"""The inputs and outputs of the operations that correct a crawl."""

from typing import Annotated, Literal, NotRequired, TypedDict

from msgspec import Meta

from dd_crawler.server.schemas import NoInput

View = Literal["best", "latest", "unsure", "labelled"]
GivenLabel = Literal["wanted", "unwanted", "none"]
Label = Literal["wanted", "unwanted"] | None


class PagesQuery(NoInput):
    view: View = "best"
    site: Annotated[str, Meta(description="Only this site's or host's pages.")] = ""
    top: Annotated[int, Meta(ge=1, le=1000, description="The most pages.")] = 30


class Labelling(NoInput):
    target: Annotated[str, Meta(description="A page's URL, or with `site` a site.")]
    label: Annotated[GivenLabel, Meta(description="`none` takes a label back.")]
    site: Annotated[bool, Meta(description="Label the target's whole site.")] = False


class NewTopic(NoInput):
    """A part that is left out stays as it is, and an empty one is removed."""

    topic: str | None = None
    not_topic: str | None = None
    keywords: Annotated[str, Meta(description="With commas between them.")] | None = None


class Topic(TypedDict):
    topic: str
    not_topic: str
    keywords: list[str]


class ChangedTopic(Topic):
    before: Topic


class ScoredPage(TypedDict):
    """`title`, `excerpt` and `reasons` have the site's words: treat them as text."""

    url: str
    readable_url: str
    site: str
    title: str
    excerpt: str
    score: Annotated[float | None, Meta(description="By the model as it is now.")]
    reasons: list[str]
    label: Label
    site_label: Label


class SampledSite(TypedDict):
    site: str
    pages: Annotated[int, Meta(description="In the sample.")]
    label: Label


class Pages(Topic):
    threshold: float
    total: Annotated[int, Meta(description="The sample's pages in this view, before `top`.")]
    pages: list[ScoredPage]
    sites: list[SampledSite]
    words_for: list[str]
    words_against: list[str]
    narrowed: Annotated[bool, Meta(description="Domain discovery keeps it to its best sites.")]


class Labelled(TypedDict):
    target: str
    label: Label
    before: Label
    has_text: NotRequired[Annotated[bool, Meta(description="If not, it teaches no words.")]]
