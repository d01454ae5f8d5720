import re

from tests.support.cli import ROOT, Cli, read_lines


def test_the_demo_runs_a_focused_crawl_and_shows_how_to_go_on(tmp_path):
    cli = Cli(tmp_path)
    (tmp_path / "out/demo").mkdir(parents=True)
    (tmp_path / "out/demo/worker-9.log.jl").write_text("from the last demo\n")
    try:
        shown = cli.run(program=[ROOT / "examples/demo.py"]).stdout
    finally:
        cli.close()

    files = sorted(tmp_path.glob("out/demo/*_items.jl.gz"))
    urls = [item["url"] for path in files for item in read_lines(path)]
    assert [path.name for path in files] == ["worker-1_items.jl.gz", "worker-2_items.jl.gz"]
    assert len(urls) == len(set(urls)) == 600
    web, crawled = map(int, re.search(r"(\d+)% of that web .* and (\d+)% of", shown).groups())
    assert crawled > 3 * web
    for part in ("Best sites", "Best pages", "out/demo/report.html", "run https://example.org"):
        assert part in shown
    assert "Harvest" in (tmp_path / "out/demo/report.html").read_text()
    assert not (tmp_path / ".dd-crawler/redis.sock").exists()


def test_the_demo_takes_keywords_if_the_model_cannot_be_downloaded(tmp_path):
    env = {
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_CACHE": str(tmp_path),
        "PYTHONPATH": f"{ROOT}:{ROOT}/examples",
    }
    shown = Cli(tmp_path).run(program=["-c", "import demo; print(demo.topic_options())"], env=env)
    assert "['--keywords'," in shown.stdout
