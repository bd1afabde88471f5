"""./dev soak [SECONDS]: mixed load and faults on three gateways that share one Redis.

It checks what was admitted against the promise, and that memory and descriptors level off.
"""
import contextlib
import itertools
import pathlib
import random
import signal
import socket
import struct
import sys
import tempfile
import threading
import time
from collections.abc import Callable

from harness import Dripgate, Redis, fetch, free_port, nginx

RATE, BURST, LOG_COUNT, LOG_SECONDS = 20, 40, 30, 2
RULES = f"""max_keys = 20000
store_timeout = "250ms"
timeouts = {{ header = "2s", idle = "2s", client = "2s" }}
rule = [
  {{ name = "bucket", path = "/bucket", limit = "{RATE}/s burst {BURST}" }},
  {{ name = "log", path = "/log", limit = "{LOG_COUNT}/{LOG_SECONDS}s sliding-log" }},
  {{ name = "wait", path = "/wait", limit = "{RATE}/s burst {BURST}", wait = "500ms" }},
  {{ name = "keys", path = "/keys", by = "header:Key", limit = "2/FLOOD sliding-log" }},
]"""


class Soak:
    def __init__(self, stack: contextlib.ExitStack) -> None:
        self.stack, self.done, self.faults = stack, threading.Event(), list[str]()
        self.file = pathlib.Path(stack.enter_context(tempfile.TemporaryDirectory()), "site.toml")
        self.file.write_text(RULES.replace("FLOOD", "20s"))
        port = free_port()
        stack.enter_context(nginx(port, f"server {{ listen 127.0.0.1:{port}; return 200 ok; }}"))
        self.redis = stack.enter_context(Redis())
        self.gateways = [
            stack.enter_context(
                Dripgate(
                    "--upstream",
                    f"http://127.0.0.1:{port}",
                    "--store",
                    self.redis.url,
                    "--config",
                    self.file,
                    "--threads",
                    2,
                )
            )
            for _ in range(3)
        ]
        self.admitted: dict[str, list[tuple[float, float]]] = {
            "/bucket": [],
            "/log": [],
            "/wait": [],
        }
        self.outages: list[tuple[float, float]] = []
        self.samples: list[tuple[int, int]] = []
        self.keys, self.fault_kinds = itertools.count(), itertools.cycle([True, False])

    def connect(self, sending: bytes) -> socket.socket:
        link = socket.create_connection(("127.0.0.1", random.choice(self.gateways).port), 20)
        link.sendall(sending)
        return link

    def call(self, path: str) -> None:
        sent = time.monotonic()
        status = fetch(random.choice(self.gateways).port, path).status
        if status == 200:
            self.admitted[path].append((sent, time.monotonic()))
        elif status != 429:
            self.faults.append(f"{path} got {status}")

    def flood_with_keys(self) -> None:
        head = b"GET /keys HTTP/1.1\r\nHost: a\r\nKey: %d\r\n\r\n"
        with self.connect(b"".join(head % next(self.keys) for _ in range(200))) as link:
            link.shutdown(socket.SHUT_WR)
            while link.recv(65536):
                pass

    def dawdle(self) -> None:
        with contextlib.ExitStack() as links:
            for start in (
                b"",
                b"GET / HT",
                b"PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\na",
            ) * 10:
                links.enter_context(self.connect(start))
            self.done.wait(3)

    def vanish(self) -> None:
        with self.connect(
            b"GET %s HTTP/1.1\r\nHost: a\r\n\r\n" % random.choice([b"/", b"/wait"])
        ) as link:
            link.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    def reload(self) -> None:
        self.file.write_text(RULES.replace("FLOOD", random.choice(["20s", "21s", "nonsense"])))
        random.choice(self.gateways).reload()

    def break_redis(self) -> None:
        start = time.monotonic()
        kills = next(self.fault_kinds)
        self.redis.child.send_signal(signal.SIGKILL if kills else signal.SIGSTOP)
        time.sleep(4)
        if kills:
            self.redis = self.stack.enter_context(Redis(port=self.redis.port))
        self.redis.child.send_signal(signal.SIGCONT)
        self.outages.append((start, time.monotonic() + 3))  # reconnecting takes up to 2 s more

    def sample(self) -> None:
        self.samples.append(
            (
                sum(each.status("VmRSS") for each in self.gateways),
                sum(each.descriptors() for each in self.gateways),
            )
        )

    def repeat(self, pause: float, action: Callable[..., None], *arguments: str) -> None:
        try:
            while not self.done.wait(pause):
                action(*arguments)
        except Exception as fault:
            self.faults.append(f"{action.__name__}: {fault!r}")

    def run(self, seconds: float) -> None:
        chores = [(0.005, self.call, path) for path in self.admitted for _ in range(3)]
        threads = [
            threading.Thread(target=self.repeat, args=chore)
            for chore in [
                *chores,
                (0.05, self.flood_with_keys),
                (0.1, self.dawdle),
                (0.1, self.vanish),
                (3, self.reload),
                (25, self.break_redis),
                (1, self.sample),
            ]
        ]
        for thread in threads:
            thread.start()
        time.sleep(seconds)
        self.done.set()
        for thread in threads:
            thread.join()

    def check_promise(self, path: str, promise: Callable[[float], float], allowance: int) -> None:
        """Each outage may cost one extra allowance, and a restart, which forgets, one more."""
        calls = sorted(self.admitted[path])
        for first, (start, end) in enumerate(calls):
            for count, (_, answered) in enumerate(calls[first : first + 400], 1):
                end = max(end, answered)
                outages = sum(begun < end and start < over for begun, over in self.outages)
                if count > promise(end - start) + outages * (2 * allowance + len(self.gateways)):
                    return self.faults.append(f"{path} admitted {count} in {end - start:.3f} s")
        span = calls[-1][1] - calls[0][0]
        print(f"{path}: {len(calls)} admitted in {span:.0f} s, of a promised {promise(span):.0f}")
        if len(calls) < promise(span) / 2:
            self.faults.append(f"{path} admitted under half of its limit")

    def check(self) -> list[str]:
        for path in "/bucket", "/wait":
            self.check_promise(path, lambda span: BURST + RATE * (span + 0.001), BURST)
        self.check_promise("/log", lambda span: LOG_COUNT * (span // LOG_SECONDS + 1), LOG_COUNT)
        third = len(self.samples) // 3
        for name, values in zip(("KiB of memory", "descriptors"), zip(*self.samples)):
            middle, last = max(values[third : 2 * third]), max(values[2 * third :])
            print(f"{name}: at most {middle} in the middle third, and {last} in the last")
            if last > 1.2 * middle:
                self.faults.append(f"{name} did not level off")
        print(f"{len(self.outages)} outages, {next(self.keys)} new keys")
        return self.faults + [
            each.log()[-500:] for each in self.gateways if each.child.poll() is not None
        ]


if __name__ == "__main__":
    with contextlib.ExitStack() as resources:
        soak = Soak(resources)
        soak.run(float(sys.argv[1]) if sys.argv[1:] else 600)
        sys.exit("\n".join(soak.check()[:20]) or None)
