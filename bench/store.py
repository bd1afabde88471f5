"""redis::limiter beside a pipelined script for each decision, and rate-limiter-flexible."""
import re
from collections.abc import Callable
from functools import partial

from harness import Redis, redis_cluster
from install_peers import flexible
from relay import Relay
from table import Results, alone, beside, heading, in_turn, own

CALLS = 640_000
POLICIES = "1/min burst 10M", "1G/h fixed-window", "1G/h sliding-window", "1G/h sliding-log"


def info(redis: Redis, name: str) -> int:
    return int(re.findall(name + r"(\d+)", redis.cli("INFO", "all"))[0])


def measured(client: Callable[..., Results], keys: int) -> Results:
    with Redis() as redis:
        cpu, memory = redis.cpu_seconds(), info(redis, "used_memory:")
        result = client(redis.port, keys, CALLS)
        return result and {
            "rate": 1e9 / result["ns"],
            "cpu": 1e6 * (redis.cpu_seconds() - cpu) / CALLS,
            "bytes": (info(redis, "used_memory:") - memory) / int(redis.cli("DBSIZE")),
        }


def with_policy(policy: str, port: int, keys: int, calls: int) -> Results:
    return own("redis", port, policy, keys, calls)


def redis() -> None:
    for keys, least in (10**6, 1.5), (1, 10):
        clients = [
            partial(with_policy, "peer"),
            flexible,
            *(partial(with_policy, each) for each in POLICIES),
        ]
        script, node, *ours = in_turn(
            *(partial(measured, client, keys) for client in clients)
        )
        heading(f"Redis's CPU a decision, {keys:,} keys, 64 in flight, us")
        for policy, mine in zip(POLICIES, ours):
            target = 1.3 if keys > 1 and "log" in policy else least
            beside(policy, mine["cpu"], "a script a decision", script["cpu"], least=target)
        beside(POLICIES[0], ours[0]["cpu"], "rate-limiter-flexible", node["cpu"], least=least)
        for policy, mine in zip(POLICIES, ours):
            beside(
                f"{policy}: decisions a second",
                mine["rate"],
                "a script a decision",
                script["rate"],
                higher_is_better=True,
            )
            if keys > 1:
                beside(
                    f"{policy}: bytes a key", mine["bytes"], "a script a decision", script["bytes"]
                )
    with Redis() as server:
        heading("One call at a time, us")
        [lone] = in_turn(partial(own, "redis", server.port), rounds=5)
        for way in "async", "blocking":
            beside(way, lone[way] / 1000, "a bare script call", lone["bare"] / 1000, most=1.2)
        server.cli("CONFIG", "RESETSTAT")
        own("redis", server.port, "1/h", 1, CALLS)
        # Each script call can carry all 64.
        alone(
            "% of a flood answered without Redis, at least",
            100 - 100 * 64 * info(server, "cmdstat_evalsha:calls=") / CALLS,
            least=99,
        )


def on_a_cluster(width: int, joins_slots: bool) -> Results:
    with redis_cluster() as nodes:
        # A node that may not show that it is one gets a script call for each slot.
        for node in [] if joins_slots else nodes:
            node.cli("ACL", "SETUSER", "default", "-cluster|keyslot")
        before = sum(node.cpu_seconds() for node in nodes)
        result = own("redis", nodes[0].port, POLICIES[0], 10**6, CALLS, width)
        cpu = sum(node.cpu_seconds() for node in nodes) - before
    return {"cpu": 1e6 * cpu / CALLS, "rate": 1e9 / result["ns"]}


def cluster() -> None:
    heading("Redis's CPU a decision in a cluster of three, 1,000,000 keys, us")
    one_server = measured(partial(with_policy, POLICIES[0]), 10**6)
    for width in 64, 512:
        ours, each_slot = on_a_cluster(width, True), on_a_cluster(width, False)
        beside(f"{width} in flight", ours["cpu"], "a script for each slot", each_slot["cpu"])
        beside("the same", ours["cpu"], "one server", one_server["cpu"])
        alone("decisions a second", ours["rate"])


def shared_waiting() -> None:
    heading("Waiting at 10,000/s on Redis, % of the rate")
    for delay_ms in 0, 5, 50:
        # The relay and the timers add up to 2 ms to a round trip.
        policy = f"10000/s burst {10 * (delay_ms + 2)}"
        with Redis() as server, Relay(server.port, delay_ms / 1000) as far:
            port = far.port if delay_ms else server.port
            [result] = in_turn(partial(own, "redis", port, policy))
        alone(f"{delay_ms} ms away, {policy}", result["rate"] / 100, least=97)
