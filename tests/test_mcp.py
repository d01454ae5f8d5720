"""The MCP server, through the SDK's own client."""

import asyncio
import sys

from mcp import Client, StdioServerParameters

from tests.support.cli import ROOT, Cli
from tests.support.web import page, tree


def test_a_client_scrapes_watches_and_seeds_without_a_seeds_rights(tmp_path, web):
    crawled = web.site({"/": page()})
    public = web.site({"/": page("/a", "/b", text="0123456789", title="T"), "/added": page()})
    private = web.site({"/": page(text="secret")})
    (tmp_path / "headers.txt").write_text("Authorization: Bearer hunter2")
    settings = {"ALLOWED_NETWORKS": public.host, "HEADERS_FILE": "headers.txt", "DOWNLOAD_DELAY": 0}
    cli = Cli(tmp_path, **settings)
    arguments = ["-m", "dd_crawler", "mcp", "--folder", str(tmp_path)]
    arguments += [f"--set={name}={value}" for name, value in settings.items()]
    server = StdioServerParameters(command=sys.executable, args=arguments, cwd=ROOT)

    async def session():
        async with Client(server) as client:

            async def call(tool, **given):
                result = await client.call_tool(tool, given)
                assert not result.is_error, result.content
                return result.structured_content

            async def error(tool, **given):
                result = await client.call_tool(tool, given)
                assert result.is_error
                return result.content[0].text

            tools = {tool.name for tool in (await client.list_tools()).tools}
            correcting = {"list_pages", "label", "set_topic"}
            hosting = {"start_crawl", "get_documents", "stop_crawl", "delete_crawl"}
            others = {"get_capabilities", "scrape", "crawl_status", "add_seeds"}
            assert tools == correcting | hosting | others
            backends = (await call("get_capabilities"))["backends"]
            assert [b["name"] for b in backends] == ["http", "obscura", "playwright", "selenium"]

            got = await call("scrape", url=public("/"))
            assert (got["text"], got["strategy_used"]) == ("0123456789\n\n/a /b", "http")
            assert got["links"] == [public("/a"), public("/b")]
            part = await call("scrape", url=public("/"), offset=2, max_chars=3, max_links=1)
            assert (part["text"], part["text_length"], part["cache"]) == ("234", 17, "hit")
            assert (part["links"], part["link_count"]) == ([public("/a")], 2)
            marked = await call("scrape", url=public("/"), format="markdown")
            assert (f"]({public('/a')})" in marked["markdown"], "text" in marked) == (True, False)
            assert "ALLOWED_NETWORKS" in await error("scrape", url=private("/"))
            assert "not an http(s) URL" in await error(
                "scrape", url=f"file://{tmp_path}/headers.txt"
            )

            assert "There is no crawl" in await error("crawl_status")
            assert not (tmp_path / ".dd-crawler").exists()
            await asyncio.to_thread(cli.crawl, [crawled("/")])
            status = await call("crawl_status")
            assert (status["state"], status["items"]) == ("finished", 1)
            assert "No seed was added" in await error("add_seeds", urls=[public("/"), "no url"])
            added = await call("add_seeds", urls=[public("/added"), private("/"), crawled("/")])
            assert (added["queued"], added["known"]) == (1, 1)
            assert added["refused"] == {"address_refused": 1}

    try:
        asyncio.run(session())
        cli.crawl()
    finally:
        cli.close()
    assert cli.urls() == [crawled("/"), public("/added")]
    assert private.hits == []
    assert "Authorization" in crawled.page_hits[0].headers
    assert not any("Authorization" in hit.headers for hit in public.hits)


def test_a_client_starts_a_crawl_and_reads_it_in_a_later_session(tmp_path, web):
    site, private = web.site(tree(30)), web.site({"/": page()})
    arguments = ["-m", "dd_crawler", "mcp", "--folder", str(tmp_path), "--set=DOWNLOAD_DELAY=0"]
    arguments += [f"--set=ALLOWED_NETWORKS={site.host}"]
    server = StdioServerParameters(command=sys.executable, args=arguments, cwd=ROOT)

    async def call(client, tool, **given):
        result = await client.call_tool(tool, given)
        assert not result.is_error, result.content
        return result.structured_content

    async def sessions():
        async with Client(server) as client:
            refused = await client.call_tool("start_crawl", {"urls": [private("/")]})
            assert "private address" in refused.content[0].text
            name = (await call(client, "start_crawl", urls=[site("/0")], max_pages=7))["crawl"]
            while (await call(client, "get_documents", crawl=name))["is_running"]:
                await asyncio.sleep(0.1)
            assert await call(client, "stop_crawl", crawl=name) == {"stopped": name}
        async with Client(server) as client:
            first = await call(client, "get_documents", crawl=name)
            rest = await call(client, "get_documents", crawl=name, cursor=first["cursor"])
            assert (first["is_done"], rest["is_done"]) == (False, True)
            urls = [document["url"] for document in first["documents"] + rest["documents"]]
            assert sorted(urls) == sorted(map(site, site.paths))
            assert (await call(client, "crawl_status"))["items"] == len(urls) == 7
            await call(client, "delete_crawl", crawl=name)

    asyncio.run(sessions())
    assert (list((tmp_path / "crawls").iterdir()), private.hits) == ([], [])
