"""The hello server, through real sockets."""
import concurrent.futures
import resource
import signal
import socket
import subprocess
import time

import pytest

from harness import PROGRAM, eventually, is_listening
from upstream import GET, LAST_GET, connect, read_until, statuses, talk


def run(*arguments):
    return subprocess.run(
        [PROGRAM, *map(str, arguments)], capture_output=True, text=True, timeout=30
    )


def test_it_says_hello_once_a_second(serve):
    server = serve()
    assert "shared by all clients, 1/s: one every 1 s" in server.log()
    first, second = talk(server, GET + LAST_GET).split(b"HTTP/1.1 ")[1:]
    assert first.startswith(b"200") and first.endswith(b"\r\n\r\nhello !")
    assert second.startswith(b"429") and second.endswith(b"\r\n\r\ntoo many requests, retry later")
    for header in b'RateLimit: "default";r=0;t=1\r', b'RateLimit-Policy: "default";q=1;w=1\r':
        assert header in first and header in second
    assert b"Retry-After: 1\r" in second and b"Retry-After" not in first
    time.sleep(1)
    assert server.get().status == 200


def test_threads_share_one_limit(serve):
    server = serve("--limit", "50/day burst 50", "--threads", 4)
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        answers = b"".join(pool.map(lambda _: talk(server, GET * 999 + LAST_GET), range(8)))
    assert (statuses(answers).count(200), statuses(answers).count(429)) == (50, 7950)


def test_head_and_http_1_0(serve):
    server = serve("--limit", "unlimited")
    answers = talk(
        server, b"HEAD / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n" b"GET / HTTP/1.0\r\n\r\n"
    )
    assert statuses(answers) == [200, 200] and answers.count(b"hello !") == 1
    assert answers.count(b"Content-Length: 7\r") == 2 and b"Connection: keep-alive" in answers


@pytest.mark.parametrize("piece", [1, 7, 10000])
def test_a_body_is_never_read_as_a_request(serve, piece):
    server = serve("--limit", "2/h burst 2")
    post = b"POST / HTTP/1.1\r\nHost: a\r\n"
    sized = post + b"Content-Length: %d\r\n\r\n%s\r\n" % (len(GET), GET)
    chunked = post + b"Transfer-Encoding: chunked\r\n\r\n%x;a=b\r\n%s\r\n0\r\nA: b\r\n\r\n" % (
        len(GET),
        GET,
    )
    sending = (sized + chunked) * 2 + LAST_GET
    with connect(server) as link:
        for start in range(0, len(sending), piece):
            link.sendall(sending[start : start + piece])
            time.sleep(0.0005)
        assert statuses(read_until(link)) == [200, 200, 429, 429, 429]


@pytest.mark.parametrize(
    "request_, status",
    [
        (b"nonsense\r\n\r\n", 400),
        (b"\x16\x03\x01\x02\x00\x01", 400),
        (b"GET / HTTP/1.1\nHost: a\n\n", 400),
        (b"GET / HTTP/1.1\r\n\r\n", 400),
        (b"GET / HTTP/1.1\r\nHost: a\r\nHost: b\r\n\r\n", 400),
        (b"GET / HTTP/1.1\r\nHost: a/b\r\n\r\n", 400),
        (b"GET x HTTP/1.1\r\nHost: a\r\n\r\n", 400),
        (b"GET / HTTP/1.1\r\nHost: a\r\nA: b\r\n c\r\n\r\n", 400),
        (b"PUT / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n", 400),
        (b"PUT / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n1;" + b"a" * 300000, 400),
        (LAST_GET[:-2] + b"A: " + b"a" * (32768 - len(LAST_GET) - 5) + b"\r\n\r\n", 200),
        (LAST_GET[:-2] + b"A: " + b"a" * (32768 - len(LAST_GET) - 4) + b"\r\n\r\n", 431),
        (LAST_GET[:-2] + b"A: b\r\n" * 198 + b"\r\n", 200),
        (LAST_GET[:-2] + b"A: b\r\n" * 199 + b"\r\n", 431),
    ],
    ids=lambda value: repr(value)[:50],
)
def test_malformed_or_oversized_requests_end_the_connection(serve, request_, status):
    assert statuses(talk(serve(), request_)) == [status]


def test_idle_and_slow_clients_are_cut_off(serve):
    server = serve(config='[timeouts]\nidle = "200ms"\nheader = "200ms"\nclient = "200ms"')
    assert statuses(talk(server, GET)) == [200]
    assert statuses(talk(server, GET[:-2] + b"Content-Length: 5\r\n\r\n")) == [400]
    with connect(server, GET[:-2]) as link, pytest.raises(OSError):
        for _ in range(190):
            link.sendall(b"A: b\r\n")
            time.sleep(0.05)


def test_connections_have_a_bound(serve, keep):
    server = serve("--limit", "unlimited", config="max_connections = 3")
    links = [keep(connect(server, GET)) for _ in range(3)]
    assert [statuses(read_until(link, b"!")) for link in links] == [[200]] * 3
    assert statuses(talk(server, b"")) == [503]
    links[0].close()
    time.sleep(0.2)
    eventually(lambda: server.get().status == 200)


@pytest.mark.skipif("asan" in PROGRAM, reason="UBSan needs descriptors of its own")
def test_running_out_of_descriptors_neither_spins_nor_exits(serve):
    server = serve("--limit", "unlimited", "--threads", 1)
    resource.prlimit(server.child.pid, resource.RLIMIT_NOFILE, (32, 32))
    links = [connect(server) for _ in range(50)]
    eventually(lambda: "cannot accept" in server.log())
    before = server.cpu_seconds()
    time.sleep(0.5)
    assert server.cpu_seconds() - before < 0.1
    for link in links:
        link.close()
    assert server.get().status == 200


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_finishes_the_requests_in_flight(serve, keep, number):
    server = serve("--limit", "unlimited", "--admin", "127.0.0.1:0")
    idle = keep(connect(server, GET))
    busy = keep(connect(server, GET[:-2] + b"Content-Length: 2\r\nExpect: 100-continue\r\n\r\n"))
    read_until(idle, b"hello !")
    assert statuses(read_until(busy, b"\r\n\r\n")) == [100]
    server.child.send_signal(number)
    assert read_until(idle) == b""
    assert not is_listening(server.port) and server.admin("/healthz").status == 503
    busy.sendall(b"ab")
    assert statuses(read_until(busy)) == [200]
    assert server.child.wait(30) == 0


def test_a_request_that_cannot_wait_any_longer_is_still_answered(serve, keep):
    server = serve(
        "--limit",
        "1/h",
        "--wait",
        "2h",
        "--admin",
        "127.0.0.1:0",
        config='[timeouts]\ndrain = "1s"',
    )
    server.get()
    leaving, staying = keep(connect(server, GET)), keep(connect(server, GET))
    eventually(lambda: server.metric('waiting{rule="default"}') == 2)
    leaving.shutdown(socket.SHUT_WR)
    assert statuses(read_until(leaving)) == [429]
    server.child.terminate()
    assert statuses(read_until(staying)) == [503]


def test_the_drain_is_bounded(serve, keep):
    server = serve(config='[timeouts]\ndrain = "100ms"')
    stuck = keep(connect(server, GET[:-2] + b"Content-Length: 2\r\nExpect: 100-continue\r\n\r\n"))
    read_until(stuck, b"\r\n\r\n")
    server.child.terminate()
    assert server.child.wait(30) == 0 and "cutting off 1" in server.log()


def test_a_port_in_use_is_a_clear_error(serve):
    result = run("serve", "--listen", f"127.0.0.1:{serve().port}")
    assert result.returncode == 1
    assert "already in use" in result.stderr and "--listen" in result.stderr


@pytest.mark.parametrize(
    "arguments, hint",
    [
        (["--limit", "100"], "100/s"),
        (["--limit", "1MB/s"], "not bytes"),
        (["--by", "IPs"], "did you mean ip?"),
        (["--listen", "127.0.0.1"], "127.0.0.1:8080"),
        (["--threads", "0"], "--threads"),
        (["--wait", "2"], "unit of time"),
        (["--trusted-proxy", "10.0.0.0/40"], "10.0.0.0/8"),
        (["--upstream", "http://127.0.0.1:1"], "needs a limit"),
        (["--upstream", "127.0.0.1:1", "--limit", "1/s"], "http://"),
        (["--upstream", "http://127.0.0.1:1/a", "--limit", "1/s"], "only a host"),
        (["--store", "127.0.0.1:1"], "redis://"),
        (["--stor", "redis://:hunter2@127.0.0.1:1"], "did you mean --store?"),
        (["--limit", "1/s", "burst", "2"], "quote a policy"),
    ],
)
def test_wrong_usage_is_exit_2_with_the_fix(arguments, hint):
    result = run("serve", *arguments)
    assert result.returncode == 2 and hint in result.stderr and "hunter2" not in result.stderr


def by_forwarded(server, *addresses):
    return [server.get(headers={"X-Forwarded-For": each}).status for each in addresses]


def test_a_forged_address_does_not_escape(serve):
    forged = "192.0.2.1, 203.0.113.7", "192.0.2.2, 203.0.113.7", "203.0.113.8"
    trusting = serve("--by", "ip", "--limit", "1/min", "--trusted-proxy", "127.0.0.1")
    assert by_forwarded(trusting, *forged) == [200, 429, 200]
    assert by_forwarded(
        trusting, "2001:db8::1", "2001:DB8:0:0::1", "2001:db8::2", "2001:db8:1::1"
    ) == [200, 429, 429, 200]
    wary = serve("--by", "ip", "--limit", "1/min")
    assert by_forwarded(wary, *forged) == [200, 429, 429]
    assert wary.log().count("ignoring X-Forwarded-For") == 1 and "ignoring" not in trusting.log()


def test_a_key_header(serve):
    server = serve("--by", "header:X-Api-Key", "--limit", "1/min")
    sent = [
        {"x-api-key": "a"},
        {"X-Api-Key": "a"},
        {"X-Api-Key": "b"},
        {},
        {"X-Api-Key": ""},
        {"X-Api-Key": "c", "X_Api_Key": "d"},
    ]
    assert [server.get(headers=each).status for each in sent] == [200, 429, 200, 200, 429, 400]


def test_wait_holds_a_request_up_to_its_limit(serve):
    server = serve("--limit", "5/s", "--wait", "5s")
    start = time.monotonic()
    assert statuses(talk(server, GET * 3 + LAST_GET)) == [200] * 4
    assert time.monotonic() - start > 0.59
    slow = serve("--limit", "1/2s", "--wait", "3s")
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        replies = list(pool.map(lambda _: slow.get(), range(3)))
    assert sorted(reply.status for reply in replies) == [200, 200, 429]
    assert all(reply.headers["RateLimit"].startswith('"default";r=0') for reply in replies)


@pytest.mark.parametrize("more", [b"", GET])
def test_a_client_that_hangs_up_gives_up_its_place(serve, more):
    server = serve("--limit", "1/h", "--wait", "2h", "--admin", "127.0.0.1:0")
    server.get()
    with connect(server, GET) as link:
        eventually(lambda: server.metric('waiting{rule="default"}') == 1)
        link.sendall(more)
    eventually(lambda: server.metric('waiting{rule="default"}') == 0)
    assert server.metric('admitted_total{rule="default"}') == 1
