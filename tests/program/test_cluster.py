"""Gateways on a real Redis Cluster."""
import re
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from fleet import PATIENT, ask, load, rules
from harness import PROGRAM, cluster_node, eventually, free_port, redis_cluster


@pytest.fixture
def cluster():
    with redis_cluster() as nodes:
        yield nodes


def node_id(node):
    return node.cli("CLUSTER", "MYID").strip()


def holder_of(cluster, pattern):
    return next(node for node in cluster if node.cli("KEYS", pattern).strip())


def test_a_slot_moves_under_load(cluster, fleet):
    servers = fleet(cluster[0].url, "400/day burst 400", "--on-store-error", "deny")
    with load(servers, "abc") as counts:
        eventually(lambda: counts["c", 200] > 10)
        source = holder_of(cluster, "*{rules}*")
        target = next(node for node in cluster if node is not source)
        slot = source.cli("CLUSTER", "KEYSLOT", "rules").strip()
        target.cli("CLUSTER", "SETSLOT", slot, "IMPORTING", node_id(source))
        source.cli("CLUSTER", "SETSLOT", slot, "MIGRATING", node_id(target))
        for key in source.cli("KEYS", "*{rules}*").split():
            source.cli("MIGRATE", "127.0.0.1", target.port, key, 0, 5000)
            time.sleep(0.05)
        for node in target, source:
            node.cli("CLUSTER", "SETSLOT", slot, "NODE", node_id(target))
        eventually(lambda: counts["c", 429] > 10)
    assert [counts[key, 200] for key in "abc"] == [400] * 3 and len(counts) == 6
    assert "errorstat_ASK" in source.cli("INFO", "errorstats")


def test_a_cluster_spreads_keys_joins_rules_and_fails_over(cluster, keep, serve):
    config = PATIENT + "".join(
        f'[[rule]]\nname = "{name}"\npath = "{path}"\nby = "{by}"\nlimit = "{limit}"\n{more}\n'
        for name, path, by, limit, more in [
            ("wide", "/wide", "header:Key", "1/h", "spread = true"),
            ("user", "/both", "header:Key", "1/h", ""),
            ("all", "/both", "global", "3/h burst 3", ""),
        ]
    )
    server = serve("--store", cluster[0].url, "--on-store-error", "deny", config=config)
    assert {server.get("/wide", headers={"Key": str(key)}).status for key in range(60)} == {200}
    assert all(node.cli("KEYS", "*wide*").strip() for node in cluster)
    assert [server.get("/both", headers={"Key": key}).status for key in "aab"] == [200, 429, 200]

    old, heir = holder_of(cluster, "*{rules}*"), keep(cluster_node())
    old.cli(
        "--cluster",
        "add-node",
        f"127.0.0.1:{heir.port}",
        f"127.0.0.1:{old.port}",
        "--cluster-slave",
        "--cluster-master-id",
        node_id(old),
    )
    eventually(lambda: "master_link_status:up" in heir.cli("INFO"))
    eventually(lambda: all(node_id(heir) in node.cli("CLUSTER", "NODES") for node in cluster))
    old.close()
    assert server.get("/both", headers={"Key": "c"}).status == 503
    heir.cli("CLUSTER", "FAILOVER", "TAKEOVER")
    eventually(lambda: server.get("/both", headers={"Key": "c"}).status == 200)
    assert server.get("/both", headers={"Key": "d"}).status == 429


def begin_moving(cluster, key):
    slot = cluster[0].cli("CLUSTER", "KEYSLOT", key).strip()
    source = next(node for node in cluster if "MOVED" not in node.cli("EXISTS", key))
    target = next(node for node in cluster if node is not source)
    target.cli("CLUSTER", "SETSLOT", slot, "IMPORTING", node_id(source))
    assert "OK" in source.cli("CLUSTER", "SETSLOT", slot, "MIGRATING", node_id(target))


def test_a_set_is_decided_while_its_slot_moves_and_the_roll_calls_slot_too(cluster, serve):
    config = rules(("user", "header:Key", "1/h", ""), ("all", "global", "3/h burst 3", ""))
    options = "--store", cluster[0].url, "--on-store-error", "deny"
    assert ask(serve(*options, config=config), "a") == 200
    begin_moving(cluster, "{rules}")
    begin_moving(cluster, "dripgate:processes")
    assert "is down" not in serve("--store", cluster[0].url).log()
    server = serve(*options, config=config)
    assert [ask(server, key) for key in "abbcd"] == [429, 200, 429, 200, 429]


def one_node_cluster(keep, *options):
    node = keep(cluster_node("--cluster-announce-ip", "127.0.0.1", *options))
    node.cli("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
    eventually(lambda: "cluster_state:ok" in node.cli("CLUSTER", "INFO"))
    return node


def test_a_user_that_may_not_list_the_slots_is_told_so(keep):
    node = one_node_cluster(keep)
    node.cli("ACL", "SETUSER", "own", "on", ">word", "~*", "+@all", "-cluster")
    url = f"redis://own:word@127.0.0.1:{node.port}"
    result = subprocess.run(
        [PROGRAM, "serve", "--listen", "127.0.0.1:0", "--store", url],
        capture_output=True,
        text=True,
        timeout=30,
    )
    assert result.returncode == 2 and "+cluster|slots" in result.stderr


def test_nodes_that_announce_addresses_are_verified_against_the_name_in_the_url(
    keep, fleet, certificate
):
    port, (cert, key) = free_port(), certificate
    tls = "--tls-cert-file", cert, "--tls-key-file", key, "--tls-ca-cert-file", cert
    one_node_cluster(
        keep, "--tls-port", port, *tls, "--tls-cluster", "yes", "--tls-auth-clients", "no"
    )
    servers = [
        fleet(f"rediss://{host}:{port}?ca={cert}", "1/h", count=1)[0]
        for host in ("localhost", "127.0.0.1")
    ]
    assert [ask(server) for server in servers] == [200, 503]


SPREAD = rules(("wide", "header:Key", "3/day burst 3", "spread = true"))


def ask_all_at_once(server, keys):
    with ThreadPoolExecutor(32) as pool:
        return Counter(pool.map(lambda key: (key, ask(server, key)), keys))


def calls_of(command, cluster):
    found = (re.search(rf"{command}:calls=(\d+)", n.cli("INFO", "commandstats")) for n in cluster)
    return sum(int(each[1]) for each in found if each)


@pytest.mark.parametrize("trouble", [None, "a moving slot", "no proof of being a node"])
def test_calls_on_the_slots_of_one_node_travel_together(cluster, serve, trouble):
    server = serve("--store", cluster[0].url, "--on-store-error", "deny", config=SPREAD)
    keys = [str(key) for key in range(100)]
    ask_all_at_once(server, keys)
    if trouble == "a moving slot":
        for key in cluster[0].cli("KEYS", "*wide*").split()[:10]:
            begin_moving(cluster, key)
    for node in cluster:
        if trouble == "no proof of being a node":
            node.cli("ACL", "SETUSER", "default", "-cluster|keyslot")
        node.cli("CONFIG", "RESETSTAT")
        node.cli("CLIENT", "PAUSE", 300)  # so that calls gather
    statuses = ask_all_at_once(server, keys * 3)
    assert statuses == {(key, status): n for key in keys for status, n in ((200, 2), (429, 1))}
    if not trouble:
        assert calls_of(r"cluster\|keyslot", cluster) > 0
        assert calls_of("evalsha", cluster) < 290
