"""The server of `dripgate watch`, against librdkafka's mock cluster."""
import base64
import collections
import json
import subprocess
import time

import confluent_kafka
import pytest
import websocket

from broker import Viewer
from harness import PROGRAM, eventually


@pytest.fixture
def view(keep):
    return lambda server, topic="t", **options: keep(Viewer(server.port, topic, **options))


def fill(broker, count, partitions=1):
    broker.create("t", partitions)
    broker.produce("t", map(str, range(count)), partitions)


def offsets_by_partition(records):
    seen = collections.defaultdict(list)
    for record in records:
        seen[record["partition"]].append(record["offset"])
    return seen


def assert_in_order(records):
    for offsets in offsets_by_partition(records).values():
        assert offsets == list(range(len(offsets)))


@pytest.mark.parametrize("partitions", [1, 3, 40])
def test_each_viewer_sees_every_record_once_and_in_order(broker, watch, view, partitions):
    fill(broker, 12000, partitions)
    server = watch()
    assert json.loads(server.get("/topics").body) == [{"name": "t", "partitions": partitions}]
    for viewer in view(server, limit="unlimited"), view(server, limit="20k/s burst 10"):
        assert_in_order(viewer.records(12000))
        assert viewer.frame("lag", "message")["type"] == "lag"


@pytest.mark.parametrize("partitions, shown", [(3, 30), (20, 600)])
def test_no_partition_starves_and_the_rate_is_kept(broker, watch, view, partitions, shown):
    fill(broker, 60000, partitions)
    start = time.monotonic()
    records = view(watch("--limit", "100/s")).records(shown)
    assert time.monotonic() - start > (shown - 2) / 100
    assert len(offsets_by_partition(records)) == partitions
    assert_in_order(records)


def test_a_limit_far_slower_than_the_poll_interval_loses_nothing(broker, watch, view):
    fill(broker, 3)
    server = watch("-X", "max.poll.interval.ms=10", "-X", "session.timeout.ms=10")
    assert [each["value"] for each in view(server, limit="2/s").records(3)] == ["0", "1", "2"]


def test_latest_starts_at_the_end_and_offsets_resume(broker, watch, view):
    fill(broker, 10)
    server = watch()
    viewer = view(server, start="latest")
    assert viewer.frame("lag")["offsets"] == [10]
    broker.produce("t", ["new"])
    assert viewer.records(1)[0]["value"] == "new"
    assert view(server, start="latest", offsets="7").records(1)[0]["offset"] == 7


def test_commands_need_no_reconnect(broker, watch, view):
    fill(broker, 5000)
    viewer = view(watch(), limit="1/h")
    records = viewer.records(1)
    viewer.send("limit", limit="1,000/s")
    assert "write 1000" in viewer.frame("error")["message"]
    viewer.socket.send("[")
    assert "a command is" in viewer.frame("error")["message"]
    viewer.send("limit", limit="200/s")
    records += viewer.records(50)
    viewer.send("pause")
    while (frame := viewer.frame("message", "state"))["type"] == "message":
        records.append(frame)
    assert [viewer.frame("lag", "message")["lag"] for _ in range(2)] == [5000 - len(records)] * 2
    assert_in_order(records)
    viewer.send("jump")
    assert viewer.frame("skipped")["count"] == 5000 - len(records)
    viewer.send("resume")
    broker.produce("t", ["new"])
    assert viewer.records(1)[0]["value"] == "new"


def test_a_sample_stays_at_the_head_and_accounts_for_every_record(broker, watch, view):
    fill(broker, 5000)
    viewer = view(watch(), limit="10/s", sample="1")
    position = 0
    for end in 5000, 10000:
        while position < end:
            frame = viewer.frame("message", "skipped")
            assert frame.get("offset", position) == position
            position += frame.get("count", 1)
        broker.produce("t", map(str, range(5000)))


def test_a_viewer_that_retention_overtakes_is_told(broker, watch, view):
    fill(broker, 1)
    viewer = view(watch(), limit="5/s", offsets="0", paused="1")
    viewer.frame("lag")
    for _ in range(120):
        broker.produce("t", [b"x" * 100_000])
    viewer.send("limit", limit="100/s")
    viewer.send("resume")
    position, told = 0, []
    while position < 121:
        frame = viewer.frame("message", "skipped")
        assert frame.get("offset", position) == position
        position += frame.get("count", 1)
        told.append(frame.get("reason"))
    assert "retention" in told


def test_odd_records_are_shown_sensibly(broker, watch, view):
    broker.create("t")
    broker.produce(
        "t",
        [None, b"", b"\xff\x00", 'é"\n', "€" * 100_000],
        key=b"\x01",
        headers=[("a", b"1"), ("a", None)],
    )
    for codec in "gzip", "snappy", "lz4":
        broker.produce("t", [codec * 100], codec=codec)
    null, empty, binary, text, large, *packed = view(watch(), limit="unlimited").records(8)
    assert (null["value"], empty["value"], text["value"]) == (None, "", 'é"\n')
    assert (base64.b64decode(binary["value"]), binary["value_encoding"]) == (b"\xff\x00", "base64")
    assert (large["value"], large["value_cut_from"]) == ("€" * 21845, 300_000)
    assert null["headers"] == [{"key": "a", "value": "1"}, {"key": "a", "value": None}]
    assert null["key_encoding"] == "base64" and abs(null["timestamp"] / 1000 - time.time()) < 600
    assert [each["value"] for each in packed] == ["gzip" * 100, "snappy" * 100, "lz4" * 100]


def test_a_viewer_that_stops_reading_holds_up_only_itself_in_bounded_memory(broker, watch, view):
    broker.create("t", 100)
    broker.produce("t", [b"x" * 1_000_000] * 400, 100)
    server = watch()
    threads = server.status("Threads")
    with Viewer(server.port, "t", limit="unlimited"):
        time.sleep(2)
        assert server.status("VmHWM") < 150_000 or "asan" in PROGRAM
        with Viewer(server.port, "t", limit="100/s") as other:
            assert_in_order(other.records(400))
    eventually(lambda: server.status("Threads") <= threads + 5)


def test_it_only_looks_whatever_the_settings_say(broker, watch, view, tmp_path):
    fill(broker, 10)
    member = confluent_kafka.Consumer({"bootstrap.servers": broker.address, "group.id": "real"})
    member.commit(offsets=[confluent_kafka.TopicPartition("t", 0, 3)], asynchronous=False)
    (tmp_path / "file").write_text(
        "\ufeff# note\r\n group.id = real \r\nenable.auto.commit=true\r\n"
        "auto.commit.interval.ms=10\r\nallow.auto.create.topics=true\r\n"
    )
    server = watch("-F", tmp_path / "file", "-X", "debug=protocol", "--limit", "unlimited")
    assert len(view(server).records(10)) == 10
    missing = view(server, "absent", start="latest")
    assert "no topic named absent" in missing.frame("error")["message"]
    time.sleep(1.2)
    assert [topic["name"] for topic in json.loads(server.get("/topics").body)] == ["t"]
    assert member.committed([confluent_kafka.TopicPartition("t", 0)])[0].offset == 3
    member.close()
    sent = {
        line.split("Sent ")[1].split()[0] for line in server.log().splitlines() if "Sent " in line
    }
    assert sent == {"ApiVersionRequest", "MetadataRequest", "ListOffsetsRequest", "FetchRequest"}
    broker.produce("absent", ["first"])
    assert missing.records(1)[0]["value"] == "first"


def test_a_lost_broker_is_told_and_the_view_goes_on_where_it_was(broker, watch, view):
    fill(broker, 5)
    viewer = view(watch(), limit="unlimited")
    records = viewer.records(5)
    broker.set_up(False)
    assert "cannot be reached" in viewer.frame("error")["message"]
    broker.set_up(True)
    broker.produce("t", "abc")
    frames = [viewer.frame("message", "recovered") for _ in range(4)]
    assert_in_order(records + [frame for frame in frames if frame["type"] == "message"])


def test_a_partition_without_a_leader_is_told(broker, watch, view):
    fill(broker, 20, 2)
    broker.set_leader("t", 1, -1)
    viewer = view(watch(), paused="1", limit="unlimited")
    assert "Partition 1 has no leader" in viewer.frame("error")["message"]
    broker.set_leader("t", 1, 1)
    viewer.send("resume")
    assert_in_order(viewer.records(20))


def test_a_refused_login_is_told_without_the_secret(broker, watch, view):
    server = watch(
        "-X",
        "security.protocol=SASL_PLAINTEXT",
        "-X",
        "sasl.mechanism=PLAIN",
        "-X",
        'sasl.jaas.config=Module required username="a" password="hunter2";',
        "-X",
        "debug=all",
    )
    message = view(server).frame("error")["message"]
    assert "refused the login" in message and server.get("/topics").status == 502
    assert "hunter2" not in message + server.log()


def test_another_site_cannot_read(broker, watch, view):
    server = watch()
    own = f"http://127.0.0.1:{server.port}"
    assert view(server, origin=own).frame("state")["limit"] == "5/s"
    for origin in "http://other.example", "null", own + "0":
        assert server.get("/topics", headers={"Origin": origin}).status == 403
        with pytest.raises(websocket.WebSocketBadStatusException):
            view(server, origin=origin)
    assert [
        server.get("/topics", headers={"Host": host}).status
        for host in ("other.example", "127.0.0.1.example", "LOCALHOST:1", "[::1]:1")
    ] == [403, 403, 200, 200]


def test_beyond_loopback_it_needs_the_printed_token(watch, view):
    server = watch("--listen", "0.0.0.0:0")
    token = server.url.split("?token=")[1]
    for path in "/", "/topics", "/ws":
        assert server.get(path).status == server.get(f"{path}?token={'0' * 32}").status == 403
    assert server.get(f"/topics?token={token}").status == 200
    assert view(server, token=token).frame("state")


def test_viewers_have_a_bound_and_a_bad_view_is_told_why(watch, view):
    server = watch()
    for options, hint in [
        ({"topic": "a b"}, "topic's name"),
        ({"limit": "0/s"}, "above zero"),
        ({"start": "x"}, "latest or earliest"),
        ({"offsets": "1,"}, "a number"),
    ]:
        assert hint in view(server, **options).frame("error")["message"]
    assert all(view(server).frame("state") for _ in range(100))
    assert "already 100" in view(server).frame("error")["message"]


@pytest.mark.parametrize(
    "arguments, hint",
    [
        ([], "--demo"),
        (["--demo", "-X", "a.b=c"], "a.b"),
        (["--demo", "-X", "hunter2"], "NAME=VALUE"),
        (["--demo", "-F", "/nonexistent"], "cannot read"),
    ],
)
def test_wrong_usage_is_exit_2(arguments, hint):
    result = subprocess.run(
        [PROGRAM, "watch", *arguments], capture_output=True, text=True, timeout=30
    )
    assert result.returncode == 2 and hint in result.stderr and "hunter2" not in result.stderr


def test_the_demo_needs_no_kafka(serve, view):
    server = serve("--demo", verb="watch")
    assert len(json.loads(server.get("/topics").body)) == 4
    assert "page" in json.loads(view(server, "clicks", start="latest").records(1)[0]["value"])
