"""The unique-URL store as a server, and the arithmetic of coverage."""

import importlib
import subprocess
import sys

import grpc
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dd_crawler.url_store.coverage import ALL, Node, depths
from dd_crawler.url_store.scopes import scopes_of
from tests.support.cli import Cli
from tests.support.servers import RedisServer, make_certificate
from tests.support.url_store import Store
from tests.support.web import page


def walked_coverage(graph, start):
    """By the definition: the first level at which something is missing or known no deeper."""
    best, level, seen = ALL, {start}, set()
    for depth in range(len(graph) + 1):
        waiting, level = list(level), set()
        while waiting:
            name = waiting.pop()
            if name not in seen:
                seen.add(name)
                links, most, is_redirect = graph.get(name, ((), -1, False))
                best = min(best, depth + most)
                (waiting.extend if is_redirect else level.update)(links)
    return best


names = st.integers(0, 9)
nodes = st.tuples(
    st.sets(names, max_size=3), st.sampled_from([ALL] * 4 + [-1, 0, 3]), st.booleans()
)


@given(st.dictionaries(names, nodes))
def test_coverage_is_the_distance_to_the_nearest_gap(graph):
    def key(name):
        return bytes([name * 25]) * 8

    listed = [
        Node(key(name), b"".join(map(key, links)), most, is_redirect)
        for name, (links, most, is_redirect) in graph.items()
    ]
    assert depths(listed) == [walked_coverage(graph, name) for name in graph]


def test_crawls_share_a_scope_only_if_they_would_fetch_the_same_pages():
    def scopes(name="one", hosts=("a.test",), **settings):
        return scopes_of(settings, name, hosts)

    assert scopes() == scopes("two", DEPTH_LIMIT=3, MAX_PAGES=5, ROBOTSTXT_OBEY="1")
    assert (scopes().wide, scopes().narrow) == ("", "")
    narrow = [
        scopes(DOMAIN_LIMIT=1),
        scopes(DOMAIN_LIMIT=1, hosts=("a.test", "b.test")),
        scopes(ALLOW_URLS="x"),
        scopes(DENY_URLS="x"),
        scopes(DENY_URLS="x" * 300 + "a"),
        scopes(DENY_URLS="x" * 300 + "b"),
    ]
    assert {scope.wide for scope in narrow} == {""}
    assert len({"", *(scope.narrow for scope in narrow)}) == len(narrow) + 1
    apart = [
        scopes(ROBOTSTXT_OBEY=0),
        scopes(RENDER="browser"),
        scopes(OMIT_ENDINGS_EXTRA=".php"),
        scopes(HTTP_PROXY="socks5://127.0.0.1:9050"),
        scopes(HEADERS_FILE="file"),
        scopes("two", HEADERS_FILE="file"),
    ]
    assert len({"", *(scope.wide for scope in apart)}) == len(apart) + 1


def test_a_client_built_from_the_proto_gets_and_saves(tmp_path, monkeypatch):
    with RedisServer(tmp_path / "redis") as redis:
        cli = Cli(tmp_path, REDIS_URL=redis.url)
        (tmp_path / "store.proto").write_text(cli.run("url_store", "--proto").stdout)
        protoc = "-m grpc_tools.protoc -I. --python_out=. --grpc_python_out=. store.proto"
        subprocess.run([sys.executable, *protoc.split()], cwd=tmp_path, check=True)
        monkeypatch.syspath_prepend(tmp_path)
        pb, stubs = map(importlib.import_module, ("store_pb2", "store_pb2_grpc"))
        with Store(cli) as store:
            assert store.address.startswith("127.0.0.1:")
            stub = stubs.UrlStoreStub(store.channel)

            def get(url, **scope):
                reply = stub.Get(pb.GetRequest(url=url, **scope))
                return reply.depth, reply.exists

            def refusal(method, request):
                with pytest.raises(grpc.RpcError) as caught:
                    method(request)
                return caught.value.code().name

            assert get("http://a.test/") == (0, False)
            for depth in (2, 5, 1):
                stub.Save(pb.SaveRequest(url="http://a.test/?x=1&y=2", depth=depth))
            assert get("HTTP://A.test:80?y=2&x=1#top") == (5, True)
            assert get("http://a.test/?x=1&y=2", scope="other") == (0, False)

            urls = [f"http://b.test/{n}" for n in range(1200)]
            saves = [{"url": url, "depth": n} for n, url in enumerate(urls) if n % 2 == 0]
            stub.SaveBatch(pb.SaveBatchRequest(requests=saves))
            replies = stub.GetBatch(pb.GetBatchRequest(requests=[{"url": u} for u in urls])).replies
            assert [r.depth if r.exists else None for r in replies] == [
                None if n % 2 else n for n in range(1200)
            ]

            good = {"url": "http://c.test/"}
            for batch in ([good, {"url": "c.test"}], [good | {"depth": -1}], [good] * 10_001):
                request = pb.SaveBatchRequest(requests=batch)
                assert refusal(stub.SaveBatch, request) == "INVALID_ARGUMENT"
            assert get(good["url"]) == (0, False)
            assert "Cannot listen" in cli.start("url_store", "--port", store.port).error()

            redis.kill()
            assert refusal(stub.Get, pb.GetRequest(**good)) == "UNAVAILABLE"


def test_tls_admits_only_a_worker_with_a_certificate(cli, web):
    site = web.site({"/": page()})
    cert, key = make_certificate(cli.folder, "127.0.0.1")
    assert "has no private key" in cli.start("url_store", "--cert", cert).error()
    with Store(cli, "--cert", cert, "--key", key, "--client-ca", cert) as store:
        tls = {"GRPC_ADDR": store.address, "GRPC_CA_FILE": cert}
        refused = cli.worker([site("/")], GRPC_TIMEOUT=0.5, **tls).wait(1)
        assert "Cannot use the URL store" in refused.stderr
        assert site.hits == []
        cli.crawl([site("/")], GRPC_CERT_FILE=cert, GRPC_KEY_FILE=key, **tls)
    assert cli.urls() == [site("/")]
