import collections
import concurrent.futures
import re
import subprocess
import threading
import time

from harness import BUILD, Process, Redis, eventually, fetch, free_port
from vendor import TOKENS, Vendor

EXAMPLES = BUILD / "examples"


def run(name, *arguments, lines=()):
    return subprocess.run(
        [EXAMPLES / name, *map(str, arguments)],
        input="\n".join(lines),
        text=True,
        capture_output=True,
        timeout=120,
        check=True,
    ).stdout


def start(keep, name):
    port = free_port()
    return keep(Process(EXAMPLES / name, port, port=port)).port


def test_a_thinned_log_accounts_for_every_line():
    lines = run("thin_a_log").splitlines()
    assert sum(int(re.search(r"\d+", line)[0]) for line in lines) + len(lines) - 1 == 300


def test_counting_gives_ten_at_once_and_then_one_a_second(keep):
    begun = time.monotonic()
    counter = keep(Process(EXAMPLES / "count_slowly", stdout=subprocess.PIPE))
    assert [int(counter.child.stdout.readline()) for _ in range(12)] == list(range(1, 13))
    assert time.monotonic() - begun > 1.99


def test_the_manual_clock_example_passes():
    assert run("test_without_sleeping") == "passed\n"


def test_both_frameworks_refuse_the_third_request(keep):
    for port in start(keep, "beast_server"), start(keep, "httplib_server"):
        replies = [fetch(port) for _ in range(3)]
        assert [reply.status for reply in replies] == [200, 200, 429]
        assert replies[0].headers["RateLimit-Policy"] == '"default";q=2;w=60'
        assert replies[2].headers["RateLimit"].endswith(";t=" + replies[2].headers["Retry-After"])
        assert (replies[0].body, replies[2].body) == (b"hello !", b"too many requests, retry later")


def test_tiers(keep):
    port = start(keep, "httplib_server")
    assert [
        fetch(port, "/api/x", "POST", {"X-Api-Key": key}, b"a").status
        for key in ("a", "b", "c", "paid-key")
    ] == [200, 200, 429, 200]
    assert "RateLimit" not in fetch(port, "/api/health").headers


def test_the_model_client_fills_the_quota_and_gets_no_429(upstream):
    upstream.respond = vendor = Vendor(window=5)
    assert run("model_client", upstream.url, "5s", "2s", lines=["a prompt"] * 450) == "ok\n" * 450
    assert vendor.refusals == []
    assert sum(used for at, used in vendor.calls if at < vendor.calls[0][0] + 5) >= 0.95 * TOKENS


def test_the_model_client_obeys_retry_after(upstream):
    upstream.respond = vendor = Vendor(window=60, refuse_call=5)
    assert run("model_client", upstream.url, "1min", "1s", lines=["a"] * 200) == "ok\n" * 200
    [refused] = vendor.refusals
    assert vendor.calls[-1][0] >= refused + 2


def test_the_crawler_is_polite_and_keeps_to_its_bandwidth(upstream):
    visits = collections.defaultdict(list)

    def page(handler):
        visits[handler.headers["Host"]].append(time.monotonic())
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 3000\r\n\r\n" + bytes(3000))

    upstream.respond = page
    begun = time.monotonic()
    assert len(run("crawler", upstream.server_port).splitlines()) == 3000
    assert time.monotonic() - begun > 0.9 * 9e6 / 2e6  # the last pages' excess is still owed
    assert len(visits) == 1000
    assert all(
        at - begun >= turn - 0.002 for times in visits.values() for turn, at in enumerate(times)
    )


def in_three(name, *arguments, lines):
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        outputs = pool.map(lambda n: run(name, *arguments, lines=lines(n)), range(3))
    return collections.Counter("".join(outputs).split())


def test_the_login_guard_bans_over_three_processes(keep):
    url = keep(Redis()).url
    assert in_three("login_guard", url, lines=lambda n: ["ann right"] * 30) == {"welcome": 90}
    guesses = in_three("login_guard", url, lines=lambda n: ["ann guess"] * 9)
    assert guesses == {"wrong": 5, "banned": 22}
    assert run("login_guard", url, lines=["ann right", "bob right"]) == "banned\nwelcome\n"


def test_ten_thousand_tenants_pass_one_that_queued_first():
    small = [f"t{n} 1 {n + 1}/min" for n in range(10_000)]
    begun = time.monotonic()
    order = run("job_server", "10k/s", lines=["slow 3 1/s", "big 20000 1M/s", *small]).split()
    assert time.monotonic() - begun > 2.99
    assert len(order) == 30_003
    assert set(order[-5000:]) <= {"big", "slow"}


def vendor_that_counts_calls_in_flight(upstream, seconds):
    lock, inside, seen = threading.Lock(), [], []

    def answer(handler):
        with lock:
            inside.append(handler)
            seen.append((handler.path, len(inside)))
        time.sleep(seconds)
        with lock:
            inside.remove(handler)
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")

    upstream.respond = answer
    return seen


def test_three_vendor_clients_keep_eight_in_flight_and_interactive_calls_first(keep, upstream):
    seen = vendor_that_counts_calls_in_flight(upstream, 0.1)
    lines = ["/batch"] * 60 + ["/interactive"] * 5
    answers = in_three("vendor_client", keep(Redis()).url, upstream.url, lines=lambda n: lines)
    assert answers == {"ok": 195}
    assert max(together for _, together in seen) == 8
    assert [path for path, _ in seen[-80:]] == ["/batch"] * 80


def test_a_killed_clients_places_come_back_within_15_s(keep, upstream):
    seen = vendor_that_counts_calls_in_flight(upstream, 2)
    arguments = keep(Redis()).url, upstream.url
    with Process(EXAMPLES / "vendor_client", *arguments, stdin=subprocess.PIPE) as doomed:
        doomed.child.stdin.write(b"/batch\n" * 8)
        doomed.child.stdin.close()
        eventually(lambda: len(seen) == 8)
    killed = time.monotonic()
    assert run("vendor_client", *arguments, lines=["/batch"]) == "ok\n"
    assert 8 < time.monotonic() - killed - 2 < 15
