"""Logins that only a browser can do, after which plain HTTP carries the session."""

import json
import re
from dataclasses import replace
from urllib.parse import urlencode

from tests.support.apps import WORDS
from tests.support.members import KEY, LOGIN, Members, write_credentials
from tests.support.web import Reply


class Scripted(Members):
    """It has no form: a script makes the inputs and sends them."""

    def forms(self, token):
        inputs = f"""<div><input placeholder=Email><input type=password id=p>
            <button>Show</button><button id=go>Sign in</button></div><p>{WORDS}"""
        return f"""<body><script>
            document.body.innerHTML = {json.dumps(inputs)};
            go.onclick = async () => {{
              const user = document.querySelector("input").value;
              const body = new URLSearchParams({{user, pass: p.value, token: "{token}"}});
              const reply = await fetch("/login", {{method: "POST", body}});
              if (reply.redirected) location = reply.url;
            }};</script>"""


class TwoSteps(Members):
    def forms(self, token):
        return f"""<title>Sign in</title><p>{WORDS}</p>
            <form method=post action=/subscribe><input name=email><button>Subscribe</button></form>
            <form method=post action=/name><input type=hidden name=token value={token}>
            <input name=user><button>Next</button></form>"""

    def submit(self, path, fields, sid):
        if path != "/name":
            return super().submit(path, fields, sid)
        hidden = "".join(f"<input type=hidden name={k} value={v[0]}>" for k, v in fields.items())
        return Reply(
            f"<form method=post action=/login>{hidden}<input type=password name=pass></form>{WORDS}"
        )


class Multipart(Members):
    """It cannot read a URL-encoded form."""

    def forms(self, token):
        return (
            super()
            .forms(token)
            .replace("method=post>\n", "method=post enctype=multipart/form-data>")
        )

    def serve(self, hit):
        parts = re.findall(r'name="(\w+)"\r\n\r\n(.*)\r\n', hit.body.decode())
        return super().serve(replace(hit, body=urlencode(parts).encode()))


def test_script_built_two_step_and_multipart_forms_are_filled_in_the_browser(cli, web):
    scripted, two_steps, refusing = Scripted(web), TwoSteps(web), Scripted(web)
    accepting = scripted, two_steps, Multipart(web)
    seeds = [members("/") for members in accepting]
    arguments = write_credentials(cli, *seeds, wrong=[refusing("/login")])
    seeds.append(refusing("/"))
    worker = cli.crawl(seeds, *arguments, LOG_LEVEL="DEBUG", DENY_URLS="/login", env=KEY)

    strategies = {item["url"]: item["metadata"]["strategy_used"] for item in cli.items()}
    for members in accepting:
        assert {strategies.get(url) for url in members.private_urls} == {"http"}
        ((path, fields),) = members.submissions
        assert (path, fields["user"]) == ("/login", [LOGIN])
    assert len(refusing.submissions) == 2
    assert f"Cannot log in to {refusing.site.host} (wrong_credentials)" in worker.stderr
    for secret in ("c0rrect", "n0t the one", *scripted.issued, *two_steps.issued):
        assert secret not in worker.stderr
