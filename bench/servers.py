"""`dripgate serve` beside nginx and HAProxy: one worker on one core, and wrk on another."""
import contextlib
import os
import pathlib
import re
import resource
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import partial

from harness import PROGRAM, Dripgate, Process, Redis, free_port, nginx, tool
from table import MISSING, Results, alone, beside, heading, in_turn

SERVER_CORE, LOAD_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
PIPELINE = (
    "init = function() batch = wrk.format():rep(16) end\n" "request = function() return batch end\n"
)
MANY_KEYS = """
init = function()
  all = {}
  for i = 1, 100000 do all[i] = wrk.format(nil, nil, {["X-Key"] = "customer-" .. i}) end
end
request = function() return all[math.random(#all)] end
"""
ZONE = "limit_req_zone $binary_remote_addr zone=z:10m rate={};"


def pinned(server: Process, core: int = SERVER_CORE) -> Process:
    for thread in os.listdir(f"/proc/{server.child.pid}/task"):
        os.sched_setaffinity(int(thread), {core})
    return server


def wrk(server: Process, *options: object, path: str = "/") -> list[str]:
    return [
        "taskset",
        "-c",
        str(LOAD_CORE),
        "wrk",
        "-t1",
        "-d3s",
        "--latency",
        *map(str, options),
        f"http://127.0.0.1:{server.port}{path}",
    ]


def load(server: Process, *options: object, path: str = "/", refused: bool = False) -> Results:
    before = server.cpu_seconds()
    output = subprocess.check_output(wrk(server, *(options or ["-c64"]), path=path), text=True)
    requests = int(re.findall(r"(\d+) requests in", output)[0])
    failed = sum(map(int, re.findall(r"Non-2xx or 3xx responses: (\d+)", output)))
    if "Socket errors" in output or not (failed > 0.99 * requests if refused else failed == 0):
        raise RuntimeError(f"the server did not answer as it should:\n{output}")
    p99, unit = re.findall(r"99%\s+([\d.]+)(\w+)", output)[0]
    return {
        "cpu": 1e6 * (server.cpu_seconds() - before) / requests,
        "requests": requests,
        "p99": float(p99) * {"us": 1, "ms": 1e3, "s": 1e6}[unit],
    }


def http() -> None:
    port = free_port()
    with (
        Dripgate("--threads", 1) as ours,
        tempfile.NamedTemporaryFile("w") as script,
        nginx(
            port,
            ZONE.format("1r/s")
            + f"""server {{ listen 127.0.0.1:{port};
                location / {{ limit_req zone=z; limit_req_status 429; empty_gif; }} }}""",
        ) as peer,
    ):
        script.write(PIPELINE)
        script.flush()
        heading("Server CPU for each 429, us")
        for what, options, least in (
            ("wrk -t1 -c64", list[str](), 1),
            ("pipelined 16 deep", ["-s", script.name], 5),
        ):
            mine, theirs = in_turn(
                *(
                    partial(load, pinned(each), "-c64", *options, refused=True)
                    for each in (ours, peer)
                ),
                rounds=5,
            )
            beside(what, mine["cpu"], "nginx", theirs["cpu"], least=least)


@contextlib.contextmanager
def contenders(folder: pathlib.Path) -> Iterator[tuple[Process, Process, Process, str]]:
    """Three gateways that limit by address and refuse all of /flood; and their upstream's URL."""
    origin, first, second = free_port(), free_port(), free_port()
    with open(folder / "large", "wb") as large:
        large.truncate(2**30)
    (folder / "haproxy.cfg").write_text(
        f"""global\n nbthread 1\n maxconn 4000
        defaults\n mode http\n timeout connect 5s\n timeout client 60s\n timeout server 60s
          http-reuse always\n option forwardfor
        listen site\n bind 127.0.0.1:{second}
          stick-table type ip size 1m expire 10s store http_req_rate(1s)
          http-request track-sc0 src
          http-request deny deny_status 429 if {{ sc_http_req_rate(0) gt 10000000 }}
          server origin 127.0.0.1:{origin}\n"""
    )
    (folder / "one.toml").write_text('[[rule]]\nname = "flood"\npath = "/flood"\nlimit = "1/s"')
    url = f"http://127.0.0.1:{origin}"
    with (
        nginx(
            origin,
            f"""sendfile on; server {{ listen 127.0.0.1:{origin}; root {folder};
                location /large {{}} location / {{ return 200 "hello !"; }} }}""",
        ) as service,
        Dripgate(
            "--threads",
            1,
            "--upstream",
            url,
            "--by",
            "ip",
            "--limit",
            "1M/s burst 1M",
            "--config",
            folder / "one.toml",
        ) as ours,
        nginx(
            first,
            ZONE.format("1000000r/s")
            + f"""
                limit_req_zone $binary_remote_addr zone=flood:1m rate=1r/s;
                upstream origin {{ server 127.0.0.1:{origin}; keepalive 128;
                  keepalive_requests 1000000000; }}
                server {{ listen 127.0.0.1:{first}; proxy_http_version 1.1;
                  proxy_max_temp_file_size 0;
                  proxy_set_header Connection "";
                  proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
                  location /flood {{ limit_req zone=flood; proxy_pass http://origin; }}
                  location / {{ limit_req zone=z burst=1000000 nodelay;
                    proxy_pass http://origin; }} }}""",
        ) as peer,
        Process(tool("haproxy"), "-f", folder / "haproxy.cfg", port=second) as haproxy,
    ):
        pinned(service, LOAD_CORE)
        yield pinned(ours), pinned(peer), pinned(haproxy), url


def system_calls(server: Process) -> float:
    """For each request. Counting them needs the right to trace."""
    count = ["perf", "stat", "-x,", "-e", "raw_syscalls:sys_enter", "-p", str(server.child.pid)]
    with subprocess.Popen([*count, "sleep", "4"], stderr=subprocess.PIPE, text=True) as perf:
        time.sleep(0.5)
        requests = load(server)["requests"]
        counted = re.match(r"\d+", perf.communicate()[1])
    return int(counted[0]) / requests if counted else MISSING


def beside_a_flood(server: Process) -> Results:
    """The flood yields its core to the measured client, or wrk would time the scheduler."""
    with subprocess.Popen(
        ["nice", "-n19", *wrk(server, "-c64", path="/flood")], stdout=subprocess.DEVNULL
    ):
        result = load(server, "-c4")
    return result


def download(server: Process) -> Results:
    start, buffer, total = time.monotonic(), bytearray(2**20), 0
    with socket.create_connection(("127.0.0.1", server.port)) as link:
        link.sendall(b"GET /large HTTP/1.0\r\n\r\n")
        while count := link.recv_into(buffer):
            total += count
    return {"speed": total / 1e6 / (time.monotonic() - start)}


def idle_bytes(server: Process, count: int = 10_000) -> float:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    before = server.status("VmRSS")
    with contextlib.ExitStack() as links:
        for _ in range(count):
            link = links.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            link.sendall(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n")
            link.recv(4096)
        after = server.status("VmRSS")
    return 1024 * (after - before) / count


def with_rules(folder: pathlib.Path, url: str, count: int, *more: str) -> Dripgate:
    file = folder / f"{count}.toml"
    file.write_text(
        "".join(
            f'[[rule]]\nname = "r{n}"\npath = "/api/v1/thing{n}"\nby = "ip"\n'
            'limit = "1M/s burst 1M"\n'
            for n in reversed(range(count))
        )
    )
    return Dripgate("--threads", 1, "--upstream", url, "--config", file, *more)


def gateway() -> None:
    with tempfile.TemporaryDirectory() as name, contenders(pathlib.Path(name)) as (
        ours,
        peer,
        haproxy,
        url,
    ):
        folder = pathlib.Path(name)
        heading("The gateway")
        mine, *others = in_turn(*(partial(load, each) for each in (ours, peer, haproxy)), rounds=5)
        for label, theirs, least in zip(("nginx", "HAProxy"), others, (1.1, 1)):
            beside("CPU for each proxied request, us", mine["cpu"], label, theirs["cpu"], least)
        calls = system_calls(ours)
        alone("its system calls", calls, most=4)
        beside("the same", calls, "nginx", system_calls(peer))
        mine, theirs = in_turn(*(partial(beside_a_flood, each) for each in (ours, peer)))
        beside("p99 beside a flood, us", mine["p99"], "nginx", theirs["p99"], least=1)
        before = ours.status("VmHWM")
        mine, theirs = in_turn(*(partial(download, each) for each in (ours, peer)))
        beside(
            "1 GiB, MB/s", mine["speed"], "nginx", theirs["speed"], least=1, higher_is_better=True
        )
        alone("growth of memory meanwhile, KiB", ours.status("VmHWM") - before, most=2048)
        alone("bytes for each of 10,000 idle connections", idle_bytes(ours), most=8000)

        with (
            with_rules(folder, url, 1) as one,
            with_rules(folder, url, 100, "--admin", "127.0.0.1:0") as hundred,
        ):
            few, many = in_turn(
                *(partial(load, pinned(each), path="/api/v1/thing0/7") for each in (one, hundred))
            )
        beside("CPU with 100 rules and metrics, us", many["cpu"], "one rule", few["cpu"], most=1.2)
        for count in 100, 1000, 10_000:
            with_rules(folder, url, count).close()
            start = time.monotonic()
            subprocess.run(
                [PROGRAM, "check", folder / f"{count}.toml"], check=True, stdout=subprocess.DEVNULL
            )
            alone(f"dripgate check, {count:,} rules, ms", 1000 * (time.monotonic() - start))


def load_with_store(server: Process, redis: Redis, *options: object) -> Results:
    before = redis.cpu_seconds()
    result = load(server, "-c64", *options)
    return {**result, "redis": 1e6 * (redis.cpu_seconds() - before) / result["requests"]}


def shared_gateway() -> None:
    """In the program's default failure mode, which also keeps each key's last state."""
    rule = "--threads", 1, "--by", "header:X-Key", "--limit", "1M/s burst 1M"
    with (
        Redis() as redis,
        Dripgate(*rule) as plain,
        Dripgate(*rule, "--store", redis.url) as shared,
        Dripgate(*rule, "--store", redis.url, "--store-lease", "50ms") as leased,
        tempfile.NamedTemporaryFile("w") as script,
    ):
        pinned(redis, LOAD_CORE)
        script.write(MANY_KEYS)
        script.flush()
        heading("The gateway's CPU a request, on a shared limit, us")
        runs = [partial(load_with_store, pinned(each), redis) for each in (plain, shared, leased)]
        none, stored = in_turn(*(partial(run, "-s", script.name) for run in runs[:2]), rounds=5)
        beside("100,000 keys", stored["cpu"], "no store", none["cpu"], most=1.4)
        alone("Redis's, meanwhile", stored["redis"])
        none, *others = in_turn(*(partial(run, "-H", "X-Key: a") for run in runs), rounds=5)
        for what, each, most in zip(("one key", "one key, with leases"), others, (None, 1.15)):
            both = each["cpu"] + each["redis"]
            beside(f"{what}, Redis's included", both, "no store", none["cpu"], most=most)


def unused() -> None:
    heading("Memory for rules that no request has met, KiB each")
    with tempfile.TemporaryDirectory() as name, Redis() as redis:
        start = partial(with_rules, pathlib.Path(name), "http://127.0.0.1:1")
        shared = ["--store", redis.url]
        for what, count, more in ("10,000", 10_000, list[str]()), ("1,000 shared", 1000, shared):
            with start(1, *more) as one, start(count, *more) as many:
                for label, field in ("address space", "VmSize"), ("resident", "VmRSS"):
                    alone(f"{what}, {label}", (many.status(field) - one.status(field)) / count)
