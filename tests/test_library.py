"""`crawl`, `scrape` and `read` from Python."""

import asyncio
import gzip
import json
import re
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dd_crawler
from dd_crawler.launcher.command import load
from dd_crawler.launcher.keywords import Keywords
from dd_crawler.library import keywords, scraping
from dd_crawler.library.child import plain
from dd_crawler.library.stored import SavedCursor, each_page_after, lines_after
from tests.support.cli import ROOT, Cli, read_lines
from tests.support.members import LOGIN, PASSWORD, Members
from tests.support.web import page, tree

PROSE = "The panels on the roof turn solar light into the power that the house uses all day. " * 4


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder and the home. Temporary files go into it too, if its path is short."""
    monkeypatch.chdir(tmp_path)
    with tempfile.TemporaryDirectory(dir="/tmp") as short:
        (tmp_path / "tmp").symlink_to(short)
        monkeypatch.setenv("TMPDIR", short)
        monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
        yield tmp_path


def files_in(folder):
    return [path.name for path in (*folder.iterdir(), *(folder / "tmp").iterdir())]


def keywords_of(command, monkeypatch) -> Keywords:
    monkeypatch.setenv("SCRAPY_SETTINGS_MODULE", "dd_crawler.settings")
    return load(command)[1]


def test_importing_the_package_imports_nothing_else(tmp_path):
    code = (
        "import sys; before = set(sys.modules); import dd_crawler; print(*{*sys.modules} - before);"
        "from dd_crawler import *; import dd_crawler.library.extraction;"
        "print('scrapy' in sys.modules)"
    )
    assert Cli(tmp_path).run(program=("-c", code)).stdout.split() == ["dd_crawler", "False"]


def test_no_submodule_can_replace_a_public_name():
    modules = {path.stem for path in Path(dd_crawler.__file__).parent.iterdir()}
    assert not modules & set(dd_crawler.__all__)


@pytest.mark.parametrize(
    ("command", "typed"),
    [
        ("run", keywords.CrawlKeywords),
        ("scrape", keywords.ScrapeKeywords),
        ("export", keywords.ReadKeywords),
    ],
)
def test_the_typed_keywords_are_the_commands_flags(command, typed, monkeypatch):
    assert set(keywords_of(command, monkeypatch).actions) == set(typed.__annotations__)


def test_keywords_parse_as_their_flags_do(monkeypatch):
    run = keywords_of("run", monkeypatch)
    given = {
        "output": Path("a b"),
        "topic": "-s is no flag here",
        "keywords": ("solar", "-toy"),
        "max_pages": 5,
        "delay": 0.5,
        "allow": re.compile("a,b", re.IGNORECASE),
        "deny": (pattern for pattern in ("-x", "y")),
        "text": False,
        "refresh": False,
        "warc": True,
        "settings": {"A": True, "B": {"c": [1]}, "C": None},
        "arguments": {"learn": 0},
    }
    flags = ["-o", "a b", "--topic=-s is no flag here", "--keywords", "solar, -toy"]
    flags += ["--max-pages", "5", "--delay", "0.5", "--allow", "(?i)a,b", "--deny=-x", "--deny=y"]
    flags += ["--no-text", "--warc", "-s", "A=1", "-s", 'B={"c": [1]}', "-a", "learn=0"]
    assert run.parse(plain(given, "options")) == run._parser.parse_args(flags)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"max_page": 3}, "did you mean max_pages"),
        ({"print_urls": True}, "no keyword print_urls"),
        ({"text": "no"}, "True or False"),
        ({"topic": ["a", "b"]}, "list for topic"),
        ({"max_pages": True}, "bool for max_pages"),
        ({"settings": ["A=1"]}, "takes a dict"),
        ({"login": ["https://a.example", "name"]}, "password"),
        ({"deny": b"x"}, "bytes"),
        ({"topic": object()}, "object"),
    ],
)
def test_keywords_of_the_wrong_kind_are_refused(given, words, monkeypatch):
    with pytest.raises(dd_crawler.UserError, match=words):
        keywords_of("run", monkeypatch).parse(plain(given, "options"))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"workers": 0}, "^workers cannot be 0"),
        ({"scope": "moon"}, "invalid choice: 'moon'"),
        ({"files": "pdf"}, "give output too"),
    ],
)
def test_bad_input_raises_the_commands_error_and_leaves_nothing(folder, web, options, words):
    site = web.site(tree(1))
    with pytest.raises(dd_crawler.UserError, match=words):
        list(dd_crawler.crawl(site("/0"), **options))
    assert files_in(folder) == ["tmp"]
    assert not site.hits


def test_a_crawl_with_no_page_raises_with_the_reason(folder, web, redis_server):
    crawl = dd_crawler.crawl(web.site({})("/"), settings={"REDIS_URL": redis_server.url})
    with pytest.raises(dd_crawler.UserError, match=r"No page could be crawled.*http_404"):
        crawl.wait()
    assert redis_server.client.keys() == []


def test_a_temporary_crawl_logs_in_says_what_is_missing_and_leaves_nothing(folder, web, caplog):
    members, outside = Members(web), web.site({})
    open_site = web.site({"/": page("/gone", outside("/"), title="Solar", text=PROSE)})
    crawl = dd_crawler.crawl(
        [members("/"), open_site("/")],
        login=(members("/login"), LOGIN, PASSWORD),
        workers=2,
        delay=0,
    )
    pages = {page.url: page for page in crawl}
    assert members.private_urls <= pages.keys()
    front = pages[open_site("/")]
    assert (front.title, front.language, front.depth, front.score) == ("Solar", "en", 0, None)
    assert PROSE.strip() in front.markdown
    assert front.links == [open_site("/gone"), outside("/")]
    assert crawl.ending.missing == {"failed/http_404": 1}
    assert crawl.ending.left_out["offsite"] == 1
    assert not crawl.ending.is_complete
    assert "Missing: 1 URL failed (http_404)" in caplog.text
    assert files_in(folder) == ["tmp"]


def test_a_resumed_crawl_yields_each_page_once_and_read_gives_the_export(folder, web):
    site = web.site({path: html + f"<p>{path}" for path, html in tree(30).items()})
    (folder / "solar.txt").write_text(PROSE)
    options = {"output": folder / "out", "examples": ["solar.txt"], "delay": 0}
    urls = []
    for found in dd_crawler.crawl(site("/0"), **options):
        urls.append(found.url)
        if len(urls) == 2:
            break

    async def resume():
        crawl = dd_crawler.crawl(site("/0"), **options)
        return [page async for page in crawl], crawl.ending

    rest, ending = asyncio.run(resume())
    assert sorted(urls + [page.url for page in rest]) == sorted(map(site, site.pages))
    assert all(0 <= page.score <= 1 for page in rest)
    assert (ending.stored, ending.is_complete) == (30, True)

    rows = dd_crawler.read("out", all=True)
    Cli(folder).run("export", "out", "--all", "-o", "corpus.jsonl")
    assert rows == read_lines(folder / "corpus.jsonl")
    assert (len(rows), rows[-1], rows[1:3]) == (30, list(rows)[-1], list(rows)[1:3])


def test_scrapes_share_a_process_and_a_sites_delay(web):
    site = web.site({f"/{n}": page(title=f"Page {n}") for n in range(5)})
    settings = {"DOWNLOAD_DELAY": 0.2, "RANDOMIZE_DOWNLOAD_DELAY": False}

    async def together():
        scrapes = (dd_crawler.scrape_async(site(f"/{n}"), settings=settings) for n in range(4))
        return await asyncio.gather(*scrapes)

    pages = asyncio.run(together())
    with pytest.raises(dd_crawler.UserError, match="Cannot scrape that URL"):
        dd_crawler.scrape("no url", settings=settings)
    pages.append(dd_crawler.scrape(site("/4"), settings=settings))
    assert [page.title for page in pages] == [f"Page {n}" for n in range(5)]
    assert [hit.path for hit in site.hits].count("/robots.txt") == 1
    assert site.hits[-1].started - site.hits[0].started >= 0.6

    for scraper in scraping._scrapers.values():  # as if idle
        scraper._child.close()
    assert dd_crawler.scrape(site("/0"), settings=settings).title == "Page 0"


def test_a_programs_first_scrapes_share_a_process_too(tmp_path, web):
    site = web.site(tree(1))
    code = f"import dd_crawler\nfor _ in range(2): dd_crawler.scrape({site('/0')!r})"
    script = f"import os; os.environ.pop('KMP_DUPLICATE_LIB_OK', 0)\n{code}"  # threadpoolctl's
    assert Cli(tmp_path).run(program=("-c", script)).stderr == ""
    assert [hit.path for hit in site.hits] == ["/robots.txt", "/0", "/0"]


def test_scrape_raises_for_a_bad_option(web):
    with pytest.raises(dd_crawler.UserError, match="RENDER"):
        dd_crawler.scrape(web.site({})("/"), render="by hand")


def test_read_refuses_a_folder_that_is_not_there(folder):
    with pytest.raises(dd_crawler.UserError, match="There is no nowhere"):
        dd_crawler.read("nowhere")


def test_the_examples_in_the_manual_run_as_one_script_with_no_main_guard(tmp_path, web):
    site = web.site({"/": page("/a", title="Front", text=PROSE), "/a": page(text=f"A. {PROSE}")})
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    script = "".join(blocks).replace("https://example.org", site.url)
    assert not re.search(r"https?://(?!127\.)", script)
    (tmp_path / "examples.py").write_text(script)
    printed = Cli(tmp_path).run(program=("-W", "error", "examples.py")).stdout
    promised = re.findall(r"print\(.*\)  # (.*)", script)
    assert len(promised) == 2
    assert set(promised) <= set(printed.splitlines())
    assert f"{site('/a')} 0." in printed
    assert printed.endswith(f"Front\n\n{[site('/a')]}\n")


def test_it_works_in_a_jupyter_kernel(folder, web, monkeypatch):
    from jupyter_client.manager import run_kernel

    site = web.site(tree(3))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("IPYTHONDIR", str(folder / "ipython"))
    monkeypatch.setenv("JUPYTER_PATH", str(Path(sys.prefix) / "share/jupyter"))
    cells = [
        f"import dd_crawler; seed = {site('/0')!r}",
        "print(len(list(dd_crawler.crawl(seed, delay=0))))",
        "async for page in dd_crawler.crawl(seed, max_pages=1): print(page.url)",
    ]
    messages = []
    with run_kernel(startup_timeout=120) as kernel:
        for cell in cells:
            reply = kernel.execute_interactive(cell, output_hook=messages.append, timeout=120)
            assert reply["content"]["status"] == "ok", reply["content"]
    printed = [m["content"] for m in messages if m["msg_type"] == "stream"]
    assert "".join(part["text"] for part in printed) == f"3\n{site('/0')}\n"


def append(folder, worker, data):
    with (folder / f"worker-{worker}_items.jl.gz").open("ab") as file:
        file.write(data)


@given(st.lists(st.tuples(st.integers(1, 3), st.integers(0, 4), st.integers(0, 5)), max_size=12))
def test_a_cursor_gives_each_line_once_however_files_grow(steps):
    """A step appends a member in two halves, and between them takes some lines."""
    written, taken, cursor = [], [], ""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for worker, count, wanted in steps:
            lines = [b"%d" % (len(written) + n) for n in range(count)]
            member = gzip.compress(b"".join(line + b"\n" for line in lines))
            append(folder, worker, member[:-3])
            for _, (line, after) in zip(range(wanted), lines_after(folder, cursor), strict=False):
                taken.append(line)
                cursor = after
            assert set(taken) <= set(written)
            append(folder, worker, member[-3:])
            written += lines
        taken += [line for line, _ in lines_after(folder, cursor)]
    assert sorted(taken) == sorted(written)


def test_pages_are_given_from_a_cursor(tmp_path):
    items = [{"url": f"http://a.localhost/{n}", "raw_content": f"<p>Page {n}"} for n in range(3)]
    append(tmp_path, 1, gzip.compress("".join(f"{json.dumps(item)}\n" for item in items).encode()))
    pages, cursors = zip(*each_page_after(tmp_path, ""), strict=True)
    assert [page.markdown for page in pages] == ["Page 0", "Page 1", "Page 2"]
    assert [page.markdown for page, _ in each_page_after(tmp_path, cursors[1])] == ["Page 2"]
    assert not list(each_page_after(tmp_path, cursors[2]))
    with pytest.raises(dd_crawler.UserError, match="no cursor"):
        list(each_page_after(tmp_path, "1.-2"))


def test_the_saved_cursor_begins_at_the_end_and_belongs_to_one_crawl(tmp_path):
    def unread(crawl_id):
        SavedCursor(tmp_path).open_for(crawl_id)
        return [line for line, _ in lines_after(tmp_path, SavedCursor(tmp_path).cursor)]

    append(tmp_path, 1, gzip.compress(b"by the command\n"))
    assert unread("one") == []
    append(tmp_path, 1, gzip.compress(b"new\n"))
    assert unread("one") == [b"new"]
    (tmp_path / "worker-1_items.jl.gz").unlink()
    assert unread("two") == []
    append(tmp_path, 1, gzip.compress(b"afresh\n"))
    assert unread("two") == [b"afresh"]
