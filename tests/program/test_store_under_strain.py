"""A store that is far, flooded, full or cut off."""
import concurrent.futures
import contextlib
import selectors
import socket
import time

from fleet import ask, load, rules
from harness import Redis, eventually, free_port
from relay import Relay

ADMIN = "--admin", "127.0.0.1:0"


def readiness(server):
    reply = server.admin("/readyz")
    return reply.status, reply.body.decode().split(":")[0].strip()


def test_a_far_store_costs_each_call_one_round_trip(keep, fleet):
    far = keep(Relay(keep(Redis()).port, delay=0.65))
    options = "--on-store-error", "deny"
    [server] = fleet(far.url, "1/h", *options, count=1, config='store_timeout = "1s"')
    eventually(lambda: ask(server, "loads the script") in (200, 429))
    with concurrent.futures.ThreadPoolExecutor(100) as pool:
        calls = []
        for key in range(100):
            calls.append(pool.submit(ask, server, str(key)))
            time.sleep(0.01)
    assert [call.result() for call in calls] == [200] * 100


def test_a_flood_of_connections_neither_looks_like_an_outage_nor_lets_a_spent_key_in(keep, fleet):
    [server] = fleet(keep(Redis()).url, "1/h", count=1, config="")
    request = b"GET / HTTP/1.1\r\nHost: a\r\nKey: %d\r\n\r\n"
    admitted = 0
    with contextlib.ExitStack() as stack:
        links = [
            stack.enter_context(socket.create_connection(("127.0.0.1", server.port), 30))
            for _ in range(900)
        ]
        for number, link in enumerate(links):
            link.sendall(b"".join(request % ((number * 7 + turn) % 5000) for turn in range(30)))
        for link in links:
            answers = b""
            while answers.count(b"HTTP/1.1 ") < 30:
                answers += link.recv(1 << 16) or b"HTTP/1.1 closed"
            admitted += answers.count(b"HTTP/1.1 200")
    assert 0 < admitted <= 5000 and "is down" not in server.log()


def test_a_flood_on_a_dry_rule_is_shed_and_counted(keep, serve):
    far = keep(Relay(keep(Redis()).port, delay=0.3))
    config = rules(
        ("dry", "header:Key", "1/h", 'path = "/dry"\ndry_run = true'),
        ("real", "header:Key", "1/h", 'path = "/real"'),
    )
    server = serve("--store", far.url, "--on-store-error", "deny", *ADMIN, config=config)
    request = b"GET /dry HTTP/1.1\r\nHost: a\r\nKey: %d\r\n\r\n"
    with socket.create_connection(("127.0.0.1", server.port), 30) as link:
        for start in range(0, 120_000, 1000):
            link.sendall(b"".join(request % key for key in range(start, start + 1000)))
            answers = b""
            while answers.count(b"hello") < 1000:
                answers += link.recv(1 << 20)
    assert [server.get("/real", headers={"Key": key}).status for key in "aab"] == [200, 429, 200]
    assert server.metric('dry_run_untried_total{rule="dry"}') > 0
    assert server.metric("store_errors_total") == 0


def test_readiness_says_whether_a_replica_can_decide(keep, fleet):
    port = free_port()
    url = f"redis://127.0.0.1:{port}"
    [unknowing] = fleet(url, "6/h burst 6", *ADMIN, count=1)
    [told] = fleet(url, "6/h burst 6", *ADMIN, "--replicas", 3, count=1)
    assert readiness(unknowing) == (503, "cannot decide") and ask(unknowing) == 503
    assert unknowing.admin("/healthz").status == 200
    assert readiness(told) == (200, "deciding without the store")
    assert [ask(told) for _ in range(3)] == [200, 200, 429]
    keep(Redis(port=port))
    eventually(lambda: readiness(unknowing) == readiness(told) == (200, "ready"))


def test_a_store_that_is_full_from_the_start_still_counts_the_replicas(keep, fleet):
    redis = keep(Redis("--maxmemory", 1))
    *_, last = fleet(redis.url, "6/h burst 6", *ADMIN)
    assert readiness(last) == (200, "deciding without the store") and "full" in last.log()
    assert [ask(last) for _ in range(3)] == [200, 200, 429]


def test_a_replica_that_is_cut_off_adds_its_share_to_the_limit_and_no_more(keep, fleet):
    redis = keep(Redis())
    link = keep(Relay(redis.port))
    servers = [fleet(url, "50/s", count=1, config="")[0] for url in (redis.url, link.url)]
    link.is_cut = True
    start = time.monotonic()
    with load(servers * 2) as counts:
        time.sleep(3)
    assert "is down" in servers[1].log() and "is down" not in servers[0].log()
    assert 0 < counts["k", 200] <= 2 + (50 + 25) * (time.monotonic() - start)


def test_two_services_on_one_prefix_are_told_of_the_clash(keep, fleet):
    url = keep(Redis()).url
    [restarted] = fleet(url, "7/s", "--store-prefix", "own", count=1)
    restarted.child.terminate()
    twins = fleet(url, "5/s", "--store-prefix", "own", count=2)
    first, second = (fleet(url, limit, count=1)[0] for limit in ("10/s", "1000/min"))
    eventually(lambda: "--store-prefix" in first.log() and "--store-prefix" in second.log())
    assert 'rule "default"' in first.log() and 'the limit "1000/min"' in first.log()
    assert not any("another process" in twin.log() for twin in twins)


def ready_first(links):
    with selectors.DefaultSelector() as waiting:
        for link in links:
            waiting.register(link, selectors.EVENT_READ)
        while waiting.get_map():
            yield waiting.unregister(waiting.select(30)[0][0].fileobj).fileobj


def test_a_spike_that_waits_on_a_far_store_is_admitted_and_the_hopeless_are_not_held(keep, fleet):
    far = keep(Relay(keep(Redis()).port, delay=0.02))
    [server] = fleet(far.url, "100/s burst 10", "--wait", "3s", count=1)
    with contextlib.ExitStack() as stack:
        links = [
            stack.enter_context(socket.create_connection(("127.0.0.1", server.port), 30))
            for _ in range(600)
        ]
        began = time.monotonic()
        for link in links:
            link.sendall(b"GET / HTTP/1.1\r\nHost: a\r\nKey: k\r\n\r\n")
        answers = [(link.recv(12)[-3:], time.monotonic() - began) for link in ready_first(links)]
    statuses = [status for status, _ in answers]
    assert sum(status == b"429" and took < 2 for status, took in answers) >= 200
    assert 250 <= statuses.count(b"200") <= 10 + 100 * (time.monotonic() - began)
    assert set(statuses) == {b"200", b"429"}
