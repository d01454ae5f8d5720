"""Each feature can be deleted: its folder, and its name in FEATURES."""

import re
import shutil

import pytest

from dd_crawler.options import FEATURES
from tests.support.cli import ROOT
from tests.support.web import Reply, page


@pytest.mark.parametrize("feature", FEATURES)
def test_a_crawl_works_without(feature, cli, web, tmp_path_factory):
    package = tmp_path_factory.mktemp("without") / "dd_crawler"
    shutil.copytree(ROOT / "dd_crawler", package)  # with its bytecode, which saves a second
    shutil.rmtree(package / feature)
    registry = package / "options/__init__.py"
    source, removed = re.subn(f'"{feature}",?', "", registry.read_text())
    assert removed == 1
    registry.write_text(source)
    # An editable install would find the deleted folder in the repository.
    blocker = f"import sys\nsys.modules['dd_crawler.{feature}'] = None\n"
    (package / "__init__.py").write_text(blocker)

    site, blocking = web.site({"/": page("/a"), "/a": page()}), web.site({"/": Reply("No", 403)})
    env = {"PYTHONPATH": str(package.parent)}
    render = "auto" if feature in ("sitemaps", "browser") else "http"  # these two meet at a block
    cli.crawl([site("/"), blocking("/")], env=env, RENDER=render, SITE_COOLDOWN=0)
    assert sorted(cli.urls()) == [site("/"), site("/a")]
    assert cli.outcomes()[blocking("/")] == ("failed", "http_403")
