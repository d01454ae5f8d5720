"""The site that the stored crawls were made on. Their URLs name its address and port."""

import random

from tests.support.web import Reply, page, redirect

LOGIN, PASSWORD, KEY = "reader", "a password for tests", {"DD_CRAWLER_KEY": "a key for tests"}
HOST, PORT, SIZE = "127.0.99.1", 8461, 40
_COOKIE = "sid=6f1c0de5a7b24e98"
_FORM = """<title>Sign in</title><form action=/login method=post>
    <input name=user><input type=password name=pass><button>Log in</button></form>"""
_WORDS = (
    "bird feather nest beak plumage wing song migration chick flock",
    "engine wheel brake garage diesel gearbox sedan tyre driver motorway",
    "recipe oven butter garlic noodle pastry simmer flour kitchen supper",
)


def text_of(number, length=40):
    """Every third text is about birds."""
    return " ".join(random.Random(number).choices(_WORDS[number % 3].split(), k=length))


EXPLAINED_PAGE = f"<p>{text_of(3)}</p>" + "".join(
    f'<a href="/{n}">{text_of(n, 2)}</a> ' for n in range(50, 56)
)


def _serve(hit):
    path = hit.path.partition("?")[0]
    if hit.method == "POST":
        return redirect("/0", **{"Set-Cookie": f"{_COOKIE}; Path=/"})
    if path == "/login":
        return _FORM
    if not path[1:].isdigit():
        return Reply("Not found", 404)
    if _COOKIE not in hit.headers.get("Cookie", ""):
        return redirect("/login")
    number = int(path[1:])
    targets = [(number + 1) % SIZE, *random.Random(number).sample(range(SIZE), 4)]
    links = "".join(f'<a href="/{n}">{text_of(n, 2)}</a> ' for n in targets)
    return page("/logout", "/private/notes", "/gone", text=text_of(number)) + links


def serve(web):
    return web.site(_serve, host=HOST, port=PORT)
