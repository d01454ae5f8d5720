"""`train` and `explain`."""

import json

import pytest

from dd_crawler.errors import UserError
from dd_crawler.focus.config import read_config
from dd_crawler.focus.model.classifier import PageClassifier
from dd_crawler.focus.model.fitting import TrainingSet
from dd_crawler.focus.model.reasons import explain_links
from dd_crawler.focus.training.labelled import read_labelled
from dd_crawler.focus.training.links import learn_from_items
from tests.support.topical import features_of, harvest, magazine, prose


def test_a_classifier_is_trained_from_folders_tables_and_urls_and_explains_a_page(cli, web):
    site = web.site(magazine(30) | {"/odd": "<a href=/0>\x1b[2Jnest</a> <a href=/1>oven</a>"})
    for label, subject in (("wanted", "birds"), ("unwanted", "cars")):
        (cli.folder / "pages" / label).mkdir(parents=True)
        for number in range(3):
            (cli.folder / "pages" / label / f"{number}.txt").write_text(prose(subject, -number - 1))
    (cli.folder / "more.csv").write_text(
        f"URL;Label\n{site('/0')};1\n{site('/1')};0\n{site('/x')};0"
    )
    (cli.folder / "more.jl").write_text(json.dumps({"text": prose("food"), "label": False}))

    trained = cli.run("train", "pages", "pages", "more.csv", "more.jl")
    assert "4 wanted pages and 5 others" in trained.stdout
    assert "Precision 1.00 and recall 1.00" in trained.stdout
    assert "http_404" in trained.stderr
    classifier = PageClassifier.load(str(cli.folder / "page_clf.joblib"))
    wanted, other = classifier.score([prose("birds", 7), prose("food", 7)], ["", ""])
    assert wanted > 0.7 > 0.3 > other

    shown = cli.run("explain", site("/odd"), "-a", "page_clf=page_clf.joblib").stdout
    assert shown.index(site("/0")) < shown.index("Worst links") < shown.index(site("/1"))
    assert "anchor words +" in shown
    assert "\x1b" not in shown


def test_the_measures_are_of_pages_that_the_model_did_not_see():
    pages = TrainingSet()
    for number in [*range(60)] * 2:  # labels that mean nothing, and every page twice
        pages.add(prose("cars", number), number % 2 == 0)
    _, quality = pages.fit(0.5)
    assert pages.left_out == 60
    assert quality.precision < 0.7


@pytest.mark.parametrize(
    ("content", "wanted", "expected"),
    [
        (
            '\ufefftext,label\r\n"a, b\nc",Yes\r\n,\r\nd,no\r\n',
            (),
            [("a, b\nc", True), ("d", False)],
        ),
        ("label\thtml\nbirds\t<p>a</p>\ncars\t<p>b</p>", ("birds",), [("a", True), ("b", False)]),
        ('{"text": "a", "label": 1}\n\n{"text": "b", "label": 0}\n{"te', (), [("a", 1), ("b", 0)]),
        ("text,label\na,birds", (), "--wanted"),
        ("a,1\nb,0", (), "line 2 .* needs `label`"),
        ("text,label\na, b,1", (), "Line 2 .* more cells"),
        ('{"text": "a", "label": 1}\n[1]\n', (), "Line 2 .* not a JSON object"),
    ],
)
def test_tables_are_read_as_saved_or_refused_with_the_line(tmp_path, content, wanted, expected):
    (tmp_path / "table.csv").write_bytes(content.encode())
    pages = read_labelled(tmp_path / "table.csv", set(wanted))
    if isinstance(expected, str):
        with pytest.raises(UserError, match=expected):
            list(pages)
    else:
        assert [(page.text, page.is_wanted) for page in pages] == expected


@pytest.mark.parametrize("given", [{}, {"keywords": "bird, feather"}])
def test_a_link_model_is_learnt_from_items_by_their_scores_or_by_a_topic(tmp_path, given):
    pages = {f"http://example.org{path}": html for path, html in magazine(120).items()}
    items = [
        {"url": url, "raw_content": html, "metadata": {"parent": "x", "page_score": harvest([url])}}
        for url, html in pages.items()
    ]
    paths = [tmp_path / "a.jl", tmp_path / "b.jl"]
    for number, path in enumerate(paths):
        path.write_text("".join(f"{json.dumps(item)}\n" for item in items[number::2]))
    model, followed = learn_from_items(paths, read_config(given))
    assert (model.pages_learnt, followed > 80) == (120, True)
    unseen = features_of(
        "<a href=/a>diesel tyre</a> <a href=/b>chick flock</a> <a href=/c>oven</a>"
    )
    best, second, _ = explain_links(model, unseen, 0)
    assert (best.anchor, best.score > 1.3 * second.score) == ("chick flock", True)
