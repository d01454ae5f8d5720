"""The flags of `run` for logins and files."""

import io
import subprocess

import pytest

from dd_crawler.commands.run import _accounts, _file_kinds
from dd_crawler.errors import UserError
from dd_crawler.media.options import MediaOptions
from tests.support.members import KEY, LOGIN, PASSWORD, Members, write_credentials
from tests.support.web import Reply, page


def test_login_takes_its_password_from_standard_input_and_gets_earlier_walls(
    cli, web, redis_server
):
    members = Members(web)
    cli.run("run", members("/"), env=KEY)
    assert not members.private_urls & set(cli.urls())
    login = ("--login", members("/login"), LOGIN)
    run = cli.start("run", *login, env=KEY, popen={"stdin": subprocess.PIPE})
    run.popen.communicate(f"{PASSWORD}\n".encode())
    run.wait()
    assert members.private_urls <= set(cli.urls())
    stored = [path.read_bytes() for path in cli.folder.rglob("*") if path.is_file()]
    assert not any(b"c0rrect" in content for content in stored)


def test_logins_names_a_file_and_files_are_saved_in_the_folder(cli, web):
    members = Members(web)
    served = {"/a.csv": "text/csv", "/b.png": "image/png", "/c.docx": "application/msword"}
    site = web.site({p: Reply(p, headers={"Content-Type": t}) for p, t in served.items()})
    site.pages["/"] = page("/a.csv", "/c.docx") + "<img src=/b.png>"
    write_credentials(cli, members("/login"))
    flags = ("--logins", "logins.json", "--files", "csv,images")
    cli.run("run", members("/"), site("/"), *flags, env=KEY)
    assert members.private_urls <= set(cli.urls())
    assert {path.read_text() for path in cli.folder.glob("out/files/*")} == {"/a.csv", "/b.png"}


@pytest.mark.parametrize(
    ("typed", "has_images", "has", "lacks"),
    [
        (["*.PDF"], False, ".pdf", ".png"),
        (["documents", "zip"], False, ".zip", ".png"),
        (["images"], True, ".png", ".pdf"),
        (["all"], True, ".pdf", ".all"),
    ],
)
def test_kinds_of_files(typed, has_images, has, lacks):
    options = MediaOptions.read(_file_kinds(typed))
    assert options.files_images == has_images
    assert has in options.endings
    assert lacks not in options.endings


@pytest.mark.parametrize("typed", ["", "out/files", "https://a.example", "image", "document"])
def test_what_is_no_kind_of_file_is_refused(typed):
    with pytest.raises(UserError, match="--files cannot be"):
        _file_kinds([typed])


@pytest.mark.parametrize(
    ("logins", "seeds", "words"),
    [
        ([["https://a.example", "ann"]], ["-"], "cannot share standard input"),
        ([["ann@a.example", "https://a.example"]], [], "not a web address"),
        ([["https://a.example", "ann"], ["https://a.example/b", "bob"]], [], "two accounts"),
        ([["https://a.example", "ann"], ["https://b.example", "bob"]], [], "got no password"),
    ],
)
def test_bad_logins_are_refused(logins, seeds, words, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("one password\n"))
    with pytest.raises(UserError, match=words):
        _accounts(logins, seeds)
