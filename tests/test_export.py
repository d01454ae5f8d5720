"""`export`: which rows it gives, and the files that it writes."""

import csv
import gzip
import json
from pathlib import Path

import duckdb
import pytest
import yaml

from dd_crawler.corpus.export import Export, Selection
from dd_crawler.corpus.writers import write
from dd_crawler.errors import UserError
from dd_crawler.export.cdr import shown_headers
from dd_crawler.extract.content.features import features_of
from dd_crawler.extract.content.main import PageBlocks
from tests.support.articles import article, paragraph
from tests.support.cli import ROOT, Cli, read_lines

SITE = "http://example.org"


def item(path, html, day=1, **more):
    url = path if "://" in path else SITE + path
    return {"url": url, "raw_content": html, "timestamp_crawl": f"2026-01-0{day}T00:00:00Z", **more}


def story(n, *more, **head):
    return article(f"Story {n}", paragraph(n), paragraph(-n - 1000), *more, **head)


@pytest.fixture
def exported(tmp_path):
    """Gives the rows by path, and what was left out."""

    def export(*items, **selection):
        (tmp_path / "worker-1_items.jl").write_text("".join(f"{json.dumps(i)}\n" for i in items))
        job = Export([tmp_path], Selection(**selection))
        return {row["url"].removeprefix(SITE): row for row in job.rows()}, job.left_out

    return export


def test_a_url_has_one_row_in_its_latest_version(exported):
    rows, _ = exported(item("/a", story(2), day=2), item("/a", story(1), day=1))
    assert [row["title"] for row in rows.values()] == ["Story 2"]


def test_copies_are_listed_under_the_canonical_url(exported):
    html = story(1, head='<link rel=canonical href="/stories/1">')
    rows, left_out = exported(*(item(path, html) for path in ("/?p=1", "/stories/1", "/1")))
    assert {url: row["copies"] for url, row in rows.items()} == {
        "/stories/1": [f"{SITE}/1", f"{SITE}/?p=1"]
    }
    assert left_out == {"copy": 2}


def test_pages_that_differ_only_in_a_stamp_are_copies(exported):
    stamped = (story(1, f"Read {n} times so far.", paragraph(7)) for n in (11, 12))
    rows, _ = exported(*map(item, ("/a", "/b"), stamped))
    assert list(rows) == ["/a"]


def test_products_on_one_template_are_no_copies_though_they_name_one_canonical_url(exported):
    head = '<link rel=canonical href="/">'
    pages = (article(f"Screw M{n}", paragraph(1), paragraph(2), head=head) for n in range(3))
    rows, _ = exported(*(item(f"/{n}", html) for n, html in enumerate(pages)))
    assert len(rows) == 3


def test_a_block_that_repeats_across_a_site_is_left_out(exported):
    appeal = paragraph("support our work")
    rows, _ = exported(*(item(f"/{n}", story(n, appeal)) for n in range(8)))
    alone, _ = exported(item("/0", story(0, appeal)))
    assert appeal in alone["/0"]["text"]
    assert not any(appeal in row["text"] for row in rows.values())
    assert paragraph(0) in rows["/0"]["text"]


def test_a_template_is_found_though_every_heading_is_the_name_of_the_site(exported):
    appeal = paragraph("support our work")
    pages = (story(n, appeal).replace(f"<h1>Story {n}", "<h1>The wiki") for n in range(8))
    rows, _ = exported(*(item(f"/{n}", html) for n, html in enumerate(pages)))
    assert [appeal in row["text"] for row in rows.values()] == [False] * 8


def test_many_views_of_one_article_do_not_make_its_text_a_template(exported):
    rows, _ = exported(*(item(f"/a?v={n}", story(1, paragraph(n + 50))) for n in range(9)))
    assert all(paragraph(1) in row["text"] for row in rows.values())


JUNK = {
    "noindex": item("/n", story(2, head="<meta name=robots content='noindex, follow'>")),
    "soft_404": item("/s", article("Page not found", "Sorry about that.")),
    "irrelevant": item("/i", story(3), metadata={"page_score": 0.2}),
}


@pytest.mark.parametrize("reason", JUNK)
def test_junk_is_left_out_and_counted(exported, reason):
    rows, left_out = exported(item("/a", story(1)), JUNK[reason], min_score=0.5)
    assert (list(rows), left_out) == (["/a"], {reason: 1})


def test_all_keeps_every_url(exported):
    rows, _ = exported(item("/a", story(1)), item("/b", story(1)), *JUNK.values(), keeps_all=True)
    assert len(rows) == 5


def test_an_article_about_errors_is_no_soft_404(exported):
    rows, _ = exported(item("/a", article("404 Not Found", *map(paragraph, range(6)))))
    assert list(rows) == ["/a"]


def test_rows_are_chosen_by_language_or_site(exported):
    german = (
        "Die Vögel kehren im Frühling an die Küste zurück und bauen dort ihre Nester. Nach einem "
        "Monat können die Jungen fliegen, aber sie werden noch lange von den Eltern gefüttert. Im "
        "Spätsommer beginnt die weite Reise in den Süden, auf der sich viele nicht ausruhen."
    )
    items = item("/en", story(1)), item("http://de.other.org/", article("Vögel", german))
    assert list(exported(*items, languages=("de",))[0]) == ["http://de.other.org/"]
    assert list(exported(*items, sites=("example.org",))[0]) == ["/en"]


def test_items_of_cdr_2_are_read(exported):
    old = {"url": f"{SITE}/a", "raw_content": story(1), "timestamp": 1_500_000_000_000}
    rows, _ = exported(old | {"extracted_metadata": {"page_score": 0.9}})
    assert (rows["/a"]["fetched_at"][:10], rows["/a"]["score"]) == ("2017-07-14", 0.9)


def test_bad_lines_and_a_torn_end_are_counted_and_skipped(tmp_path):
    lines = [json.dumps(item("/a", story(1))), "{", "[1]", json.dumps(item("/b", story(2))), ""]
    torn = gzip.compress(json.dumps(item("/c", story(3))).encode())[:-40]
    (tmp_path / "items.jl.gz").write_bytes(gzip.compress("\n".join(lines).encode()) + torn)
    job = Export([tmp_path / "items.jl.gz"], Selection())
    assert (len(list(job.rows())), job.left_out) == (2, {"bad_line": 3})


def test_changes_are_those_of_the_latest_run(exported, tmp_path):
    (tmp_path / "runs.jl").write_text('{"format": 1, "started": "2026-01-02T00:00:00+00:00"}\n')
    endings = {"/gone": "http_404", "/flaky": "http_503"}
    (tmp_path / "worker-1.log.jl").write_text(
        "".join(
            json.dumps({"time": 1767400000, "url": SITE + path, "reason": reason}) + "\n"
            for path, reason in endings.items()
        )
    )
    first = [item(path, story(n)) for n, path in enumerate(["/same", "/edited", *endings])]
    second = [item("/same", story(0, links=["/x"]), 3), item("/edited", story(9), 3)]
    rows, _ = exported(*first, *second, item("/new", story(8), 3), changes_only=True)
    changes = {path: row["change"] for path, row in rows.items()}
    assert changes == {"/edited": "changed", "/new": "new", "/gone": "gone"}


def test_a_failed_export_leaves_the_earlier_one_and_nothing_else(tmp_path):
    def rows():
        yield {"url": "a"}
        raise UserError("It broke")

    (tmp_path / "corpus.jsonl").write_text("earlier")
    with pytest.raises(UserError):
        write(tmp_path / "corpus.jsonl", rows(), ["url"])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize("name", ["c.parquet", "c.jsonl", "c.jsonl.gz", "c.csv"])
def test_duckdb_loads_the_export_of_a_released_folder(tmp_path, name):
    out = ROOT / "tests/released/0.1.0/out"
    Cli(tmp_path).run("export", out, "-o", name, "--all")
    loaded = duckdb.sql(f"SELECT url, score FROM '{tmp_path / name}'").fetchall()
    items = read_lines(out / "worker-1_items.jl.gz")
    assert loaded == [(item["url"], item["metadata"]["page_score"]) for item in items]


def test_many_items_are_shared_among_processes_and_the_ending_counts_them(tmp_path):
    lines = (json.dumps(item(f"/{n}", story(n % 600))) for n in range(1100))
    (tmp_path / "items.jl").write_text("\n".join(lines))
    said = Cli(tmp_path).run("export", "items.jl", "-o", "c.jsonl").stdout
    assert "Wrote 600 documents" in said
    assert "500 copies" in said
    assert len({row["title"] for row in read_lines(tmp_path / "c.jsonl")}) == 600


def test_crawled_text_stays_text_in_cells_file_names_and_front_matter(exported, tmp_path):
    title = "=1+1\n---\nx: y"
    rows, _ = exported(item("/..%2F..%2Fetc", article(title, paragraph(1))))
    (row,) = rows.values()
    write(tmp_path / "c.csv", [row], list(row))
    write(tmp_path / "pages", [row], list(row))
    with (tmp_path / "c.csv").open(encoding="utf-8-sig") as file:
        assert next(csv.DictReader(file))["title"] == "'=1+1 --- x: y"
    (page,) = (tmp_path / "pages/example.org").iterdir()
    assert next(yaml.safe_load_all(page.read_text()))["title"] == row["title"]


def test_a_folder_that_is_no_earlier_export_is_never_replaced(tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(UserError, match="name a new folder"):
        write(Path(tmp_path), [], [])


def test_a_copy_that_passes_the_filters_stands_for_one_that_does_not(exported):
    rows, _ = exported(
        item("http://a.org/", story(1)), item("/a", story(1)), sites=("example.org",)
    )
    assert list(rows) == ["/a"]


def test_a_page_with_no_prose_has_the_language_of_its_host(exported):
    names = "<ul><li>Table des types<li>Description de la configuration<li>Notes</ul>"
    rows, _ = exported(*(item(f"/{n}", story(n)) for n in range(8)), item("/list", names))
    assert rows["/list"]["language"] == "en"


ODD_ITEMS = {
    "a lone surrogate": item("/a", story(1, "Kept \ud800"), title="\udc00"),
    "one in JSON-LD": item(
        "/a",
        story(1, "Kept", head='<script type="application/ld+json">{"author":"\\ud800"}</script>'),
    ),
    "deep nesting": item("/a", "<div>" * 100_000 + "Kept"),
    "a score that is no number": item(
        "/a", story(1, "Kept"), metadata={"page_score": float("nan")}
    ),
    "only text": {"url": f"{SITE}/a", "timestamp": 1, "text": "Kept"},
    "fields of other types": item("/a", story(1, "Kept"), metadata="", response_headers=[1]),
}


@pytest.mark.parametrize("kind", ODD_ITEMS)
def test_an_odd_item_keeps_its_text(exported, tmp_path, kind):
    rows, _ = exported(ODD_ITEMS[kind])
    write(tmp_path / "c.jsonl", rows.values(), [])
    assert "Kept" in read_lines(tmp_path / "c.jsonl")[0]["text"]


def test_a_page_on_which_the_extractor_fails_keeps_all_its_text(exported, monkeypatch):
    monkeypatch.setattr(PageBlocks, "main_content", lambda *_: 1 / 0)
    rows, _ = exported(item("/a", story(1, "<script>hidden()</script>")))
    assert paragraph(1) in rows["/a"]["text"]
    assert "hidden" not in rows["/a"]["text"]


def test_a_page_that_the_classifier_fails_on_does_not_harm_those_beside_it(exported, monkeypatch):
    def failing_on_story_2(pages):
        assert "Story 2" not in [title for *_, title in pages]
        return features_of(pages)

    stories = [item(f"/{n}", story(n)) for n in (1, 2, 3)]
    before, _ = exported(*stories)
    monkeypatch.setattr("dd_crawler.extract.content.main.features_of", failing_on_story_2)
    rows, _ = exported(*stories)
    assert [path for path in before if rows[path] != before[path]] == ["/2"]
    assert paragraph(2) in rows["/2"]["text"]


def test_an_impossible_date_is_none(exported):
    rows, _ = exported(item("/a", story(1, head="<meta name=date content=2024-02-31>")))
    assert rows["/a"]["published"] is None


def test_the_copy_of_a_page_that_has_gone_takes_its_place_in_the_changes(exported, tmp_path):
    (tmp_path / "runs.jl").write_text('{"format": 1, "started": "2026-01-02T00:00:00+00:00"}\n')
    visit = {"time": 1767400000, "url": f"{SITE}/a", "reason": "http_410"}
    (tmp_path / "worker-1.log.jl").write_text(json.dumps(visit))
    rows, _ = exported(item("/a", story(1)), item("/a/print", story(1)), changes_only=True)
    assert {path: row["change"] for path, row in rows.items()} == {"/a": "gone", "/a/print": "new"}


def test_duckdb_loads_items_whose_servers_spell_headers_differently(tmp_path):
    spellings = ([b"content-type", b"etag"], [b"Content-Type", b"ETag"], [b"CONTENT-TYPE", b"Etag"])
    lines = ({"headers": shown_headers((name, [b"x"]) for name in names)} for names in spellings)
    (tmp_path / "items.jl").write_text("\n".join(map(json.dumps, lines)))
    loaded = duckdb.sql(f"SELECT headers FROM read_json_auto('{tmp_path}/items.jl')").fetchall()
    assert loaded == [({"Content-Type": "x", "ETag": "x"},)] * 3
