"""Pages that scripts build, for the tests and benchmarks of rendering."""

import json
import shutil
from pathlib import Path

from tests.support.web import Reply, page

VUE = Path("/usr/share/javascript/vue/vue.min.js")  # Debian's libjs-vue
WORDS = "These words are enough for a page that needs no script at all. " * 5
_APP = """
new Vue({
  el: "#app",
  data: { story: null },
  template: `<main><p v-if="!story">Loading</p><article v-else><h1>{{ story.title }}</h1>
    <p>{{ story.text }}</p><a v-for="link in story.links" :href="link">{{ link }}</a>
    </article></main>`,
  async created() { this.story = await (await fetch("/api" + location.pathname)).json(); },
});
"""
VUE_SHELL = (
    '<!DOCTYPE html><html><head><title>App</title></head><body><div id="app"></div>'
    '<script src="/vue.js"></script><script src="/app.js"></script></body></html>'
)


def script(source):
    return Reply(
        source, headers={"Content-Type": "text/javascript", "Cache-Control": "max-age=600"}
    )


def vue_files():
    return {"/vue.js": script(VUE.read_bytes()), "/app.js": script(_APP)}


def vue_story(path, links=()):
    return json.dumps({"title": f"Story {path}", "text": WORDS, "links": list(links)})


def vue_app(links_by_path):
    """A Vue application: each path is the same shell, which asks /api for its story."""
    pages = vue_files()
    for path, links in links_by_path.items():
        pages[path] = VUE_SHELL
        pages[f"/api{path}"] = Reply(
            vue_story(path, links), headers={"Content-Type": "application/json"}
        )
    return pages


def shell(source="", html=""):
    """A page whose script may call `show(html)`."""
    show = f"const show = (html) => app.innerHTML += html + '<p>{WORDS}</p>';"
    return f"<html><body><div id=app></div>{html}<script>{show}\n{source}</script></body></html>"


def challenge(source, html=""):
    body = f"<title>Just a moment...</title>Checking your browser{html}<script>{source}</script>"
    return Reply(body, 403)


def cleared(otherwise):
    """A page for whoever has the cookie `cleared`."""
    return lambda hit: (
        page(text=WORDS) if "cleared=1" in (hit.headers["Cookie"] or "") else otherwise
    )


def headless_shell():
    return shutil.which("chromium-headless-shell") or shutil.which("chromium")


def descendants(pid):
    """The command lines of the running processes below one, by id."""
    found = {}
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        try:
            for child in map(int, listing.read_text().split()):
                found[child] = Path(f"/proc/{child}/cmdline").read_text().replace("\0", " ")
                found |= descendants(child)
        except OSError:
            continue
    return found


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False
