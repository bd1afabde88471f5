"""The gateway between a client and an upstream."""
import hashlib
import os
import threading
import time

import pytest

from harness import eventually, free_port
from upstream import GET, LAST_GET, Upstream, connect, read_until, statuses, talk

PUT = b"PUT / HTTP/1.1\r\nHost: a\r\n"
HANDSHAKE = GET[:-2] + b"Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
SWITCHING = b"HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n"


@pytest.fixture
def gateway(serve, upstream):
    def start(*arguments, limit="1000/s burst 1000", **options):
        return serve(
            "--upstream", upstream.url, "--limit", limit, "--threads", 1, *arguments, **options
        )

    return start


def sending(*pieces, close=False):
    def respond(handler):
        for piece in pieces:
            handler.wfile.write(piece)
        handler.close_connection = close

    return respond


def test_requests_pass_as_spelled_over_one_pooled_connection(gateway, upstream):
    server = gateway(limit="3/h burst 3")
    assert server.get("/A//b/../%7e?x=%20").headers["RateLimit"].startswith('"default";r=2')
    assert server.get(method="HEAD").headers["Content-Length"] == "8"
    assert server.get(method="POST", body=b"abc").body == b"abc"
    assert server.get().status == 429
    assert upstream.seen[0][0] == "GET /A//b/../%7e?x=%20 HTTP/1.1" and len(upstream.seen) == 3
    assert len({address for _, _, address in upstream.seen}) == 1


def test_hop_by_hop_headers_stop_here(gateway, upstream):
    upstream.respond = sending(
        b"HTTP/1.1 200 OK\r\nConnection: X-Hop\r\nX-Hop: 1\r\nKeep-Alive: 5"
        b"\r\nSet-Cookie: a\r\nSet-Cookie: b\r\nContent-Length: 0\r\n\r\n"
    )
    reply = gateway().get(
        headers={
            "Connection": "x-mine, host, content-length",
            "X-Mine": "1",
            "TE": "trailers",
            "X-Kept": "1",
            "Content-Length": "0",
        }
    )
    assert reply.headers.get_all("Set-Cookie") == ["a", "b"]
    assert not {"X-Hop", "Keep-Alive"} & set(reply.headers)
    seen = set(upstream.seen[0][1])
    assert {"X-Kept", "Host", "Content-Length", "Via"} <= seen and not {"X-Mine", "TE"} & seen


def test_forwarded_headers_are_believed_only_from_a_trusted_proxy(gateway, upstream):
    sent = {
        "Host": "site",
        "X-Forwarded-For": "192.0.2.1",
        "X-Forwarded-Proto": "https",
        "X_Forwarded_Host": "other",
        "Forwarded": "for=192.0.2.1",
    }
    gateway().get(headers=sent)
    gateway("--trusted-proxy", "127.0.0.0/8").get(headers=sent)
    wary, trusting = (headers for _, headers, _ in upstream.seen)
    assert {name: value for name, value in wary.items() if "orwarded" in name} == {
        "X-Forwarded-For": "127.0.0.1",
        "X-Forwarded-Proto": "http",
        "X-Forwarded-Host": "site",
    }
    assert trusting.get_all("X-Forwarded-For") == ["192.0.2.1, 127.0.0.1"]
    assert "X_Forwarded_Host" not in trusting
    assert trusting.get_all("X-Forwarded-Proto") == ["https"] and trusting["Host"] == "site"


@pytest.mark.parametrize(
    "framing",
    [
        b"Content-Length: 5\r\nTransfer-Encoding: chunked",
        b"Transfer-Encoding: chunked\r\nContent-Length: 5",
        b"Transfer-Encoding: identity\r\nContent-Length: 5",
        b"Transfer-Encoding: chunked, gzip",
        b"Transfer-Encoding : chunked",
        b"Content-Length: 5\r\nContent-Length: 6",
        b"Content-Length: +5",
        b"Content-Length: 18446744073709551621",
    ],
)
def test_an_ambiguous_length_is_never_forwarded(gateway, upstream, framing):
    assert statuses(talk(gateway(), PUT + framing + b"\r\n\r\n0\r\n\r\n" + GET)) == [400]
    assert upstream.seen == []


@pytest.mark.parametrize("chunked", [False, True])
def test_large_bodies_pass_whole_both_ways(gateway, chunked):
    body = os.urandom(5_000_000)
    pieces = (body[start : start + 70001] for start in range(0, len(body), 70001))
    reply = gateway().get(method="POST", body=pieces if chunked else body)
    assert hashlib.sha256(reply.body).digest() == hashlib.sha256(body).digest()


def test_each_piece_of_a_stream_arrives_at_once(gateway, upstream):
    go_on = threading.Semaphore(0)

    def events(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        for piece in b"3\r\none\r\n", b"3\r\ntwo\r\n", b"0\r\n\r\n":
            go_on.acquire()
            handler.wfile.write(piece)

    upstream.respond = events
    with connect(gateway(), GET) as link:
        for ending in b"\r\n\r\n", b"one", b"two", b"0\r\n\r\n":
            assert ending in read_until(link, ending)
            go_on.release()


def test_a_slow_reader_slows_the_upstream_and_memory_stays_flat(gateway, upstream):
    upstream.respond = sending(
        b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % 2**30, *[bytes(2**20)] * 1024
    )
    server = gateway()
    before = server.status("VmHWM")
    with connect(server, LAST_GET) as link:
        time.sleep(0.5)
        assert sum(map(len, iter(lambda: link.recv(2**20), b""))) > 2**30
    assert server.status("VmHWM") - before < 16_000


def test_a_body_that_ends_with_the_connection(gateway, upstream):
    server = gateway()
    upstream.respond = sending(b"HTTP/1.0 200 OK\r\n\r\nabc", close=True)
    assert server.get().body == b"abc"
    assert talk(server, b"GET / HTTP/1.0\r\n\r\n").endswith(b"\r\n\r\nabc")
    upstream.respond = sending(
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nabc", close=True
    )
    assert talk(server, GET).endswith(b"abc\r\n")


def test_expect_continue_is_the_upstreams_to_answer(gateway):
    with connect(gateway(), PUT + b"Expect: 100-continue\r\nContent-Length: 3\r\n\r\n") as link:
        assert statuses(read_until(link, b"\r\n\r\n")) == [100]
        link.sendall(b"abc" + LAST_GET)
        assert statuses(read_until(link)) == [200, 200]


@pytest.mark.parametrize("expect", [{}, {"Expect": "100-continue"}])
def test_a_refused_upload_gets_a_readable_429(gateway, upstream, expect):
    server = gateway(limit="1/h")
    server.get()
    reply = server.get(method="PUT", body=GET * 4_000_000, headers=expect)
    assert (reply.status, reply.body) == (429, b"too many requests, retry later")
    assert len(upstream.seen) == 1


def test_a_pause_in_an_upload_is_not_the_upstreams_fault(gateway):
    server = gateway(config='[timeouts]\nupstream = "1s"')
    with connect(server, PUT + b"Expect: 100-continue\r\nContent-Length: 3\r\n\r\n") as link:
        time.sleep(1.5)
        link.sendall(b"abc")
        assert statuses(read_until(link, b"abc")) == [100, 200]


def test_an_early_answer_to_an_upload_reaches_the_client(gateway, upstream):
    def refuse(handler):
        handler.wfile.write(b"HTTP/1.1 413 Large\r\nContent-Length: 0\r\n\r\n")
        time.sleep(1)
        handler.close_connection = True

    upstream.respond = refuse
    assert gateway().get(method="PUT", body=bytes(50_000_000)).status == 413


def test_a_dead_upstream_is_502_and_a_silent_one_504(serve, gateway, upstream):
    dead = serve("--upstream", f"http://127.0.0.1:{free_port()}", "--limit", "unlimited")
    assert statuses(talk(dead, GET + LAST_GET)) == [502, 502]
    server = gateway("--admin", "127.0.0.1:0", config='[timeouts]\nupstream = "200ms"')
    upstream.respond = sending(b"nonsense\r\n\r\n")
    assert server.get().status == 502
    upstream.respond = sending()
    assert server.get().status == 504
    assert server.metric('upstream_errors_total{kind="timeout"}') == 1


@pytest.mark.parametrize("method, status, sent", [("GET", 200, 3), ("POST", 502, 2)])
def test_only_a_safe_request_is_repeated_on_a_connection_that_closes(
    gateway, upstream, method, status, sent
):
    def close_on_second(handler):
        handler.close_connection = len(upstream.seen) == 2
        if not handler.close_connection:
            handler.echo()

    upstream.respond = close_on_second
    server = gateway()
    server.get()
    assert (server.get(method=method).status, len(upstream.seen)) == (status, sent)


def test_a_connection_that_closed_or_spoke_while_idle_is_not_used(gateway, upstream):
    def misbehave(handler):
        handler.echo()
        time.sleep(0.05)
        handler.close_connection = len(upstream.seen) == 1
        if len(upstream.seen) == 2:
            handler.wfile.write(b"HTTP/1.1 408 Timeout\r\nContent-Length: 0\r\n\r\n")
        done.release()

    done = threading.Semaphore(0)
    upstream.respond = misbehave
    server = gateway()
    for _ in range(3):
        assert server.get(method="POST").status == 200
        done.acquire()
        time.sleep(0.2)


def test_pooled_connections_expire(gateway):
    server = gateway(config='[timeouts]\npooled = "100ms"')
    server.get()
    time.sleep(0.5)
    idle = server.descriptors()
    with connect(server, GET) as link:
        read_until(link, b"upstream")
    eventually(lambda: server.descriptors() == idle)


def test_only_an_accepted_websocket_becomes_a_tunnel(gateway, upstream):
    def mirror(handler):
        handler.wfile.write(SWITCHING)
        while piece := handler.rfile.read1():
            handler.wfile.write(piece)
        handler.close_connection = True

    upstream.respond = mirror
    with connect(gateway(limit="1/h"), HANDSHAKE) as link:
        assert statuses(read_until(link, b"\r\n\r\n")) == [101]
        link.sendall(GET)
        assert read_until(link, GET) == GET
    h2c = HANDSHAKE.replace(b"websocket", b"h2c")
    assert statuses(talk(gateway(limit="1/h"), h2c + LAST_GET)) == [502, 429]
    assert "Upgrade" not in upstream.seen[-1][1]
    upstream.respond = sending(b"HTTP/1.1 400 Bad\r\nContent-Length: 0\r\n\r\n")
    assert statuses(talk(gateway(limit="1/h"), HANDSHAKE + LAST_GET)) == [400, 429]


def test_an_https_upstream_is_verified_and_sees_no_proxy(serve, keep, certificate):
    vendor = keep(Upstream(certificate))
    trust = f'upstream_ca = "{certificate[0]}"'

    def pacer(host, config):
        return serve(
            "--upstream",
            f"https://{host}:{vendor.server_port}",
            "--limit",
            "20/s",
            "--wait",
            "5s",
            config=config,
        )

    assert pacer("localhost", "").get().status == 502
    assert pacer("127.0.0.1", trust).get().status == 502
    server = pacer("localhost", trust)
    for body in b"a", bytes(3_000_000), b"c":
        assert server.get(method="POST", body=body).body == body
    assert vendor.seen[0][1]["Host"] == f"localhost:{vendor.server_port}"
    assert not [name for name in vendor.seen[0][1] if "Forwarded" in name]
    pacer("localhost", trust + "\npreserve_host = true\nforwarded_headers = true").get(
        headers={"Host": "mine"}
    )
    assert vendor.seen[-1][1]["Host"] == vendor.seen[-1][1]["X-Forwarded-Host"] == "mine"
