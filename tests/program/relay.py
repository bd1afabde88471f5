"""What stands between a process and Redis: distance, a cut, or a vendor's front end."""
import asyncio
import contextlib
import re
import threading


class Relay:
    """Passes commands on, and holds each reply for `delay` seconds.

    `refuse(words)` may return an error to answer in the server's place. While `is_cut`, nothing
    passes either way.
    """

    def __init__(self, port, delay=0, refuse=lambda words: None):
        self.delay, self.is_cut = delay, False
        self._target, self._refuse = port, refuse
        self._loop = asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(
            asyncio.start_server(self._serve, "127.0.0.1", 0)
        )
        self.port = self._server.sockets[0].getsockname()[1]
        self.url = f"redis://127.0.0.1:{self.port}"
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()

    async def _serve(self, from_client, to_client):
        with contextlib.suppress(OSError, EOFError, asyncio.CancelledError):
            from_server, to_server = await asyncio.open_connection("127.0.0.1", self._target)
            with contextlib.closing(to_server), contextlib.closing(to_client):
                await asyncio.gather(
                    self._pass_commands(from_client, to_server),
                    self._pass_replies(from_server, to_client),
                )

    async def _pass_commands(self, source, sink):
        while True:
            words = []
            for _ in range(int((await source.readuntil())[1:])):
                size = int((await source.readuntil())[1:])
                words.append((await source.readexactly(size + 2))[:-2])
            if error := self._refuse(words):  # through the server, so that it keeps its place
                words = [b"EVAL", b"return {err = ARGV[1]}", b"0", error.encode()]
            if not self.is_cut:
                sink.write(b"*%d\r\n" % len(words))
                sink.writelines(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)

    async def _pass_replies(self, source, sink):
        while piece := await source.read(1 << 16):
            if not self.is_cut:
                self._loop.call_later(self.delay, _write_if_open, sink, piece)
        raise EOFError

    async def _stop(self):
        self._server.close()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


def _write_if_open(sink, piece):
    if not sink.is_closing():
        sink.write(piece)


def keys_of(words):
    return words[3 : 3 + int(words[2])] if words[0] in (b"EVAL", b"EVALSHA") else None


def like_redis_enterprise(words):
    """One endpoint for several shards. It takes any two hash tags to lie in different slots."""
    if words[0] == b"CLUSTER":
        return "ERR not allowed"
    return like_its_shards(words)


def like_its_shards(words):
    tags = {re.sub(rb".*?\{(.+?)\}.*", rb"\1", key) for key in keys_of(words) or []}
    return "CROSSSLOT Keys in request don't hash to the same slot" if len(tags) > 1 else None


def like_redis_enterprise_under_an_acl(words):
    if words[0] == b"CLUSTER":
        return "NOPERM this user has no permissions to run the 'cluster' command"
    return like_its_shards(words)


def like_elasticache_serverless(words):
    if keys_of(words) == []:
        return "ERR Lua scripts without any input keys are not supported."
    return None
