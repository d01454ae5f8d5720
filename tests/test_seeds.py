import pytest
from hypothesis import given
from hypothesis import strategies as st

from dd_crawler.errors import UserError
from dd_crawler.scope.seeds import read_pasted, read_seeds, seed_url
from dd_crawler.urls import resolve

BOTH = ["http://a.org/", "https://b.org/x,y"]


def read(tmp_path, text, encoding="utf-8", name="seeds.txt"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return list(read_seeds(str(tmp_path / name)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "http://a.org/\nhttps://b.org/x,y",
        "# mine\r\n\r\n  a.org  # first\r\nHTTPS://B.ORG/x,y \r\n",
        "URL\ra.org\rhttps://b.org/x,y\r",
        '"a.org"\n"https://b.org/x,y"\n',
        "http://a.org/, https://b.org/x,y\n",
        'name,url\n"A, Inc.",a.org\n,\nB,"https://b.org/x,y"\n',
        "Name;Website;Notes\nA;a.org;see c.org\nB;https://b.org/x,y;\n",
        "1\thttp://a.org\n2\thttps://b.org/x,y\n",
        'http://a.org/,first one\n"https://b.org/x,y",second\n',
        "a.org, https://b.org/x,y,\n",
        "http://a.org/,https://b.org/x,y",
        "http://a.org/\tA title\nhttps://b.org/x,y # a note\n",
        "My sites\n\nrank;site\n1;a.org\n2;https://b.org/x,y\n",
    ],
)
def test_files_as_people_save_them(tmp_path, caplog, text, encoding):
    assert read(tmp_path, text, encoding) == BOTH
    assert read_pasted(text) == (BOTH, [])
    assert not caplog.records


@pytest.mark.parametrize("text", ["a.org, b.org", "a.org,b.org", "a.org b.org", "a.org;b.org;"])
def test_hosts_on_one_line(text):
    assert read_pasted(text) == (["http://a.org/", "http://b.org/"], [])


@pytest.mark.parametrize("url", ["http://a.org/1,b.html", "http://a.org/?to=1,http://b.org/"])
def test_a_url_keeps_its_own_commas(url):
    assert read_pasted(url) == ([url], [])


def test_bad_lines_are_reported_by_number_and_the_rest_are_kept(tmp_path, caplog):
    text = "a.org\nftp://c.org/\nno url here\nhttp://me:hunter2@c.org/\nhttp://c.org/é\nbücher.de\n"
    assert read(tmp_path, text.replace("bücher", "xn--bcher-kva"), "cp1252") == [
        BOTH[0],
        "http://xn--bcher-kva.de/",
    ]
    assert [f"line {n}:" in record.message for n, record in enumerate(caplog.records, 2)] == [
        True
    ] * 4
    assert "hunter2" not in caplog.text


def test_columns_that_cannot_be_told_from_commas_in_urls_are_not_guessed(tmp_path):
    text = "http://a.org/1,2\nhttp://a.org/3,4\n"
    with pytest.raises(UserError, match="add a first line"):
        read(tmp_path, text)
    assert read(tmp_path, "url\n" + text) == text.split()
    assert read(tmp_path, text, name="seeds.csv") == ["http://a.org/1", "http://a.org/3"]


@pytest.mark.parametrize("text", ["", "# none\n", "url\n", "hello\n", "PK\3\4\0\0", "x" * 200_000])
def test_a_file_without_urls_is_an_error(tmp_path, text):
    with pytest.raises(UserError, match=r"seeds\.txt"):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "url"),
    [
        ("bücher.de/a b", "http://xn--bcher-kva.de/a%20b"),
        ("localhost:8000", "http://localhost:8000/"),
        ("[::1]", "http://[::1]/"),
    ],
)
def test_bare_hosts(text, url):
    assert seed_url(text) == url


@given(st.text('ab.:/,;"\t\n #htp', max_size=60) | st.text(max_size=40))
def test_any_file_gives_urls_or_a_clear_error(tmp_path, text):
    try:
        urls = read(tmp_path, text)
    except UserError as error:
        assert "\n" not in str(error)
    else:
        assert all(resolve(url) == url for url in urls)
