"""Walls, logout links, forms, credentials files, keys and cookies, without a crawl."""

import asyncio
import json
from urllib.parse import parse_qsl

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dd_crawler.errors import UserError
from dd_crawler.extract.page import Page
from dd_crawler.extract.walls import is_login_url, is_login_wall
from dd_crawler.fetch.cookies import Cookies
from dd_crawler.login.accounts import Account, read_accounts
from dd_crawler.login.forms import find_login_form
from dd_crawler.login.logouts import is_logout_text, is_logout_url, logout_keys, logout_links
from dd_crawler.login.redaction import redacted, without_parameters
from dd_crawler.login.vault import Vault

SITE = "https://example.org"
ACCOUNT = Account(f"{SITE}/login", "ann", "pässword")
BOX = "<form method=post><input name=user><input type=password name=pass></form>"


def test_login_urls():
    yes = """/login /users/sign_in /accounts/login/?next=/a /wp-login.php?redirect_to=x /Login.aspx
        /ucp.php?mode=login /w/index.php?title=Special:UserLogin&returnto=A /session/new
        /oauth2/v2.0/authorize?x=1 /wiki/Special:UserLogin /login;jsessionid=1 /login/index.php"""
    no = "/ /blog/how-to-login /login/help /loginov /docs/login-guide.html /signing /?q=a+login"
    assert [path for path in yes.split() if not is_login_url(SITE + path)] == []
    assert [path for path in no.split() if is_login_url(SITE + path)] == []
    assert is_login_url("https://sso.example.org/?to=a") and not is_login_url("https://login.gov/")


@pytest.mark.parametrize(
    ("status", "path", "html", "is_wall"),
    [
        (200, "/a", BOX, True),
        (200, "/a", f"<title>Anmelden</title><a href=/>Home</a>{BOX}", True),
        (200, "/a", f"<a href=/>Home</a>You must be logged in to see this{BOX}", True),
        (403, "/a", BOX, True),
        (403, "/a", "Forbidden", False),
        (200, "/login", BOX, False),
        (200, "/a", f"<h1>News</h1><a href=/b>More</a>{BOX}", False),
        (200, "/a", f"<h1>How to log in</h1>{'Words. ' * 400}{BOX}", False),
        (200, "/", f"<title>Sign in</title><a href=/about>About</a>{BOX}", False),
        (200, "/a", f"<title>Sign in or join</title>{BOX}<input type=password>", False),
    ],
)
def test_walls(status, path, html, is_wall):
    assert is_login_wall(status, Page(SITE + path, html)) is is_wall


def test_logout_urls():
    yes = """/logout /users/sign_out /LogOff.aspx /wp-login.php?action=logout&_wpnonce=1 /?logout=1
        /ucp.php?mode=logout&sid=1 /wiki/Special:UserLogout /abmelden /d%C3%A9connexion /salir
        /cerrar-sesion /index.php?route=account/logout /?r=/site/logout /session/destroy
        /logout?next=/ /api/doLogout /how-to-fix-a-flat-tyre/logout"""
    no = "/ /blog/outline /catalog-outlet /design-office /login?next=/logout /salir-de-copas"
    no += " /help/how-to-log-out-of-a-desktop.html"
    assert [path for path in yes.split() if not is_logout_url(SITE + path)] == []
    assert [path for path in no.split() if is_logout_url(SITE + path)] == []


def test_logout_texts():
    yes = "Log out|LOGOUT [ann]|Sign Off|» Abmelden|Cerrar sesión|Выйти|Выход (ann)"
    yes += "|ログアウト|退出登录|Çıkış yap|Not Ann? Sign out|Wyloguj się|Sair|로그아웃"
    no = "Log in|Blog outline|Exit strategies|Salir de copas|How to log out of a frozen desktop"
    assert [text for text in yes.split("|") if not is_logout_text(text)] == []
    assert [text for text in no.split("|") if is_logout_text(text)] == []


def test_a_logout_link_is_known_by_any_of_its_labels():
    html = """<a href=/a>A</a><a href=/a>Sign out</a><a href=/b><img alt="Log out"></a>
        <a href=/wiki/Logout>Logout</a>
        <a href=/c aria-label=Logout></a><a href=/>Log out</a><a href=#>Log out</a>
        <a href=/d>D</a><a href=/manual#exit>exit()</a>"""
    assert logout_links(Page(f"{SITE}/page", html)) == {f"{SITE}/{name}" for name in "abc"}


def test_one_logout_link_condemns_others_only_by_a_token():
    def weight(known, other):
        marks = logout_keys(SITE + known)
        return max(marks.get(name, 0) for name in logout_keys(SITE + other))

    assert weight("/?do=end&t=1a2b3c4d5e6f", "/?do=end&t=99ffeeddccbb") == 2
    assert weight("/?do=end&t=1a2b3c4d5e6f", "/?do=view&t=1a2b3c4d5e6f") == 0
    assert weight("/?page=7", "/?page=8") == 1
    assert weight("/page/7", "/page/8") == 0


def test_the_login_goes_in_the_box_before_the_password():
    html = """<form method=post><input name=news_email><input name=txtUser>
        <input type=password name=pw><input name=friend_name><button>Log in</button></form>"""
    assert dict(parse_qsl(find_login_form(Page(f"{SITE}/", html)).filled(ACCOUNT))) == {
        "txtUser": "ann",
        "pw": "pässword",
    }


def test_a_form_is_filled_as_a_browser_would():
    html = """<base href=/app/><form id=f action=in method=POST>
        <input type=hidden name=csrf value="a&amp;b"><input name=email style="display:none">
        <input name=realm value=main><input name=who autocomplete=username>
        <input type=PASSWORD name=pw><input type=checkbox name=remember_me>
        <input type=checkbox name=news><input name=off value=1 disabled type=hidden>
        <select name=lang><option>en<option value=de selected>Deutsch</select>
        <button name=do value=join>Register</button><button name=do value=enter>Log in</button>
        </form><input form=f type=hidden name=outer value=1>"""
    form = find_login_form(Page(f"{SITE}/", html, "cp1252"))
    assert (form.action, form.method, form.needs_browser) == (f"{SITE}/app/in", "POST", False)
    assert parse_qsl(form.filled(ACCOUNT), keep_blank_values=True, encoding="cp1252") == [
        *[("csrf", "a&b"), ("email", ""), ("realm", "main"), ("who", "ann"), ("pw", "pässword")],
        *[("remember_me", "on"), ("lang", "de"), ("outer", "1"), ("do", "enter")],
    ]


@pytest.mark.parametrize(
    "html",
    [
        "<form><input name=user><input type=password><input type=password></form>",
        "<form><input name=email><input type=password name=p><button>Sign up</button></form>",
        "<form><input name=email><input type=password autocomplete=new-password></form>",
        "<form action=/account/delete><input type=password name=p></form>",
        "<form><input name=email><button>Go</button></form>",
        "<title>Log in</title><form><input name=email><button>Subscribe</button></form>",
    ],
)
def test_no_other_form_is_taken_for_a_login(html):
    assert find_login_form(Page(f"{SITE}/a", html)) is None


_TAGS = "form|/form|form action='//[' method=post|input|input name|input type=password name=p"
_TAGS += "|input name=user|select name=s|option|textarea name=t|button name=b|a href=/x|div hidden"


@given(st.lists(st.sampled_from([f"<{tag}>" for tag in _TAGS.split("|")]) | st.text(max_size=5)))
def test_any_page_can_be_searched_for_a_form(parts):
    form = find_login_form(Page(f"{SITE}/login", "".join(parts)))
    if form and not form.needs_browser:
        assert ("p", "pässword") in parse_qsl(form.filled(ACCOUNT))


def test_credentials_keep_to_their_site_and_to_https():
    assert ACCOUNT.may_go_to("https://id.example.org/")
    assert not ACCOUNT.may_go_to("http://example.org/")
    assert not ACCOUNT.may_go_to("https://example.org.test/")
    plain = Account("http://example.org/", "a", "b")
    assert plain.may_go_to("http://example.org/")
    assert not plain.may_go_to("http://example.org/", coming_from=f"{SITE}/")
    assert "pässword" not in repr(ACCOUNT)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_credentials_file_as_people_write_it(tmp_path, encoding):
    text = '{"URL": " example.org/login ", "username": "änn", "password": 1.50}'
    (tmp_path / "f").write_text(text, encoding)
    assert read_accounts(tmp_path / "f") == [Account(f"{SITE}/login", "änn", "1.50")]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[{'password': 'hunter2'}]", "line 1, column 3"),
        ("[" * 100_000, "not JSON"),
        ('["hunter2"]', 'Entry 1 .* no "url"'),
        ('[{"url": "ftp://a:hunter2@b", "login": "a", "password": "b"}]', "not a web address"),
        ('[{"url": "a.org", "login": "a", "password": null}]', 'no "password"'),
        (json.dumps([{"url": "a.org", "login": n, "password": "hunter2"} for n in "ab"]), "second"),
    ],
)
def test_a_bad_credentials_file_is_explained_without_quoting_it(tmp_path, text, complaint):
    (tmp_path / "f").write_text(text)
    with pytest.raises(UserError, match=complaint) as raised:
        read_accounts(tmp_path / "f")
    assert "hunter2" not in str(raised.value)


def test_a_key_file_and_its_text_are_the_same_key(tmp_path, monkeypatch):
    monkeypatch.delenv("DD_CRAWLER_KEY", raising=False)
    monkeypatch.setenv("DD_CRAWLER_KEY_FILE", str(tmp_path / "keys/key"))
    encrypted = Vault().encrypt(["secret"])
    assert Vault().decrypt(encrypted) == ["secret"]
    monkeypatch.setenv("DD_CRAWLER_KEY", (tmp_path / "keys/key").read_text())
    assert Vault().decrypt(encrypted) == ["secret"]


def test_cookies_keep_their_reach_from_one_worker_to_another():
    async def move():
        first, second = Cookies(), Cookies()
        given = ['a="x y"', "b=2; Domain=example.org", "c=3; Path=/in; Secure"]
        first.store("https://www.example.org/", given)
        foreign = {"name": "d", "value": "4", "domain": "example.com"}
        second.replace("example.org", [*first.export("example.org"), foreign])
        urls = ("https://www.example.org/in", "http://www.example.org/in", f"{SITE}/")
        return [second.header_for(url) for url in (*urls, "https://example.com/")]

    assert asyncio.run(move()) == ['c=3; a="x y"; b=2', 'a="x y"; b=2', "b=2", ""]


@pytest.mark.parametrize(
    ("given", "clean"),
    [("?s=KEY", ""), ("?s=KEY&a=1", "?a=1"), ("?a=1&s=KEY", "?a=1"), (";s=KEY?a=1", "?a=1")],
)
def test_a_link_loses_the_sessions_cookie(given, clean):
    cookie = {"value": "0123456789abcdef", "httpOnly": True}
    url = f"{SITE}/a{given}".replace("KEY", cookie["value"])
    assert without_parameters(url, "password", [cookie]) == f"{SITE}/a{clean}"


@pytest.mark.parametrize(
    ("password", "given", "clean"),
    [
        ("secret", "Your password is <b>secret</b>.", "Your password is <b>***</b>."),
        ("secret", "<th>Passwort:</th>\n<td>secret</td>", "<th>Passwort:</th>\n<td>***</td>"),
        ("secret", '<input value="secret" type=password>', '<input value="***" type=password>'),
        ("1234", '{"user_pwd": "1234", "id": 1234}', '{"user_pwd": "***", "id": 1234}'),
        ("secret", "A secret garden. Password: secretary", None),
        ("password", '<input type="password" name="password"> Forgot your password?', None),
        ("hunter2", "hunter2, not hunter22", "***, not hunter22"),
        ("correcthorsebattery", "Hello correcthorsebattery", "Hello ***"),
        ("it's a key&1", "it&#039;s a key&amp;1 or it%27s+a+key%261", "*** or ***"),
    ],
)
def test_a_printed_password_is_redacted_and_ordinary_words_are_not(password, given, clean):
    assert redacted(given, password, []) == (clean or given)


def test_a_link_loses_a_password_that_is_an_ordinary_word():
    assert without_parameters(f"{SITE}/?q=cat&pass=cat", "cat", []) == f"{SITE}/?q=cat"
