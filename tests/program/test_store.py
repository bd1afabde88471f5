"""Several processes on one limit, through real servers that fail under load."""
import os
import re
import signal
import subprocess
import time

import pytest

from fleet import ask, load, rules
from harness import PROGRAM, Redis, eventually, free_port
from upstream import GET, LAST_GET, statuses, talk


def test_processes_admit_exactly_one_allowance(keep, fleet):
    redis = keep(Redis())
    servers = fleet(redis.url, "100/day burst 100", "--store-prefix", "mine")
    with load(servers * 4, ["secret"]) as counts:
        eventually(lambda: counts["secret", 429] > 200)
    assert counts["secret", 200] == 100 and len(counts) == 2
    assert 'prefix "mine"' in servers[0].log()
    keys = redis.cli("KEYS", "*").split()
    assert all(key.startswith("mine:") and "secret" not in key for key in keys) and keys


def test_a_key_always_has_a_ttl_though_callers_are_killed(keep):
    redis = keep(Redis())
    command = f"yes | exec {PROGRAM} pipe 1/2s --sample --store {redis.url} --key k"
    callers = [
        subprocess.Popen(
            command,
            shell=True,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        for _ in range(5)
    ]
    try:
        key = eventually(lambda: redis.cli("KEYS", "*:pipe:*").strip())
    finally:
        for caller in callers:
            os.killpg(caller.pid, signal.SIGKILL)
            caller.wait()
    assert int(redis.cli("PTTL", key)) != -1
    eventually(lambda: redis.cli("EXISTS", key).strip() == "0", 3)


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_an_outage_costs_at_most_one_extra_allowance(keep, fleet, fault):
    redis = keep(Redis())
    servers = fleet(
        redis.url, "600/day burst 600", "--admin", "127.0.0.1:0", config='store_timeout = "500ms"'
    )
    time.sleep(1.5)  # until each has counted the others
    with load(servers) as counts:
        eventually(lambda: counts["k", 200] > 100)
        redis.child.send_signal(fault)
        eventually(lambda: counts["k", 429] > 1500)
    assert 580 <= counts["k", 200] <= 620 and len(counts) == 2
    assert servers[0].admin("/healthz").status == 200 and servers[0].metric("store_errors_total")
    if fault == signal.SIGKILL:
        keep(Redis(port=redis.port))
    else:
        redis.child.send_signal(signal.SIGCONT)
    eventually(lambda: "is back" in servers[0].log())
    assert servers[0].log().count("is down") == servers[0].log().count("is back") == 1


def test_an_unreachable_store_is_a_warning_and_is_tried_again(keep, fleet):
    port = free_port()
    servers = [
        fleet(f"redis://127.0.0.1:{port}", "1/h", "--on-store-error", mode, count=1)[0]
        for mode in ("local", "deny", "allow")
    ]
    assert [ask(server) for server in servers] == [503, 503, 200]
    assert "is down" in servers[0].log()
    keep(Redis(port=port))
    eventually(lambda: ask(servers[0]) == 200)
    eventually(lambda: [ask(server) for server in servers] == [429] * 3)


def test_waiting_through_the_store(keep, fleet):
    [server] = fleet(keep(Redis()).url, "10/s", "--wait", "5s", count=1)
    start = time.monotonic()
    assert statuses(talk(server, GET * 3 + LAST_GET)) == [200] * 4
    assert time.monotonic() - start > 0.299


def test_logins_databases_and_sockets(keep, fleet, serve, tmp_path):
    redis = keep(
        Redis(
            "--unixsocket",
            tmp_path / "s",
            config="requirepass se@cret\nuser own on "
            ">other ~dripgate:* +@scripting +@read +@write +time +ping +select",
        )
    )
    address = f"127.0.0.1:{redis.port}"
    for url in f"redis://{address}", f"redis://:wrong@{address}", f"redis://own:other@{address}/99":
        result = subprocess.run(
            [PROGRAM, "serve", "--listen", "127.0.0.1:0", "--store", url],
            capture_output=True,
            text=True,
            timeout=30,
        )
        assert result.returncode == 2 and "login" in result.stderr and "wrong" not in result.stderr
    urls = [
        f"redis://:se%40cret@{address}/2",
        f"REDIS://own:other@{address}/2",
        f"unix://own:other@{tmp_path}/s?db=2",
        f"redis://own:other@{address}",
    ]
    servers = [fleet(url, "1/h", count=1)[0] for url in urls]
    assert [ask(server) for server in servers] == [200, 429, 429, 200]
    assert "cret" not in servers[0].log()
    assert (
        serve(
            "--store",
            f"redis://{address}",
            env={**os.environ, "DRIPGATE_STORE_PASSWORD": "se@cret"},
        )
        .get()
        .status
        == 200
    )


def test_tls_verifies_the_certificate_and_the_name(keep, fleet, certificate):
    port, (cert, key) = free_port(), certificate
    keep(
        Redis(
            "--tls-port",
            port,
            "--tls-cert-file",
            cert,
            "--tls-key-file",
            key,
            "--tls-ca-cert-file",
            cert,
        )
    )
    own = f"cert={cert}&key={key}"
    urls = [
        f"rediss://localhost:{port}?{own}",
        f"rediss://127.0.0.1:{port}?ca={cert}&{own}",
        f"rediss://localhost:{port}?ca={cert}&{own}",
    ]
    assert [ask(fleet(url, "1/h", count=1)[0]) for url in urls] == [503, 503, 200]


def test_a_sentinel_failover_under_load(keep, fleet):
    primary = keep(Redis("--repl-diskless-sync-delay", 0))
    replica = keep(Redis("--replicaof", "127.0.0.1", primary.port))
    eventually(lambda: "master_link_status:up" in replica.cli("INFO"))
    sentinel = keep(Redis("--sentinel", config=f"sentinel monitor main 127.0.0.1 {primary.port} 1"))
    servers = fleet(
        f"redis://127.0.0.1:{free_port()}?addr=127.0.0.1:{sentinel.port}&sentinel=main",
        "50/day burst 50",
        "--on-store-error",
        "deny",
    )
    with load(servers) as counts:
        eventually(lambda: counts["k", 429] and "token-bucket" in replica.cli("KEYS", "*"))
        eventually(lambda: "OK" in sentinel.cli("SENTINEL", "FAILOVER", "main"))
        # The old primary stays up and writable meanwhile, with its sockets open.
        keys = iter(range(10**6))
        for server in servers:
            eventually(lambda: "role:master" in replica.cli("INFO"))
            size = int(replica.cli("DBSIZE"))
            eventually(
                lambda: ask(server, str(next(keys))) and int(replica.cli("DBSIZE")) > size + 2
            )
        primary.close()
        assert [ask(server, "new") for server in servers] == [200] * 3
    assert counts["k", 200] == 50


def test_a_demoted_primary_admits_nothing_and_a_promoted_one_resumes(keep, fleet):
    redis = keep(Redis())
    [server] = fleet(redis.url, "100/h burst 100", "--on-store-error", "deny", count=1)
    redis.cli("REPLICAOF", "127.0.0.1", free_port())
    assert [ask(server) for _ in range(3)] == [503] * 3
    redis.cli("REPLICAOF", "NO", "ONE")
    eventually(lambda: ask(server) == 200)


def test_a_key_that_moves_between_tiers_of_any_kind_keeps_its_use(keep, serve, tmp_path):
    def config(limit):
        tier = f'[[rule.tier]]\nname = "t"\nlimit = "{limit}"\nkeys = ["k"]'
        return rules(("api", "header:Key", "20/300day sliding-log", tier))

    for store in (), ("--store", keep(Redis()).url):
        server = serve(*store, config=config("20/300day burst 20"))
        assert [ask(server) for _ in range(21)].count(200) == 20
        for limit, admitted in (
            ("3/month", 0),
            ("0/s", 0),
            ("unlimited", 9),
            ("25/300day sliding-log", 5),
            ("20/300day burst 20", 0),
        ):
            (tmp_path / "site.toml").write_text(config(limit))
            server.reload()
            assert [ask(server) for _ in range(9)].count(200) == admitted, (store, limit)


@pytest.mark.parametrize("threads", [1, 2])
def test_with_leases_a_fleet_admits_a_whole_quota_and_seldom_asks(keep, serve, threads):
    redis = keep(Redis())
    config = 'store_lease = "500 MS"\n' + rules(("all", "global", "3000/366days fixed-window", ""))
    servers = [serve("--store", redis.url, "--threads", threads, config=config) for _ in range(2)]
    statuses = [ask(servers[n % 2]) for n in range(2000)]
    calls = int(re.search(r"evalsha:calls=(\d+)", redis.cli("INFO", "commandstats"))[1])
    assert statuses == [200] * 2000 and calls < 200
    time.sleep(1)  # until the second has given back what it holds
    assert [ask(servers[0]) for _ in range(1100)].count(200) == 1000


def test_a_gateway_gives_its_leases_back_when_it_stops(keep, fleet):
    url, limit = keep(Redis()).url, "1000/366days fixed-window"
    first, second = fleet(url, limit, "--store-lease", "1min", count=2)
    assert {ask(first) for _ in range(300)} == {200}
    first.child.terminate()
    assert first.child.wait(timeout=30) == 0
    assert [ask(second) for _ in range(800)].count(200) == 700


@pytest.mark.parametrize("is_shared", [False, True])
def test_rules_take_memory_as_their_keys_come(keep, serve, is_shared):
    store = ["--store", keep(Redis()).url] if is_shared else []
    each = [(f"r{n}", "header:Key", "1/h", f'path = "/{n}"') for n in range(1000)]
    few, many = (serve(*store, "--threads", 1, config=rules(*some)) for some in (each[:1], each))
    for n in range(1000):
        assert many.get(f"/{n}", headers={"Key": "k"}).status == 200
    # One table's reservation is 30 MB, and the allocator's steps are up to 128 MB.
    assert many.status("VmSize") - few.status("VmSize") < 1000 * 1024
