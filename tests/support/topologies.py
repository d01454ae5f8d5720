"""A Redis Cluster, and a primary behind a sentinel, each with a replica to fail over to."""

from contextlib import ExitStack, contextmanager

from tests.support.servers import RedisServer, free_port, wait_until

_QUICK_SYNC = ("--repl-diskless-sync-delay", 0)


def _is_in_sync(replica):
    return replica.client.info("replication").get("master_link_status") == "up"


@contextmanager
def cluster(folder, node_timeout=1000):
    """Three primaries, and a replica of the first."""
    with ExitStack() as stack:
        nodes, buses = [], []
        for n in range(4):
            buses.append(free_port())
            options = [
                "--cluster-enabled",
                "yes",
                "--cluster-node-timeout",
                node_timeout,
                "--cluster-port",
            ]
            options += [buses[n], "--cluster-replica-validity-factor", 0, *_QUICK_SYNC]
            nodes.append(stack.enter_context(RedisServer(folder / f"node{n}", *options)))
        tell = [node.client.execute_command for node in nodes]
        for n, slots in enumerate(((0, 5460), (5461, 10922), (10923, 16383))):
            tell[n]("CLUSTER", "ADDSLOTSRANGE", *slots)
            tell[n]("CLUSTER", "SET-CONFIG-EPOCH", n + 1)
        for n in range(4):
            for other in range(n):
                tell[n]("CLUSTER", "MEET", "127.0.0.1", nodes[other].port, buses[other])
        wait_until(lambda: all(b"cluster_state:ok" in ask("CLUSTER", "INFO") for ask in tell))
        tell[3]("CLUSTER", "REPLICATE", tell[0]("CLUSTER", "MYID"))
        wait_until(lambda: _is_in_sync(nodes[3]), what="the replica")
        wait_until(lambda: all(b"slave" in ask("CLUSTER", "NODES") for ask in tell))
        yield nodes


def move_slot(key, primaries, pause=lambda: None):
    """Move a key's slot to the next primary as redis-cli does, with `pause` between the steps."""
    slot = primaries[0].client.execute_command("CLUSTER", "KEYSLOT", key)
    counts = [n.client.execute_command("CLUSTER", "COUNTKEYSINSLOT", slot) for n in primaries]
    place = counts.index(max(counts))
    source, target = primaries[place], primaries[(place + 1) % len(primaries)]
    leave, arrive = source.client.execute_command, target.client.execute_command
    arrive("CLUSTER", "SETSLOT", slot, "IMPORTING", leave("CLUSTER", "MYID"))
    leave("CLUSTER", "SETSLOT", slot, "MIGRATING", arrive("CLUSTER", "MYID"))
    pause()
    while keys := leave("CLUSTER", "GETKEYSINSLOT", slot, 10):
        leave("MIGRATE", "127.0.0.1", target.port, "", 0, 60_000, "KEYS", *keys)
        pause()
    for node in (target, *primaries):
        node.client.execute_command("CLUSTER", "SETSLOT", slot, "NODE", arrive("CLUSTER", "MYID"))


@contextmanager
def sentinel(folder, password):
    """A primary, its replica and their sentinel."""
    options = ("--requirepass", password, "--masterauth", password, *_QUICK_SYNC)
    with ExitStack() as stack:
        primary = stack.enter_context(RedisServer(folder / "primary", *options, password=password))
        following = (*options, "--replicaof", "127.0.0.1", primary.port)
        replica = stack.enter_context(RedisServer(folder / "copy", *following, password=password))
        wait_until(lambda: _is_in_sync(replica), what="the replica")
        config = folder / "sentinel.conf"
        config.write_text(
            f"sentinel monitor mymaster 127.0.0.1 {primary.port} 1\n"
            f"sentinel auth-pass mymaster {password}\n"
            "sentinel down-after-milliseconds mymaster 1000\n"
        )
        watcher = stack.enter_context(
            RedisServer(folder / "sentinel", config=[config, "--sentinel"])
        )
        wait_until(lambda: watcher.client.sentinel_slaves("mymaster"), what="the sentinel")
        yield primary, replica, watcher
