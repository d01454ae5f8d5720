import codecs
import gzip

import pytest

from dd_crawler.errors import UserError
from dd_crawler.extensions.pipeline import _load
from tests.support.cli import ROOT
from tests.support.web import page

TROUBLE = """
import sqlite3, sys
from scrapy.exceptions import DropItem
from beside import MARK

database = sqlite3.connect(":memory:")  # usable only in the thread that made it

async def later(item):
    return item | {"later": True}

def process_item(item):
    database.execute("select 1")
    item["metadata"]["mark"] = MARK
    match item["url"].rpartition("/")[2]:
        case "raises": item.clear(); 1 / 0
        case "exits": sys.exit()
        case "stops": next(iter(()))
        case "text": return "text"
        case "drops": raise DropItem("no")
        case "async": return later(item)
    return item
"""


def test_the_example(cli, web):
    text = "Write to ann@example.org. <style>p {}</style>" + "word " * 30
    site = web.site({"/": page("/long"), "/long": page(text=text, title="A title")})
    example = ROOT / "examples/pipeline.py"
    worker = cli.crawl([site("/")], ITEM_TEXT=1, PIPELINE_FILE=example, WARC_FILE="a.warc.gz")

    [item] = cli.items()
    assert item["title"] == "A title"
    assert item["text"].startswith("Write to [hidden]. word")
    assert "ann@" not in item["raw_content"]
    assert item["metadata"]["words"] == 33
    assert cli.outcomes()[site("/")] == ("skipped", "item_dropped")
    assert "raw_content" not in worker.stderr
    archive = gzip.decompress((cli.folder / "a.warc.gz").read_bytes())
    assert archive.count(b"WARC-Type: response") == 1


def test_an_exception_loses_no_page(cli, web):
    names = ["/raises", "/exits", "/stops", "/text", "/drops", "/async"]
    site = web.site({"/": page(*names)} | dict.fromkeys(names, page(text="kept")))
    (cli.folder / "own").mkdir()
    (cli.folder / "own/trouble.py").write_text(TROUBLE)
    (cli.folder / "own/beside.py").write_text("MARK = 7")
    worker = cli.crawl([site("/")], PIPELINE_FILE="own/trouble.py")

    items = {item["url"].removeprefix(site.url): item for item in cli.items()}
    assert {path: item["metadata"]["mark"] for path, item in items.items()} == {"/": 7, "/async": 7}
    assert items["/async"]["later"]
    broken = [site(path) for path in names[:4]]
    assert {cli.outcomes()[url] for url in broken} == {("failed", "exception")}
    assert "ZeroDivisionError" in worker.stderr
    assert "raw_content" not in worker.stderr

    cli.run("retry", "dd_crawler")
    (cli.folder / "own/trouble.py").write_text("def process_item(item): return item")
    cli.crawl(PIPELINE_FILE="own/trouble.py")
    assert set(broken) < set(cli.urls())


def test_a_missing_file_stops_the_crawl_before_any_fetch(cli, web):
    site = web.site({"/": page()})
    assert (
        "Cannot read PIPELINE_FILE no.py" in cli.worker([site("/")], PIPELINE_FILE="no.py").error()
    )
    assert site.hits == []


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def process_item(item)", r"SyntaxError: .*line 1"),
        ("\nimport missing_module", r"No module named 'missing_module', line 2"),
        ("def process(item): pass", r"define `process_item\(item\)`"),
        ("def process_item(item, spider): pass", r"define `process_item\(item\)`"),
    ],
)
def test_a_file_that_cannot_be_used(tmp_path, source, message):
    (tmp_path / "p.py").write_text(source)
    with pytest.raises(UserError, match=message):
        _load(tmp_path / "p.py")


def test_a_file_saved_on_windows(tmp_path):
    source = "def process_item(item):\r\n    return {'name': 'café'}\r\n"
    (tmp_path / "p.py").write_bytes(codecs.BOM_UTF8 + source.encode())
    assert _load(tmp_path / "p.py")({}) == {"name": "café"}
