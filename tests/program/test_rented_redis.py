"""Redis as people rent it. twemproxy is the real one; relay.py plays the vendors' front ends."""
import re
import subprocess

import pytest

import relay
from fleet import ask, load, rules
from harness import ROOT, Process, Redis, eventually, free_port, tool

DENY = "--on-store-error", "deny"
TWO_RULES = rules(
    ("user", "header:Key", "20/day sliding-log", ""), ("all", "global", "150/day sliding-log", "")
)
KEYS = [str(number) for number in range(10)]


def assert_keeps_both_rules(serve, url):
    servers = [serve("--store", url, *DENY, config=TWO_RULES) for _ in range(2)]
    assert [ask(servers[0], "first") for _ in range(21)] == [200] * 20 + [429]
    with load(servers * 4, KEYS) as counts:
        eventually(lambda: all(counts[key, 429] > 10 for key in KEYS))
    assert {status for _, status in counts} == {200, 429}
    assert max(counts[key, 200] for key in KEYS) <= 20
    assert sum(counts[key, 200] for key in KEYS) == 130


@pytest.mark.parametrize(
    "front",
    [
        relay.like_redis_enterprise,
        relay.like_redis_enterprise_under_an_acl,
        relay.like_elasticache_serverless,
    ],
)
def test_a_vendors_front_end(keep, serve, front):
    redis = keep(Redis())
    assert_keeps_both_rules(serve, keep(relay.Relay(redis.port, refuse=front)).url)
    assert "{rules}" not in redis.cli("KEYS", "*")


def test_a_proxy_that_routes_a_script_by_its_first_key(keep, serve, tmp_path):
    shards, port = [keep(Redis()) for _ in range(3)], free_port()
    (tmp_path / "proxy.yml").write_text(
        f"pool:\n  listen: 127.0.0.1:{port}\n  redis: true\n  hash: md5\n  servers:\n"
        + "".join(f"   - 127.0.0.1:{shard.port}:1 s{n}\n" for n, shard in enumerate(shards))
    )
    options = "-c", tmp_path / "proxy.yml", "-a", "127.0.0.1", "-s", free_port()
    keep(Process(tool("nutcracker"), *options, port=port))
    assert_keeps_both_rules(serve, f"redis://127.0.0.1:{port}")
    keys = [key for shard in shards for key in shard.cli("KEYS", "*sliding-log*").split()]
    assert len(keys) == len(set(keys)) == 12
    assert sum(bool(shard.cli("KEYS", "*sliding-log*").strip()) for shard in shards) > 1


@pytest.mark.parametrize("query, script_calls", [("", 4), ("?shards=none", 1)])
def test_keys_share_a_call_behind_a_hidden_layout_only_if_told(keep, serve, query, script_calls):
    redis = keep(Redis("--rename-command", "CLUSTER", ""))
    server = serve("--store", redis.url + query, *DENY, config=TWO_RULES)
    assert ask(server) == 200
    assert f"cmdstat_evalsha:calls={script_calls}," in redis.cli("INFO", "commandstats")


def test_the_manuals_acl_is_enough_and_no_more(keep, serve):
    acl = re.search(r"ACL SETUSER (.*?)\n```", (ROOT / "docs/redis.md").read_text(), re.S)[1]
    redis = keep(Redis())
    assert "OK" in redis.cli("ACL", "SETUSER", *acl.split())
    user, password = acl.split()[0], re.search(r">(\S+)", acl)[1]
    kinds = "burst 2", "sliding-log", "fixed-window", "sliding-window"
    config = rules(*((f"r{n}", "ip", f"2/366days {kind}", "") for n, kind in enumerate(kinds)))
    url = f"redis://{user}:{password}@127.0.0.1:{redis.port}/1"
    server = serve("--store", url, "--store-prefix", "shop", *DENY, config=config)
    assert [ask(server) for _ in range(3)] == [200, 200, 429]
    assert "NOPERM" in redis.cli("--user", user, "--pass", password, "FLUSHALL")

    scripts = "".join(file.read_text() for file in (ROOT / "src/redis").rglob("*.lua"))
    called = {name.lower() for name in re.findall(r"call\('(\w+)'", scripts)}
    called.remove("cluster")  # which the manual adds for a cluster
    assert set(re.findall(r"\+(\S+)", acl)) == called | {"eval", "evalsha", "ping", "select"}


def test_urls_as_hosts_print_them(keep, fleet, tmp_path):
    redis = keep(Redis("--unixsocket", tmp_path / "s", config="requirepass word"))
    address = f"127.0.0.1:{redis.port}"
    urls = [
        f"valkey://default:word@{address}",
        f"redis://word@{address}/",
        f"redis://{address}?password=word&protocol=3&family=0&dial_timeout=3s",
        f"redis+unix://{tmp_path}/s?username=default&password=word",
    ]
    assert [ask(fleet(url, "1/h", count=1)[0]) for url in urls] == [200, 429, 429, 429]


def test_one_can_trust_exactly_one_certificate(keep, fleet, certificate, tmp_path):
    port, (cert, key) = free_port(), certificate
    tls = "--tls-cert-file", cert, "--tls-key-file", key, "--tls-auth-clients", "no"
    keep(Redis("--tls-port", port, *tls))
    other = tmp_path / "other.pem"
    subprocess.run(
        ["openssl", "req", "-x509", "-key", key, "-subj", "/CN=localhost", "-out", other],
        check=True,
    )
    urls = [f"valkeys://127.0.0.1:{port}?server_cert={each}" for each in (cert, other)]
    assert [ask(fleet(url, "1/h", count=1)[0]) for url in urls] == [200, 503]
