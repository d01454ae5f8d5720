"""A site with a members' area, whose habits a test can change."""

import json
import secrets
import ssl
from http.cookies import SimpleCookie
from urllib.parse import parse_qs

from tests.support.servers import make_certificate
from tests.support.web import Reply, page, redirect

LOGIN, PASSWORD = "alice", "c0rrect horse&é"
KEY = {"DD_CRAWLER_KEY": "a key for tests"}


def write_credentials(cli, *urls, wrong=()):
    """Gives the arguments that name the file."""
    entries = [{"url": url, "login": LOGIN, "password": PASSWORD} for url in urls]
    entries += [{"url": url, "login": LOGIN, "password": "n0t the one"} for url in wrong]
    (cli.folder / "logins.json").write_text(json.dumps(entries))
    return "-a", "login_credentials=logins.json"


def self_signed(folder):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*make_certificate(folder, "127.0.0.1"))
    return tls


class Members:
    """Public / and /about, and /m/0 to /m/size-1 for members. Every visitor gets a cookie."""

    action = "/login"
    method = "post"
    logout = '<a href="/logout">Bye</a> <a href="/go/7"><b>Se déconnecter</b></a>'

    def __init__(self, web, size=6, **habits):
        self.size = size
        self.lifetime = None  # members' pages that a session is good for
        self.sessions = {}  # pages served, by the cookie of each live session
        self.issued = []
        self.submissions = []
        self.logouts = 0
        vars(self).update(habits)
        self.site = web.site(self.serve, host=habits.get("host"), tls=habits.get("tls"))

    def __call__(self, path):
        return self.site(path)

    @property
    def private_urls(self):
        return {self(f"/m/{n}") for n in range(self.size)}

    def serve(self, hit):
        cookie = SimpleCookie(hit.headers.get("Cookie", "")).get("sid")
        sid = cookie and cookie.value
        path, _, query = hit.path.partition("?")
        if hit.method == "POST" or "pass=" in query:
            return self.submit(path, parse_qs(hit.body.decode() or query), sid)
        if path == "/login":
            return self.login_page()
        if path in ("/logout", "/go/7", "/door"):
            self.logouts += 1
            self.sessions.pop(sid, None)
            return page("/", text="See you")
        if path == "/":
            way_in = self.logout if sid in self.sessions else '<a href="/login">Sign in</a>'
            return page("/about", "/m/0") + way_in
        if path == "/about":
            return page("/m/extra") + self.logout if sid in self.sessions else page(text="Public")
        if path.startswith("/m/"):
            return self.members_page(path, sid)
        return "User-agent: *\nDisallow: /login" if path == "/robots.txt" else None

    def wall(self, path):
        return redirect(f"/login?next={path}")

    def extra(self, number, sid):
        return ""

    def members_page(self, path, sid):
        if sid in self.sessions and self.sessions[sid] == self.lifetime:
            self.sessions.pop(sid, None)
        if sid not in self.sessions or path == "/m/staff":
            return self.wall(path)
        self.sessions[sid] += 1
        name = path.removeprefix("/m/")
        number = int(name) if name.isdigit() else self.size
        onward = (f"/m/{n}" for n in range(3 * number + 1, min(self.size, 3 * number + 4)))
        return page(*onward, text=f"For members: {name}") + self.logout + self.extra(number, sid)

    def _new_cookie(self):
        self.issued.append(secrets.token_hex(12))
        return {"Set-Cookie": f"sid={self.issued[-1]}; Path=/; HttpOnly"}

    def login_page(self, complaint=""):
        headers = self._new_cookie()
        return Reply(self.forms(f"t{self.issued[-1][::-1]}") + complaint, headers=headers)

    def forms(self, token):
        return f"""<title>Sign in</title>
            <form action=/search method=post><input name=q></form>
            <form action=/register method=post><input name=email><input type=password name=new>
              <button>Create account</button></form>
            <form action="{self.action}" method={self.method}>
              <input type=hidden name=token value={token}><input name=user>
              <input type=password name=pass><input type=submit name=go value="Log in"></form>"""

    def submit(self, path, fields, sid):
        self.submissions.append((path, fields))
        wanted = {"user": [LOGIN], "pass": [PASSWORD], "token": [f"t{(sid or '')[::-1]}"]}
        if any(fields.get(name) != value for name, value in wanted.items()):
            return self.refuse()
        headers = self._new_cookie()
        self.sessions[self.issued[-1]] = 0
        return redirect("/m/0", **headers)

    def refuse(self):
        return self.login_page("That did not work")
