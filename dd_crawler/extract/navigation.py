"""Where simple JavaScript goes, found without running it.

Only plain URLs are found. A script that computes its target is left to the browser.
"""

import re
from collections.abc import Iterable, Iterator

_MAX_SCRIPT_LENGTH = 5000  # characters; a longer one is an application, not a redirect
_MAX_SCRIPTS = 30
_MAX_CALL_DEPTH = 5
_MAX_STATEMENTS = 500

# Comments are dropped, and each string becomes its number in quotes, such as "0". After that no
# bracket or keyword within a string can mislead the patterns below.
_TOKEN = re.compile(
    r"""(?P<quote>["'`])(?P<string>(?:\\.|(?!(?P=quote))[^\\])*+)(?P=quote)?"""
    r"|/\*.*?(?:\*/|\Z)|(?://|<!--|^\s*-->)[^\n]*",
    re.DOTALL | re.MULTILINE,
)
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))", re.DOTALL)
_WINDOW = r"(?:(?:window|document|self|top|parent)\.)*"
_VALUE = r'(?P<value>"\d+"|[\w$]+)'
_GOES = rf"{_WINDOW}location(?:(?:\.href)?\s*=|\.(?:replace|assign)\s*\()\s*{_VALUE}"
_REDIRECT = re.compile(rf"{_GOES}\s*\)?")
# In a click handler, `frames.main.location` and the like count too.
_CLICK_GOES = re.compile(rf"(?<![\w$]){_GOES}(?=\s*(?:[;,)}}\n]|$))")
# `window.open`, and the usual names of a site's own wrappers, such as `openWin` and `goToPage`.
_OPENS = re.compile(
    r"(?<![\w$.])(?:(?:window|self|top|parent)\.)*(?:(?P<builtin>open)|(?i:go|nav|(?:mm_|new|show)?"
    r"(?:open|pop|go_?to|navigate|redirect|jump|win)\w*))\s*\(\s*"
    r'(?P<value>"\d+")(?=\s*[,)])'
)
_MAY_GO = re.compile(r"location|open|pop|go|nav|redirect|jump|win", re.IGNORECASE)
_JUMPS = re.compile(
    r"(?:location(?:\.href)?\s*=|(?:open|assign|replace)\()\s*[\w.\[\]]*\.value\b|MM_jumpMenu\("
)
_LIKE_A_URL = re.compile(r"^(?:https?:|\.{0,2})/|\w\.(?:[sx]?html?|php|aspx?|jsp|cfm|cgi)\b")
_MAY_REDIRECT = re.compile(r"location(?:(?:\.href)?\s*=(?!=)|\.replace|\.assign)")

_CONSTANT = re.compile(r'(?:var|let|const)\s+(?P<name>[\w$]+)\s*=\s*(?P<value>"\d+"|\d+)')
_FUNCTION = re.compile(r"function\s+(?P<name>[\w$]+)\s*\(\s*\)\s*(?P<body>\{.*\})", re.DOTALL)
_CALL = re.compile(r"(?P<name>[\w$]+)\s*\(\s*\)")
_ANONYMOUS = re.compile(r"(?:function\s*\([\w$]*\)|\(?[\w$]*\)?\s*=>)\s*(?P<body>.*)", re.DOTALL)
_TIMEOUT = re.compile(
    rf"{_WINDOW}setTimeout\s*\((?P<callback>.*?)(?:,\s*(?P<delay>[\w$]+)\s*)?\)", re.DOTALL
)
# The ways to run a function at once, or when the page has loaded.
_SOON = tuple(
    re.compile(pattern, re.DOTALL)
    for pattern in (
        rf"{_WINDOW}onload\s*=(?P<callback>.*)",
        rf'{_WINDOW}addEventListener\s*\(\s*(?P<event>"\d+")\s*,(?P<callback>.*?)(?:,\s*false)?\)',
        r"(?:\$|jQuery)(?:\(document\)\.ready)?\s*\((?P<callback>.*)\)",
        r"\((?P<callback>.*)\)\s*\(\)",
        r"[(!](?P<callback>.*)\(\)\)?",
    )
)
_BOUNDARY = re.compile(r"[(){}\[\];\n]")
# A line break ends no statement here: `if (x)` goes on in the next line, and so does `a +`.
_OPEN_ENDS = ("else", *"-+=,.?:&|>")
_HEAD = re.compile(r"(?:if|for|while|function)\b")
_CONTINUES = re.compile(r"\s*(?:[-+.?:&|{]|else\b)")
_MAY_LEAVE = re.compile(r"\b(?:return|throw)\b")


def click_targets(handler: str) -> Iterator[str]:
    """The hrefs that an `onclick` attribute or a `javascript:` URL opens."""
    if len(handler) > _MAX_SCRIPT_LENGTH or "${" in handler or not _MAY_GO.search(handler):
        return
    strings: list[str] = []
    code = _masked(handler, strings)
    for found in _CLICK_GOES.finditer(code):
        if found["value"][0] == '"':
            yield strings[int(found["value"][1:-1])]
    for found in _OPENS.finditer(code):
        call = code[found.start() : code.find(")", found.start()) + 1]
        arguments = re.findall(r'[(,]\s*"(\d+)"(?=\s*[,)])', call)
        texts = (strings[int(number)] for number in arguments)
        if found["builtin"]:
            yield strings[int(found["value"][1:-1])]
        elif href := next(filter(is_like_a_url, texts), None):
            yield href


def jumps_to_value(handler: str) -> bool:
    """Whether a `select` with this `onchange` opens the value of the chosen option."""
    return len(handler) <= _MAX_SCRIPT_LENGTH and bool(_JUMPS.search(handler))


def is_like_a_url(text: str) -> bool:
    return " " not in text and bool(_LIKE_A_URL.search(text))


def script_redirect(scripts: Iterable[str]) -> tuple[float, str] | None:
    """The delay in seconds and the href, if a page's scripts always go to another page.

    A redirect under a condition, or in a function that nothing calls, is not one.
    """
    short = [script for script in scripts if len(script) <= _MAX_SCRIPT_LENGTH][:_MAX_SCRIPTS]
    if not any(map(_MAY_REDIRECT.search, short)):
        return None
    reader = _RedirectReader(short)
    # Of two at the same moment, the later one cancels the earlier.
    return min(reversed(reader.redirects), key=lambda redirect: redirect[0], default=None)


class _RedirectReader:
    """Walks the statements that are sure to run, and passes over all others."""

    def __init__(self, scripts: list[str]) -> None:
        self.redirects: list[tuple[float, str]] = []
        self._strings: list[str] = []
        self._functions: dict[str, str] = {}
        self._constants: dict[str, str] = {}
        self._budget = _MAX_STATEMENTS
        masked = [_masked(script, self._strings) for script in scripts]
        self._code = "\n".join(masked)
        for script in masked:
            self._run(script, 0, 0)

    def _run(self, code: str, delay: float, depth: int) -> None:
        code = code.strip()
        if depth > _MAX_CALL_DEPTH or self._budget <= 0:
            return
        statements = list(_statements(code[1:-1] if code.startswith("{") else code))
        self._budget -= len(statements)
        for statement in statements:
            if function := _FUNCTION.fullmatch(statement):
                self._functions[function["name"]] = function["body"]
        for statement in statements:
            self._run_statement(statement, delay, depth + 1)
            if _MAY_LEAVE.search(statement) and not statement.startswith("function"):
                return

    def _run_statement(self, statement: str, delay: float, depth: int) -> None:
        if found := _REDIRECT.fullmatch(statement):
            if (href := self._string(found["value"])) is not None:
                self.redirects.append((delay, href))
        elif found := _CONSTANT.fullmatch(statement):
            assignments = re.findall(rf"\b{re.escape(found['name'])}\s*\+?=(?!=)", self._code)
            if len(assignments) == 1:
                self._constants[found["name"]] = found["value"]
        elif found := _CALL.fullmatch(statement):
            self._call(found["name"], delay, depth)
        elif found := _TIMEOUT.fullmatch(statement):
            milliseconds = self._constants.get(found["delay"], found["delay"] or "0")
            if milliseconds.isdecimal():
                self._call(found["callback"], delay + float(milliseconds) / 1000, depth)
        elif found := next(filter(None, (way.fullmatch(statement) for way in _SOON)), None):
            event = found.groupdict().get("event")
            if not event or self._string(event) in ("load", "DOMContentLoaded"):
                self._call(found["callback"], delay, depth)

    def _call(self, callback: str, delay: float, depth: int) -> None:
        callback = callback.strip()
        if anonymous := _ANONYMOUS.fullmatch(callback):
            self._run(anonymous["body"], delay, depth)
        elif (code := self._string(callback)) is not None:  # as in setTimeout("go()", 1000)
            self._run(_masked(code, self._strings), delay, depth)
        else:
            self._run(self._functions.get(callback, ""), delay, depth)

    def _string(self, expression: str) -> str | None:
        masked = re.fullmatch(r'"(\d+)"', self._constants.get(expression, expression))
        text = self._strings[int(masked[1])] if masked else None
        return None if text is None or "${" in text else text


def _masked(code: str, strings: list[str]) -> str:
    """The code without comments, and with its strings moved to the end of `strings`."""

    def mask(token: re.Match[str]) -> str:
        if not token["quote"]:
            return " "
        strings.append(_ESCAPE.sub(_unescape, token["string"]))
        return f'"{len(strings) - 1}"'

    return " ".join(filter(None, _TOKEN.sub(mask, code).replace("\t", " ").split(" ")))


def _unescape(escape: re.Match[str]) -> str:
    number = escape[1] or escape[2]
    character = chr(int(number, 16)) if number else escape[3]
    return "\ufffd" if "\ud800" <= character <= "\udfff" else character


def _statements(code: str) -> Iterator[str]:
    """The outermost statements. A block stays whole, with the `if` or `function` before it."""
    start = depth = 0
    for boundary in _BOUNDARY.finditer(code):
        mark = boundary[0]
        depth += (mark in "({[") - (mark in ")}]")
        if depth or mark not in ";\n}":
            continue
        statement = code[start : boundary.start() + (mark == "}")].strip()
        if mark != ";" and (
            _CONTINUES.match(code, boundary.end())
            or statement.endswith(_OPEN_ENDS)
            or (statement.endswith(")") and _HEAD.match(statement))
            or (mark == "}" and statement.startswith("!"))
        ):
            continue
        start = boundary.end()
        if statement:
            yield statement
    if rest := code[start:].strip():
        yield rest
