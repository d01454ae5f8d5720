"""How near Redis is to its memory limit. lua/lib/memory.lua acts on it."""

from redis.exceptions import ResponseError

from dd_crawler.frontier.crawl import Crawl


async def memory_used(crawl: Crawl, partition: int) -> float:
    """The share of maxmemory that is in use on a partition's server; 0 if it has no limit.

    It is 0 too where an ACL forbids INFO. There, links are held back only once Redis is full.
    """
    connection = crawl.connection

    async def request() -> float:
        client, where = connection.client, {}
        if connection.primaries:
            where["target_nodes"] = client.get_node_from_key(crawl.key(partition, "state"))
        try:
            info = await client.info("memory", **where)
        except ResponseError:
            return 0
        used = info["used_memory"] - info.get("mem_not_counted_for_evict", 0)
        return float(used / info["maxmemory"]) if info.get("maxmemory") else 0

    return await connection.ask(request)
