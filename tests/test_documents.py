"""PDFs and plain text as pages."""

import asyncio
import hashlib
import json
import os
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from warcio.archiveiterator import ArchiveIterator

from dd_crawler.documents.options import DocumentOptions
from dd_crawler.documents.reader import PdfReader, UnreadableError
from dd_crawler.extract.content import pages
from dd_crawler.extract.document import DocumentInfo, DocumentPage
from dd_crawler.extract.page import Page
from tests.support.articles import article, paragraph
from tests.support.cli import Cli
from tests.support.pdf import encrypted, pdf
from tests.support.web import Reply, Web, page

PAPER = pdf(
    "Arctic terns\nThey fly from pole to pole.",
    "They nest on sand.",
    links=["/cited"],
    info="/Title (On terns) /Author (The observatory) /CreationDate (D:20240131120000Z)",
)
LONG = pdf(*["Terns fly far.\n" * 15] * 3000)
UNREADABLE = {
    "/locked.pdf": (encrypted(), "pdf_encrypted"),
    "/scan.pdf": (pdf("", "2"), "pdf_no_text"),
    "/torn.pdf": (PAPER[:60], "pdf_broken"),
}
BODIES = {
    "/paper.pdf": (PAPER, "application/pdf"),
    "/download?id=1": (pdf("A download"), "application/octet-stream"),
    "/as-html": (pdf("Called HTML"), "text/html"),
    "/blob": (b"\0" * 30_000, "application/octet-stream"),
    "/binary.txt": (b"\0\1\2", "text/plain"),
    **{path: (body, "application/pdf") for path, (body, _) in UNREADABLE.items()},
}


def served(body, kind):
    return Reply(body, headers={"Content-Type": kind})


def read(*pdfs, meanwhile=None, **settings):
    """Each one's text or reason, from one reader."""

    async def read_all():
        reader, results = PdfReader(), []
        for body in pdfs:
            reading = asyncio.ensure_future(reader.read(body, DocumentOptions.read(settings)))
            if meanwhile and results == ["first"]:
                process = reader._idle[0]
                await asyncio.sleep(0)
                meanwhile(process)
            try:
                results.append((await reading)[0])
            except UnreadableError as error:
                results.append(str(error))
        await reader.close()
        return results

    return asyncio.run(read_all())


def test_a_real_pdf_has_its_words_whole():
    (text,) = read(Path("/usr/share/doc/libtasn1-doc/libtasn1.pdf").read_bytes())
    assert "Abstract Syntax Notation One" in text
    assert not {"\r", "\ufffe"} & set(text)


def test_a_pdf_beyond_a_limit_gets_a_reason_and_the_next_is_read():
    assert read(PAPER, pdf("next"), PDF_MAX_PAGES=1) == ["pdf_too_long", "next"]
    assert read(LONG, pdf("next"), PDF_TIMEOUT=0.1) == ["pdf_too_slow", "next"]


def test_a_crash_costs_only_its_pdf():
    def crash(process):
        os.kill(process.pid, signal.SIGSEGV)

    assert read(pdf("first"), LONG, pdf("next"), meanwhile=crash) == ["first", "pdf_broken", "next"]


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("See http://a.org/x. Or (http://a.org/y), or <http://a.org/z>", ["x", "y", "z"]),
        ("[it](http://a.org/Tern_(bird)) http://a.org/?a=1&copy=2", ["Tern_(bird)", "?a=1&copy=2"]),
        ('<a href="x">no link</a><base href="/b/"><meta http-equiv=refresh content="0;url=y">', []),
    ],
)
def test_the_urls_in_a_text_are_its_links_and_its_markup_is_text(text, paths):
    document = DocumentPage("http://a.org/notes.txt", text, DocumentInfo(""))
    assert list(document.links) == [f"http://a.org/{path}" for path in paths]
    assert (document.html, document.refresh) == (text, None)


def test_a_url_that_a_pdf_breaks_across_lines_is_followed_only_whole():
    info = DocumentInfo("", links={"http://a.org/long-name": ""})
    document = DocumentPage("http://a.org/a.pdf", "http://a.org/long-\nname", info)
    assert list(document.links) == ["http://a.org/long-name"]


def test_a_large_pages_content_is_extracted_off_the_event_loop():
    large = Page("http://a.org/", article("Terns", *map(paragraph, range(500))))

    async def extract():
        extracting = asyncio.ensure_future(pages.content_of(large))
        await asyncio.sleep(0)
        return extracting.done(), (await extracting).text

    was_done_at_once, text = asyncio.run(extract())
    assert not was_done_at_once
    assert paragraph(250) in text


def test_a_crawl_loads_neither_the_extractor_nor_pdfium():
    code = (
        "import sys, dd_crawler.spiders.base, dd_crawler.documents.middleware; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "dd_crawler.extract.content.main", "pypdfium2"} & set(loaded)


class Crawled:
    """One focused crawl that saves files and writes a WARC."""

    def __init__(self, cli, web):
        self.cli = cli
        pages = {path: served(*reply) for path, reply in BODIES.items()}
        front = page(*BODIES, "/notes.txt", "/dead.pdf")
        pages |= {"/": front, "/cited": page(), "/noted": page()}
        self.site = site = web.site(pages)
        self.notes = f"Café notes\n\n<b>Terns</b> are at {site('/noted')}.\n"
        pages["/notes.txt"] = served(self.notes.encode("cp1252"), "text/plain; charset=latin-1")
        settings = {"FILES_STORE": "files", "WARC_FILE": "all.warc", "DOWNLOAD_MAXSIZE": 20_000}
        arguments = ("-a", "keywords=terns")
        self.worker = cli.crawl([site("/")], *arguments, spider="deepdeep", ITEM_TEXT=1, **settings)
        self.items = {item["url"].removeprefix(site("")): item for item in cli.items()}


@pytest.fixture(scope="module")
def crawled(tmp_path_factory, shared_redis):
    shared_redis.client.flushall()
    cli = Cli(tmp_path_factory.mktemp("documents"), REDIS_URL=shared_redis.url, DOWNLOAD_DELAY=0)
    with Web() as web:
        yield Crawled(cli, web)
    cli.close()


def test_documents_are_items_and_their_links_are_followed(crawled):
    documents = {"/paper.pdf", "/download?id=1", "/as-html", "/notes.txt"}
    assert crawled.items.keys() == {"/", "/cited", "/noted", *documents}
    assert crawled.items["/notes.txt"]["raw_content"] == crawled.notes
    assert crawled.items["/as-html"]["content_type"] == "application/pdf"
    assert crawled.items["/download?id=1"]["text"] == "A download"


def test_a_pdf_is_scored_by_its_text(crawled):
    scores = {path: item["metadata"].get("page_score", 0) for path, item in crawled.items.items()}
    assert scores["/paper.pdf"] > scores["/as-html"]


def test_one_download_serves_for_the_page_and_the_file(crawled):
    asked = Counter(crawled.site.paths)
    documents = [path for path, (body, _) in BODIES.items() if body.startswith(b"%PDF")]
    assert {asked[path] for path in documents} == {1}
    saved = {path.read_bytes() for path in (crawled.cli.folder / "files").iterdir()}
    assert saved >= {BODIES[path][0] for path in documents}
    (entry,) = crawled.items["/paper.pdf"]["objects"]
    assert entry["obj_stored_url"] == hashlib.sha256(PAPER).hexdigest().upper()
    assert entry in crawled.items["/"]["objects"]


def test_a_dead_link_to_a_pdf_is_requested_once(crawled):
    assert crawled.site.paths.count("/dead.pdf") == 1
    assert crawled.cli.outcomes()[crawled.site("/dead.pdf")] == ("failed", "http_404")


def test_what_cannot_be_read_has_a_reason_that_the_ending_shows(crawled):
    outcomes = crawled.cli.outcomes()
    for path, (_, reason) in UNREADABLE.items():
        assert outcomes[crawled.site(path)] == ("skipped", reason)
        assert f"({reason})" in crawled.worker.stderr
    for path in ("/blob", "/binary.txt"):
        assert outcomes[crawled.site(path)] == ("skipped", "not_a_page")


def test_the_warc_has_each_document_as_it_came(crawled):
    with (crawled.cli.folder / "all.warc.gz").open("rb") as file:
        bodies = [record.content_stream().read() for record in ArchiveIterator(file)]
    assert {PAPER, crawled.notes.encode("cp1252")} <= set(bodies)


def test_the_export_has_a_pdfs_title_author_and_date(crawled):
    (crawled.cli.folder / "one.jl").write_text(json.dumps(crawled.items["/paper.pdf"]))
    row = json.loads(crawled.cli.run("export", "one.jl", "--all", "-o", "-").stdout)
    described = row["title"], row["author"], row["published"]
    assert described == ("On terns", "The observatory", "2024-01-31")
    assert row["text"] == "Arctic terns\nThey fly from pole to pole.\n\nThey nest on sand."


def test_scrape_reads_a_pdf_also_when_pages_are_rendered(crawled):
    scraped = crawled.cli.run("scrape", crawled.site("/as-html"), "--markdown")
    assert scraped.stdout == "Called HTML\n"
    scraped = crawled.cli.run("scrape", crawled.site("/paper.pdf"), "--text", "--render", "browser")
    assert scraped.stdout.startswith("Arctic terns\n")


def test_documents_can_be_turned_off(crawled):
    refused = crawled.cli.start("scrape", crawled.site("/notes.txt"), DOCUMENTS_ENABLED=0)
    assert "(not_a_page)" in refused.error()
