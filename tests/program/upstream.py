"""A service for the gateway to stand in front of, and a client that speaks in raw bytes."""
import contextlib
import http.server
import re
import socket
import ssl
import threading

from harness import PATIENCE


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = 0
    disable_nagle_algorithm = True

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self.answer
        raise AttributeError(name)

    def answer(self):
        self.server.seen.append((self.requestline, self.headers, self.client_address))
        with contextlib.suppress(OSError):
            self.server.respond(self)

    def read_body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        pieces = []
        while size := int(self.rfile.readline() or b"0", 16):
            pieces.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(pieces)

    def echo(self):
        body = self.read_body() or b"upstream"
        self.wfile.write(
            b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(body)
            + (b"" if self.command == "HEAD" else body)
        )

    def log_message(self, *_):
        pass


class Upstream(http.server.ThreadingHTTPServer):
    request_queue_size = 128
    block_on_close = False

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.seen = []
        self.respond = Handler.echo
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def handle_error(self, *_):
        """The gateway resets a connection whose response it rejects."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


GET = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"
LAST_GET = b"GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n"


def connect(server, sending=b""):
    link = socket.create_connection(("127.0.0.1", server.port), PATIENCE)
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    link.sendall(sending)
    return link


def read_until(link, ending=None):
    """Without `ending`, until the peer closes."""
    received = b""
    while not (ending and ending in received) and (piece := link.recv(65536)):
        received += piece
    return received


def talk(server, sending):
    with connect(server, sending) as link:
        return read_until(link)


def statuses(received):
    return [int(status) for status in re.findall(rb"HTTP/1\.1 (\d{3}) ", received)]
