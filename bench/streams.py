"""`dripgate pipe` beside pv, and `dripgate watch` beside kcat."""
import contextlib
import json
import os
import subprocess
import threading
import time
from collections.abc import Iterator
from functools import partial

from broker import Broker, Viewer
from harness import PROGRAM, Dripgate, Process
from table import Results, alone, beside, heading, in_turn, own

RECORD = b'{"page":"/search","visitor":"visitor-1234","ms":123,"agent":"a made-up browser"}'


def flow(source: str, *command: str, seconds: float = 3) -> Results:
    with (
        Process(*source.split(), stdout=subprocess.PIPE) as producer,
        Process(*command, stdin=producer.child.stdout, stdout=subprocess.PIPE) as limiter,
    ):
        assert limiter.child.stdout
        output, buffer = limiter.child.stdout.fileno(), bytearray(2**20)
        os.readv(output, [buffer])
        start, cpu, total, busy = time.monotonic(), limiter.cpu_seconds(), 0, set()
        while (elapsed := time.monotonic() - start) < seconds:
            total += os.readv(output, [buffer])
            busy.add(int((time.monotonic() - start) * 100))
        return {
            "rate": total / elapsed,
            "empty": 100 * max(0, 1 - len(busy) / (100 * elapsed)),
            "cpu": 100 * (limiter.cpu_seconds() - cpu) / elapsed,
        }


def pipe() -> None:
    zeros, ours = "cat /dev/zero", (PROGRAM, "pipe")
    mine, pv, lines, free, free_pv, free_lines = in_turn(
        partial(flow, zeros, *ours, "100MB/s"),
        partial(flow, zeros, "pv", "-qL", "100000000"),
        partial(flow, "yes 123456789", *ours, "1M/s"),
        partial(flow, zeros, *ours, "100GB/s", seconds=1),
        partial(flow, zeros, "pv", "-qL", "100G", seconds=1),
        partial(flow, "yes 123456789", *ours, "1G/s", seconds=1),
    )
    heading("dripgate pipe")
    alone(
        f"100MB/s, % of the rate ({mine['cpu']:.0f}% of a core)",
        mine["rate"] / 1e6,
        least=99,
        most=101,
    )
    alone("% of 10 ms windows empty", mine["empty"], most=2)
    beside("the same", mine["empty"], "pv -L", pv["empty"])
    alone(
        f"1M lines a second, % ({lines['cpu']:.0f}% of a core)",
        lines["rate"] / 1e5,
        least=99,
        most=101,
    )
    beside(
        "top speed, MB/s", free["rate"] / 1e6, "pv -L", free_pv["rate"] / 1e6, higher_is_better=True
    )
    alone("top speed, million lines a second", free_lines["rate"] / 1e7)


@contextlib.contextmanager
def producing(broker: Broker, topic: str, per_second: int) -> Iterator[None]:
    def produce() -> None:
        due = time.monotonic()
        while not done.wait(max(0, (due := due + 0.05) - time.monotonic())):
            broker.produce(topic, [RECORD] * (per_second // 20), 4)

    broker.create(topic, 4)
    done, thread = threading.Event(), threading.Thread(target=produce)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def fetched_bytes(server: Process) -> int:
    """As librdkafka's debug log counts them."""
    return sum(
        int(line.split(", ")[1].split()[0])
        for line in server.log().splitlines()
        if "Received FetchResponse" in line
    )


def drain_with_kcat(broker: Broker, topic: str, count: int) -> Results:
    start = time.monotonic()
    subprocess.run(
        [
            "kcat",
            "-C",
            "-J",
            "-q",
            "-b",
            broker.address,
            "-t",
            topic,
            "-o",
            "beginning",
            "-c",
            str(count),
        ],
        check=True,
        stdout=subprocess.DEVNULL,
    )
    return {"seconds": time.monotonic() - start}


def slow_view(broker: Broker) -> None:
    with (
        producing(broker, "flood", 100_000),
        Dripgate("--brokers", broker.address, "-X", "debug=protocol", verb="watch") as server,
        Viewer(server.port, "flood", limit="10/s", start="latest") as viewer,
    ):
        viewer.records(50)
        memory, fetched = server.status("VmRSS"), fetched_bytes(server)
        viewer.records(150)
        alone(
            "100k/s viewed at 10/s: growth in 15 s, KiB", server.status("VmRSS") - memory, most=1024
        )
        alone(
            "KiB fetched meanwhile, of 130,000 produced",
            (fetched_bytes(server) - fetched) / 1024,
            most=1024,
        )


def crowd(broker: Broker) -> None:
    with (
        producing(broker, "small", 1000),
        Dripgate("--brokers", broker.address, verb="watch") as server,
        contextlib.ExitStack() as stack,
    ):
        memory = server.status("VmRSS")
        viewers = [
            stack.enter_context(Viewer(server.port, "small", start="latest")) for _ in range(50)
        ]
        start, cpu = time.monotonic(), server.cpu_seconds()
        for viewer in viewers:
            viewer.records(50)
        alone("50 viewers: MB each", (server.status("VmRSS") - memory) / 1000 / 50, most=4)
        alone(
            "% of a core in all",
            100 * (server.cpu_seconds() - cpu) / (time.monotonic() - start),
            most=10,
        )


def watch() -> None:
    heading("dripgate watch")
    with Broker() as broker, Dripgate("--brokers", broker.address, verb="watch") as server:
        with producing(broker, "fast", 20_000):
            for rate in 5, 100, 10_000:
                shown = own("websocket", server.port, f"/ws?topic=fast&limit={rate}/s", 6 * rate)
                alone(
                    f"% of {rate:,} a second shown", 100 * shown["rate"] / rate, least=99, most=101
                )
        slow_view(broker)
        crowd(broker)
        large = json.dumps(["a line of text"] * 1000).encode()
        for topic, partitions, count, record in (
            ("few", 4, 160_000, RECORD),
            ("many", 32, 1_200_000, RECORD),
            ("large", 16, 3200, large),
        ):
            broker.create(topic, partitions)
            broker.produce(topic, [record] * count, partitions)
            mine, kcat = in_turn(
                partial(
                    own,
                    "websocket",
                    server.port,
                    f"/ws?topic={topic}&from=earliest&limit=unlimited",
                    count,
                ),
                partial(drain_with_kcat, broker, topic, count),
            )
            beside(
                f"unlimited, {count:,} of {len(record):,} B, {partitions} partitions, s",
                mine["seconds"],
                "kcat -C -J",
                kcat["seconds"],
                least=1,
            )
