"""Processes and clients for the tests and the benchmarks. Everything listens on loopback."""
import contextlib
import http.client
import os
import pathlib
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = pathlib.Path(os.environ.get("DRIPGATE_BUILD", ROOT / "build" / "release"))
PROGRAM = str(BUILD / "dripgate")
PATIENCE = 30

Value = TypeVar("Value")


def eventually(condition: Callable[[], Value], seconds: float = PATIENCE) -> Value:
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError("the condition never held")
        time.sleep(0.02)
    return result


def free_port() -> int:
    """One that stays reserved for a minute, for a server that reuses addresses or ports."""
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as listener:
        with socket.create_connection(listener.getsockname()):
            listener.accept()[0].close()  # which leaves the port in TIME_WAIT
        return int(listener.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def tool(name: str) -> str:
    """Debian keeps servers in /usr/sbin, which is not on every user's PATH."""
    return shutil.which(name) or f"/usr/sbin/{name}"


class Process:
    """A child whose output is kept, and which `close` ends."""

    def __init__(self, *command: object, port: int = 0, **options: Any) -> None:
        self.port = port
        self._log = tempfile.TemporaryFile("ab+")
        options = {"stdout": self._log, "stderr": self._log, **options}
        self.child = subprocess.Popen([str(word) for word in command], **options)
        if port:
            self.started(lambda: is_listening(port))

    def started(self, condition: Callable[[], Value]) -> Value:
        try:
            eventually(lambda: self.child.poll() is not None or condition())
            if self.child.poll() is not None:
                raise RuntimeError(f"{self.child.args!r} ended: {self.log()}")
        except BaseException:
            self.close()
            raise
        return condition()

    def log(self) -> str:
        return os.pread(self._log.fileno(), 1 << 24, 0).decode(errors="replace")

    def status(self, field: str) -> int:
        """A number from /proc, such as VmRSS in KiB."""
        text = pathlib.Path(f"/proc/{self.child.pid}/status").read_text()
        return int(text.split(field + ":")[1].split()[0])

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.child.pid}/fd"))

    def cpu_seconds(self) -> float:
        clock = (~self.child.pid << 3) | 2  # as clock_getcpuclockid makes it
        return time.clock_gettime(clock)

    def close(self) -> None:
        self.child.kill()
        self.child.wait()

    def __enter__(self: Value) -> Value:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Reply(http.client.HTTPResponse):
    body = b""


def fetch(
    port: int,
    path: str = "/",
    method: str = "GET",
    headers: dict[str, str] | None = None,
    body: Any = None,
) -> Any:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, PATIENCE)) as link:
        link.response_class = Reply
        link.request(method, path, body, headers or {})
        reply: Any = link.getresponse()
        reply.body = reply.read()
        return reply


class Dripgate(Process):
    def __init__(self, *arguments: object, verb: str = "serve", **options: Any) -> None:
        listen = [] if "--listen" in arguments else ["--listen", "127.0.0.1:0"]
        super().__init__(PROGRAM, verb, *listen, *arguments, **options)
        found = self.started(
            lambda: re.findall(r"listening on (http://\S+?:(\d+)[^\s,;]*)", self.log())
        )
        self.url, self.port = found[0][0], int(found[0][1])

    def get(self, path: str = "/", **options: Any) -> Any:
        return fetch(self.port, path, **options)

    def admin_port(self) -> int:
        return int(re.findall(r"/metrics are on \S+:(\d+)", self.log())[0])

    def admin(self, path: str) -> Any:
        return fetch(self.admin_port(), path)

    def metric(self, name: str) -> float:
        text = self.admin("/metrics").body.decode()
        return float(text.split(f"\ndripgate_{name} ")[1].split()[0])

    def reload(self) -> None:
        before = self.log().count("reloaded")
        self.child.send_signal(signal.SIGHUP)
        eventually(lambda: self.log().count("reloaded") > before)


class Redis(Process):
    def __init__(self, *options: object, port: int = 0, config: str = "") -> None:
        self.folder = tempfile.TemporaryDirectory()
        port = port or free_port()
        file = pathlib.Path(self.folder.name, "redis.conf")
        file.write_text(f'bind 127.0.0.1\nport {port}\nsave ""\n{config}')
        super().__init__("redis-server", file, *options, port=port, cwd=self.folder.name)
        self.url = f"redis://127.0.0.1:{port}"

    def cli(self, *words: object) -> str:
        command = ["redis-cli", "-p", str(self.port), *map(str, words)]
        return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE).stdout

    def close(self) -> None:
        super().close()
        self.folder.cleanup()


@contextlib.contextmanager
def nginx(port: int, http_block: str) -> Iterator[Process]:
    with tempfile.TemporaryDirectory() as folder:
        paths = "".join(
            f"{kind}_temp_path {folder}/{kind};"
            for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        config = pathlib.Path(folder, "nginx.conf")
        config.write_text(
            f"""daemon off; master_process off; pid {folder}/pid;
            error_log stderr crit; worker_rlimit_nofile 16384; events {{ worker_connections 8192; }}
            http {{ access_log off; keepalive_requests 1000000000; {paths} {http_block} }}"""
        )
        with Process(tool("nginx"), "-e", "stderr", "-c", config, port=port) as server:
            yield server


def cluster_node(*options: object) -> Redis:
    settings = "--cluster-node-timeout", 3000, "--repl-diskless-sync-delay", 0
    return Redis(*options, "--cluster-enabled", "yes", "--cluster-port", free_port(), *settings)


@contextlib.contextmanager
def redis_cluster() -> Iterator[list[Redis]]:
    """Three primaries, with the slots spread over them."""
    with contextlib.ExitStack() as running:
        nodes = [running.enter_context(cluster_node()) for _ in range(3)]
        addresses = (f"127.0.0.1:{node.port}" for node in nodes)
        nodes[0].cli("--cluster", "create", *addresses, "--cluster-yes")
        eventually(lambda: all("state:ok" in node.cli("CLUSTER", "INFO") for node in nodes))
        yield nodes
