"""Stores what a release writes, for tests/test_released.py. It is run once for each release:

python -m tests.released.make CHECKOUT_OF_THE_RELEASE tests/released/VERSION
"""

import gzip
import json
import shutil
import sys
import tempfile
from pathlib import Path

from tests.released.site import EXPLAINED_PAGE, KEY, LOGIN, PASSWORD, serve, text_of
from tests.support.cli import Cli
from tests.support.servers import RedisServer
from tests.support.web import Web


def make(release, target, folder):
    env = KEY | {"PYTHONPATH": str(release)}
    with Web() as web, RedisServer(folder / "redis") as redis:
        site = serve(web)
        cli = Cli(folder, REDIS_URL=redis.url, DOWNLOAD_DELAY=0)
        account = {"url": site("/0"), "login": LOGIN, "password": PASSWORD}
        (folder / "logins.json").write_text(json.dumps([account]))
        options = ["--keywords", "bird, nest", "--max-pages", 15, "--deny", "/private", "--text"]
        cli.run("run", site("/0"), *options, "-a", "login_credentials=logins.json", env=env)
        labelled = ({"text": text_of(n), "label": n % 3 == 0} for n in range(100, 130))
        (folder / "pages.jl").write_text("\n".join(map(json.dumps, labelled)))
        cli.run("train", "pages", "pages.jl", "-o", target / "page_clf.joblib", env=env)
        cli.run("train", "links", "--crawl", "deepdeep", "-o", target / "Q.joblib", env=env)
        (target / "stats.json").write_text(json.dumps(cli.stats("deepdeep", env=env), indent=1))
        redis.client.save()

        plain = web.site({"/": EXPLAINED_PAGE})
        for argument in ("page_clf=page_clf.joblib", "clf=Q.joblib"):
            name, file = argument.split("=")
            shown = cli.run("explain", plain("/"), "-a", f"{name}={target / file}", env=env)
            (target / f"{name}.txt").write_text(shown.stdout)
    (target / "dump.rdb.gz").write_bytes(gzip.compress((folder / "redis/dump.rdb").read_bytes()))
    unwanted = shutil.ignore_patterns("*.log", "report.html", ".*")
    shutil.copytree(folder / "out", target / "out", ignore=unwanted)


if __name__ == "__main__":
    release, target = (Path(name).resolve() for name in sys.argv[1:])
    target.mkdir()
    with tempfile.TemporaryDirectory() as folder:
        make(release, target, Path(folder))
