"""The program's bounds in docs/limits.md, from both sides, under a cap on memory and CPU time.

test_serve.py has those of a request's head and of connections, and test_watch.py that of viewers.
"""
import resource
import socket
import subprocess
import time

import pytest

from broker import Viewer
from harness import PROGRAM, eventually
from upstream import GET, LAST_GET, connect, read_until, statuses, talk

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n"


def cap():
    resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
    if "asan" not in PROGRAM:  # whose shadow memory counts
        resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))


@pytest.fixture
def capped(serve):
    return lambda *arguments, **options: serve(*arguments, preexec_fn=cap, **options)


@pytest.fixture
def many_descriptors():
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if most < 9000:
        pytest.skip("it needs 9,000 descriptors")
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def rules(count, name="r"):
    return "".join(f'[[rule]]\nname = "{name}{n}"\nlimit = "1/s"\n' for n in range(count))


@pytest.mark.parametrize(
    "make, bound",
    [
        (rules, 10_000),
        (lambda size: rules(1, "x" * (size - 1)), 64),
        (lambda count: f"threads = {count}", 256),
        (lambda count: f"max_keys = {count}", 10**9),
        (lambda size: "#" * size, 64 << 20),
    ],
    ids=["rules", "name", "threads", "max_keys", "file"],
)
def test_a_file(tmp_path, make, bound):
    for size, status in (bound, 0), (bound + 1, 2):
        (tmp_path / "site.toml").write_text(make(size))
        assert (
            subprocess.run(
                [PROGRAM, "check", tmp_path / "site.toml"],
                preexec_fn=cap,
                capture_output=True,
                timeout=120,
            ).returncode
            == status
        )


def test_the_most_threads_work(capped):
    assert statuses(talk(capped("--threads", 256), LAST_GET)) == [200]


def test_rules_that_one_request_matches(capped):
    assert [statuses(talk(capped(config=rules(n)), LAST_GET)) for n in (100, 101)] == [[200], [400]]


def test_a_response_head_and_interim_responses(capped, upstream):
    server = capped("--upstream", upstream.url, "--limit", "unlimited")
    for past, status in (0, 200), (1, 502):
        for response in (
            OK + b"A: " + b"a" * (32768 - len(OK) - 7 + past) + b"\r\n\r\n",
            b"HTTP/1.1 103 Hints\r\n\r\n" * (10_000 + past) + OK + b"\r\n",
        ):
            upstream.respond = lambda handler: handler.wfile.write(response)
            assert statuses(talk(server, LAST_GET))[-1] == status


def test_connecting_to_the_upstream(capped, keep):
    """A listener whose queue is full leaves further attempts unanswered."""
    service = keep(socket.create_server(("127.0.0.1", 0), backlog=0))
    keep(socket.create_connection(service.getsockname()))
    url = f"http://127.0.0.1:{service.getsockname()[1]}"
    server = capped("--upstream", url, "--limit", "1/s", config='[timeouts]\nconnect = "200ms"')
    assert statuses(talk(server, LAST_GET)) == [504]


def test_a_refused_body_is_read_only_while_it_is_small(capped):
    server = capped("--limit", "0/s")
    for size, answers in (2**20, 2), (2**20 + 1, 1):
        put = GET[:-2] + b"Content-Length: %d\r\n\r\n" % size + bytes(size)
        assert statuses(talk(server, put + LAST_GET)) == [429] * answers


def test_a_chunk_header_below_its_bound(capped):
    put = LAST_GET[:-2] + b"Transfer-Encoding: chunked\r\n\r\n1;%s\r\na\r\n0\r\n\r\n" % (
        b"a" * 32000
    )
    assert statuses(talk(capped(), put)) == [200]


def assert_holds_exactly(keep, port, bound, request):
    links = [keep(socket.create_connection(("127.0.0.1", port), 30)) for _ in range(bound + 1)]
    assert statuses(read_until(links[-1])) == [503]
    links[-2].sendall(request)
    assert statuses(read_until(links[-2])) == [200]


def test_connections_to_the_admin_listener(capped, keep):
    server = capped("--admin", "127.0.0.1:0")
    assert_holds_exactly(keep, server.admin_port(), 256, b"GET /healthz HTTP/1.0\r\n\r\n")


def test_connections_to_watch(capped, keep, broker, many_descriptors):
    server = capped("--brokers", broker.address, verb="watch")
    assert_holds_exactly(keep, server.port, 1000, b"GET / HTTP/1.0\r\nHost: localhost\r\n\r\n")


def test_idle_connections_to_the_upstream(capped, keep, many_descriptors):
    service = keep(socket.create_server(("127.0.0.1", 0)))
    server = capped(
        "--upstream",
        f"http://127.0.0.1:{service.getsockname()[1]}",
        "--threads",
        1,
        "--limit",
        "unlimited",
        config='[timeouts]\npooled = "5min"',
    )
    before = server.descriptors()
    pairs = [(keep(connect(server, LAST_GET)), keep(service.accept()[0])) for _ in range(4100)]
    for client, link in pairs:
        link.sendall(OK + b"\r\n")
        assert statuses(read_until(client)) == [200]
    eventually(lambda: server.descriptors() - before == 4096)


def test_partitions_headers_and_commands_of_a_view(capped, keep, broker):
    broker.create("wide", 2000)
    broker.create("wider", 2001)
    for count in 64, 65:
        broker.produce(
            "wide", [b"v" * (65472 + count)], key=b"k" * (960 + count), headers=[("a", "b")] * count
        )
    server = capped("--brokers", broker.address, verb="watch")
    assert "over 2000" in keep(Viewer(server.port, "wider")).frame("error")["message"]
    viewer = keep(Viewer(server.port, "wide"))
    assert [[name for name in record if "cut" in name] for record in viewer.records(2)] == [
        [],
        ["key_cut_from", "value_cut_from", "headers_cut_from"],
    ]
    viewer.socket.send('{"type":"pause"}'.ljust(4096))
    assert viewer.frame("state")["paused"]
    viewer.socket.send('{"type":"resume"}'.ljust(4097))
    with pytest.raises((ValueError, OSError)):  # the close frame is not JSON
        viewer.frame("state")


def test_a_viewer_that_commands_but_never_reads_is_closed(capped, keep, broker):
    viewer = keep(Viewer(capped("--brokers", broker.address, verb="watch").port, "t"))
    with pytest.raises(OSError):
        for _ in range(200_000):
            viewer.send("nonsense")
        time.sleep(2)
        viewer.send("nonsense")
