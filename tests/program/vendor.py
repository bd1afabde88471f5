"""A language-model API that enforces 500 requests and 90,000 tokens in any window."""
import random
import threading
import time

REQUESTS, TOKENS = 500, 90_000


class Vendor:
    def __init__(self, window, refuse_call=None):
        self.window, self.refuse_call = window, refuse_call
        self.calls = []  # the time and the tokens of each that was served
        self.refusals = []
        self._lock = threading.Lock()
        self._random = random.Random(1)

    def __call__(self, handler):
        prompt = handler.read_body()
        with self._lock:
            now, tokens = time.monotonic(), len(prompt) + self._random.randrange(100, 400)
            recent = [used for at, used in self.calls if at > now - self.window]
            refused = (
                len(recent) >= REQUESTS
                or sum(recent) + tokens > TOKENS
                or (len(self.calls) == self.refuse_call and not self.refusals)
            )
            if refused:
                self.refusals.append(now)
            else:
                self.calls.append((now, tokens))
        head = b"429 No\r\nRetry-After: 2" if refused else b"200 OK\r\nX-Tokens-Used: %d" % tokens
        handler.wfile.write(b"HTTP/1.1 %s\r\nContent-Length: 2\r\n\r\nok" % head)
