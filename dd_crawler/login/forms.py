"""Finding the login form on a page, and filling it in as a browser would."""

import re
from dataclasses import dataclass
from urllib.parse import urlencode

from turbohtml import Element

from dd_crawler.extract.page import Page
from dd_crawler.extract.walls import LOGIN_WORDS, PASSWORD_INPUT, is_login_url
from dd_crawler.login.accounts import Account
from dd_crawler.login.logouts import is_logout_url
from dd_crawler.urls import resolve

_NAMES_USER = re.compile(r"user|login|mail|account|name|nick|ident|member|^log$|^id$", re.I)
_OTHER_PURPOSE = re.compile(
    r"regist|sign[ _-]?up|create|join|subscri|newsletter|reset|forgot|search|delete|cancel"
    r"|inscri|comment",
    re.IGNORECASE,
)
_REMEMBER = re.compile(r"remember|persist|stay|keep|autologin", re.IGNORECASE)
_TEXT_TYPES = ("text", "email", "tel", "number")
_BUTTONS = "button:not([type]), button[type=submit i], input[type=submit i], input[type=image i]"
_HIDDEN_STYLE = re.compile(r"display: *none|visibility: *hidden|left: *-\d{3}")


def _get(node: Element, name: str) -> str:
    return node.attr(name) or ""


def _type(node: Element) -> str:
    return _get(node, "type").lower() or "text"


def _words(node: Element) -> str:
    named = (_get(node, name) for name in ("name", "id", "value", "action", "aria-label"))
    return " ".join((*named, "" if node.tag == "form" else node.text))


@dataclass(frozen=True)
class LoginForm:
    page: Page
    form: Element | None  # None where a script gathers the inputs
    user: Element | None
    password: Element | None  # None in the first of two steps

    @property
    def method(self) -> str:
        return _get(self.form, "method").upper() if self.form else ""

    @property
    def action(self) -> str | None:
        button = self._button()
        href = (button and _get(button, "formaction")) or (self.form and _get(self.form, "action"))
        return resolve(href, self.page.base) if href and href[0] != "#" else self.page.url

    @property
    def needs_browser(self) -> bool:
        if not (self.form and self.password and _get(self.password, "name") and self.action):
            return True
        is_plain = self.method or _get(self.form, "action").strip("#")
        return not is_plain and bool(self.page.tree.select("script"))

    @property
    def prefers_browser(self) -> bool:
        """Whether a browser may send something other than `filled`."""
        form = self.form
        return bool(form and (_get(form, "onsubmit") or "multipart" in _get(form, "enctype")))

    def _button(self) -> Element | None:
        buttons = self.form.select(_BUTTONS) if self.form else []
        return max(buttons, key=lambda button: _purpose(_words(button)), default=None)

    def filled(self, account: Account) -> str:
        """The URL-encoded fields: ours, the button's, and all others as the page set them."""
        assert self.form and self.password
        nodes = self.form.select("input, select, textarea")
        if form_id := _get(self.form, "id"):
            outside = self.page.tree.select("input[form]")
            nodes += [node for node in outside if _get(node, "form") == form_id]
        typed = {self.password: account.password}
        typed |= {self.user: account.login} if self.user else {}
        fields = [
            (name, value)
            for node in dict.fromkeys(nodes)
            if (name := _get(node, "name")) and "disabled" not in node.attrs
            if (value := typed.get(node, _preset(node))) is not None
        ]
        if (button := self._button()) and (name := _get(button, "name")):
            is_image = _type(button) == "image"
            pressed = [(f"{name}.x", "1"), (f"{name}.y", "1")]
            fields += pressed if is_image else [(name, _get(button, "value"))]
        encoding = "utf-8" if self.page.encoding.startswith("utf") else self.page.encoding
        return urlencode(fields, encoding=encoding, errors="xmlcharrefreplace")


def _preset(node: Element) -> str | None:
    """What a field that we do not type in sends, if anything."""
    if node.tag == "textarea":
        return node.text
    if node.tag == "select":
        option = node.select_one("option[selected]") or node.select_one("option")
        return (option.attr("value", option.text.strip()) or "") if option else None
    if _type(node) in ("checkbox", "radio"):
        prolongs = _type(node) == "checkbox" and _REMEMBER.search(_get(node, "name"))
        is_on = prolongs or "checked" in node.attrs
        return (node.attr("value", "on") or "") if is_on else None
    is_control = _type(node) in ("submit", "image", "button", "reset", "file")
    return None if is_control else _get(node, "value")


def _purpose(words: str) -> int:
    """Above 0 for words of logging in, below 0 for those of anything else."""
    return 2 * bool(LOGIN_WORDS.search(words.replace("_", " "))) - bool(
        _OTHER_PURPOSE.search(words)
    )


def _is_visible(node: Element) -> bool:
    """Honeypot fields are hidden, and must stay empty."""
    return not any(
        "hidden" in part.attrs or _HIDDEN_STYLE.search(_get(part, "style"))
        for part in (node, node.parent)
        if isinstance(part, Element) and part.tag != "form"
    )


def _text_inputs(scope: Element) -> list[Element]:
    return [n for n in scope.select("input") if _type(n) in _TEXT_TYPES and _is_visible(n)]


def _names_user(node: Element) -> int:
    hints = (_get(node, name) for name in ("name", "id", "type", "placeholder"))
    is_declared = "username" in _get(node, "autocomplete")
    return 2 * is_declared + any(map(_NAMES_USER.search, hints))


def _user_among(scope: Element, password: Element) -> Element | None:
    """Of equals, the last before the password: one form may span a page, with its other boxes."""
    places = {node: place for place, node in enumerate(scope.select("input"))}

    def rank(node: Element) -> tuple[int, bool, int]:
        ahead = places[password] - places[node]
        return _names_user(node), ahead > 0, -abs(ahead)

    return max(_text_inputs(scope), key=rank, default=None)


def _form_purpose(form: Element) -> int:
    buttons = [_purpose(_words(button)) for button in form.select(_BUTTONS)]
    return _purpose(_words(form)) + 3 * max(buttons, default=0)


def find_login_form(page: Page) -> LoginForm | None:
    """The likeliest login form. Those for registering, resetting or searching are passed over."""
    found: list[tuple[int, LoginForm]] = []
    for form in page.tree.select("form"):
        passwords = form.select(PASSWORD_INPUT)
        passwords = list(filter(_is_visible, passwords)) if len(passwords) > 1 else passwords
        inputs, purpose = _text_inputs(form), _form_purpose(form)
        if len(passwords) != 1 or purpose < 0 or len(inputs) > 3:
            continue
        if not purpose and "new-password" in _get(passwords[0], "autocomplete"):
            continue
        user = _user_among(form, passwords[0])
        password = passwords[0] if _is_visible(passwords[0]) else None
        if user or password:
            found.append((purpose + bool(user), LoginForm(page, form, user, password)))
    if found:
        return max(found, key=lambda pair: pair[0])[1]
    return _formless(page) or _first_step(page)


def _formless(page: Page) -> LoginForm | None:
    passwords = page.tree.select(PASSWORD_INPUT)
    if len(passwords) != 1 or page.tree.select_one(f"form {PASSWORD_INPUT}"):
        return None
    scope = passwords[0].parent
    while isinstance(scope, Element) and not _text_inputs(scope):
        scope = scope.parent
    user = _user_among(scope, passwords[0]) if isinstance(scope, Element) else None
    return LoginForm(page, None, user, passwords[0])


def _first_step(page: Page) -> LoginForm | None:
    """A lone field for a name is a login's only on a page that says so."""
    headings = " ".join((page.title, *(node.text for node in page.tree.select("h1, h2"))))
    if not (is_login_url(page.url) or LOGIN_WORDS.search(headings)) or not page.body:
        return None
    for scope in page.tree.select("form") or [page.body]:
        inputs = _text_inputs(scope)
        is_lone = len(inputs) == 1 and not scope.select_one(f"{PASSWORD_INPUT}, textarea")
        if is_lone and _names_user(inputs[0]) and _form_purpose(scope) >= 0:
            return LoginForm(page, scope if scope.tag == "form" else None, inputs[0], None)
    return None


def login_links(page: Page) -> list[str]:
    """Links that lead to a login page, by their URL or their short text."""
    return [
        url
        for url, node in page.links.items()
        if is_login_url(url) or (len(text := node.text.strip()) < 30 and LOGIN_WORDS.search(text))
        if not is_logout_url(url)
    ]
