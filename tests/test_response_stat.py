import csv

from tests.support.web import Reply, page, tree


def test_the_logs_of_a_real_crawl(cli, web):
    large = web.site(tree(12))
    small = web.site(
        {
            "/": page("/gone", "/secret"),
            "/robots.txt": Reply("User-agent: *\nDisallow: /secret"),
        }
    )
    cli.crawl([large("/0"), small("/")])
    with (cli.folder / "out/0.log.jl").open("a") as log:
        log.write('{"time": 18')

    shown = cli.run("response_stats", "out/0.log.jl")
    assert "13 pages from 2 sites" in shown.stdout
    assert "█" in shown.stdout
    assert shown.stderr == "Left out 1 unreadable line of out/0.log.jl\n"

    saved = cli.run("response_stat", "out", "-o", "new/charts", "--top", 1)
    assert large.host in saved.stdout
    assert small.host not in saved.stdout
    with (cli.folder / "new/charts.csv").open() as table:
        rows = [(row["site"], row["pages"], row["failed"]) for row in csv.DictReader(table)]
    assert rows == [(large.host, "12", "0"), (small.host, "1", "1")]
    html = (cli.folder / "new/charts.html").read_text()
    assert "1 URL failed: not found (HTTP 404)" in html
    assert "1 URL forbidden by robots.txt" in html


def test_bad_input_gets_one_line(cli):
    (cli.folder / "items.jl").write_text('{"url": "http://a.com/", "raw_content": ""}\n')
    (cli.folder / "w.log.jl").write_text('{"url": "http://a.com/", "time": 1}\n')
    runs = {
        "Cannot read missing.log.jl": cli.start("response_stat", "missing.log.jl"),
        "no line of a response log in items.jl": cli.start("response_stat", "items.jl"),
        "Cannot write items.jl/c.html": cli.start("response_stat", "w.log.jl", "-o", "items.jl/c"),
    }
    for message, run in runs.items():
        assert message in run.error()
