"""The main-content extractor, on a real manual and on pages of any shape."""

from pathlib import Path

import pytest
import turbohtml
from hypothesis import given, settings
from hypothesis import strategies as st

from dd_crawler.extract.content.classifier import log_odds, shipped_weights
from dd_crawler.extract.content.features import features_of
from dd_crawler.extract.content.main import PageBlocks, classify
from dd_crawler.extract.content.metadata import metadata_of
from tests.support.articles import article, paragraph

MANUAL = Path("/usr/share/doc/postgresql-doc-15/html")
URL = "http://example.org/a/b"


def content_of(html):
    return PageBlocks(turbohtml.parse(html)).main_content()


def test_an_article_keeps_its_paragraphs_and_loses_its_menus():
    text = content_of(article("Terns", paragraph(1), paragraph(2))).text
    assert f"{paragraph(1)}\n\n{paragraph(2)}" in text
    assert not any(chrome in text for chrome in ("Contact us", "All rights reserved"))


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ('<h2>Habits<a href="#habits">¶</a></h2>', "## Habits\n"),
        ("<ul><li>They dive for fish<li>They nest on sand</ul>", "- They dive for fish\n- They"),
        ("<table><tr><th>Kind<th>Span<tr><td>Arctic<td>80 cm</table>", "| Arctic | 80 cm |"),
        ("<pre>if tern:\n    dive()</pre>", "```\nif tern:\n    dive()\n```"),
        ('<p>There is more in <a href="c">the atlas</a> of birds.', "(http://example.org/a/c)"),
    ],
)
def test_structure_survives_in_markdown(html, markdown):
    assert markdown in content_of(article("Terns", paragraph(1), html, paragraph(2))).markdown(URL)


def test_a_table_that_lays_the_page_out_keeps_its_paragraphs_apart():
    html = f"<table><tr><td><h1>Terns</h1><p>{paragraph(1)}<p>{paragraph(2)}</table>"
    assert f"{paragraph(1)}\n\n{paragraph(2)}" in content_of(html).markdown(URL)


def test_a_page_that_is_all_in_noscript_is_read_but_a_notice_is_not():
    body = "".join(f"<p>{paragraph(n)}</p>" for n in range(4))
    text = content_of(f"<body><noscript>Enable scripts</noscript><noscript>{body}</noscript>").text
    assert paragraph(2) in text
    assert "Enable scripts" not in text


def test_a_real_manuals_page_keeps_its_text_and_code_but_not_its_navigation():
    markdown = content_of((MANUAL / "tutorial-join.html").read_text()).markdown(URL)
    assert "SELECT * FROM weather JOIN cities ON city = name;" in markdown
    assert "Thus far, our queries have only accessed one table at a time." in markdown
    assert "[Prev]" not in markdown


_PIECES = ["<p>", "</p>", "<td>", "<table>", "<a href=x>", "</a>", "<li>", "<h1>", "<pre>", "<br>"]
_PIECES += ["<noscript>", "<x-y>", "<frameset>", "<svg>", "</div>", "<div>", "word ", " ", "é\0"]


@settings(max_examples=150)
@given(st.lists(st.sampled_from(_PIECES), max_size=25).map("".join))
def test_any_markup_gives_only_words_that_the_page_has(html):
    content = content_of(html)
    assert content.text.count("word") <= html.count("word")
    assert content.markdown(URL).count("word") == content.text.count("word")


@pytest.mark.parametrize(
    "head",
    [
        '<meta name=author content="A. Writer"><meta property="article:published_time" '
        'content="2024-01-31T08:00:00Z">',
        '<script type="application/ld+json">{"@graph": [{"datePublished": "2024-01-31", '
        '"author": [{"name": "A. Writer"}]}]}</script>'
        '<script type="application/ld+json">{</script>',
    ],
)
def test_the_date_and_author_come_from_meta_tags_or_json_ld(head):
    found = metadata_of(turbohtml.parse(head), URL)
    assert (found.published, found.author) == ("2024-01-31", "A. Writer")


@pytest.mark.parametrize(
    ("page", "passages"),
    [
        ("sql-selectinto", ["## SELECT INTO\n", "`UNLOGGED`", "INTO films_recent FROM films"]),
        ("contrib-dblink-close", ["dblink_close(text cursorname", "SELECT dblink_connect("]),
        ("rules-materializedviews", ["REFRESH MATERIALIZED VIEW sales_summary", "file_fdw;"]),
        ("sql-comment", ["COMMENT ON\n{\n  ACCESS METHOD", "COMMENT ON VIEW my_view IS"]),
        ("rules-materializedviews", ["ORDER BY word <-> 'caterpiler'", "cost=11583.61"]),
        ("infoschema-sql-features", ["contains information about which formal features"]),
        ("functions-math", ["| Operator Description Example(s) |"]),
    ],
)
def test_a_manuals_headings_terms_examples_and_cells_are_all_kept(page, passages):
    markdown = content_of((MANUAL / f"{page}.html").read_text()).markdown(URL)
    assert [passage for passage in passages if passage not in markdown] == []
    assert "[Prev]" not in markdown


@pytest.mark.parametrize("page", ["wal", "high-availability", "logicaldecoding-walsender"])
def test_a_short_chapter_starts_with_its_title_and_has_no_pager(page):
    html = (MANUAL / f"{page}.html").read_text()
    text = " ".join(content_of(html).text.split())
    assert text.startswith(PageBlocks(turbohtml.parse(html)).title)
    assert "Home" not in text


def test_a_list_that_is_all_of_its_section_is_kept():
    assert "input row description" in content_of((MANUAL / "spi-spi-fnumber.html").read_text()).text


def test_a_heading_is_no_template_for_having_the_words_of_a_menu_entry():
    def blocks(name):
        menu = "<nav><ul><li><a href=/terns>Terns</a><li><a href=/gulls>Gulls</a></ul></nav>"
        body = f"<main><h1><a href=#top>{name}</a></h1>{paragraph(len(name))}</main>"
        return PageBlocks(turbohtml.parse(f"<title>{name}</title>{menu}{body}"))

    template = set(blocks("Auks").hashes())
    assert blocks("Terns").main_content(template).markdown(URL).startswith("# Terns\n")


def pages_of_all_sizes():
    manual = [path.read_text() for path in sorted(MANUAL.glob("*.html"))[::40]]
    return [PageBlocks(turbohtml.parse(html)) for html in ("One", *manual, "", "<h1>Two</h1>")]


def test_a_pages_odds_do_not_depend_on_the_pages_that_share_its_arrays():
    pages, weights = [page for page in pages_of_all_sizes() if page.blocks], shipped_weights()
    alone = [odds for page in pages for odds in log_odds(page.features(), weights)]
    shared = features_of([(page.blocks, page.containers, page.title) for page in pages])
    assert log_odds(shared, weights).tolist() == pytest.approx(alone, abs=1e-4)


def test_pages_that_are_classified_together_get_the_content_that_they_get_alone():
    classify(together := pages_of_all_sizes())
    alone = [page.main_content().text for page in pages_of_all_sizes()]
    assert [page.main_content().text for page in together] == alone


def test_a_list_of_files_is_kept_whole():
    names = ["blob", "broken.pdf", "crc-doc.1.0.pdf", "gpl.txt", "libtasn1.pdf", "mislabelled"]
    entries = "".join(f'<li><a href="{name}">{name}</a></li>' for name in names)
    html = f"<title>Listing for /</title><h1>Listing for /</h1><hr><ul>{entries}</ul><hr>"
    assert content_of(html).text.split()[3:] == names


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ("<h2>1.&nbsp;Habits</h2>", "## 1. Habits"),
        (
            "<p><b>Note:&nbsp;</b>they<em> </em>dive <em>a</em><em>b</em>",
            "**Note:** they dive *a*b",
        ),
        ("<p>They nest in <em><code>HOME</code></em><code>/a</code> too", "`HOME`* `/a` too"),
        ("<p>Press <kbd>g</kbd><kbd>o</kbd> to see them fly", "`g` `o` to"),
        ("<pre><code>fly</code><code>()</code></pre>", "fly()"),
        ("<p>They fly <s>far.</s>Very far, some 10<sup>5</sup> km", "far.Very far, some 10^5 km"),
        ('<p>See <a href="javascript:go()">the map</a> of their routes', "See the map of"),
        (
            "<table><tr><th>Kind<th colspan=2>Span<tr><td rowspan=2>Arctic<td>75<td rowspan=2>cm"
            "<tr><td>85</table>",
            "| Kind | Span |  |\n| --- | --- | --- |\n| Arctic | 75 | cm |\n|  | 85 |  |",
        ),
    ],
)
def test_markdown_has_no_html_left_in_it(html, markdown):
    assert markdown in content_of(article("Terns", paragraph(1), html, paragraph(2))).markdown(URL)
