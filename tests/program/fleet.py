"""Helpers for tests of several gateways on one store."""
import collections
import contextlib
import threading

PATIENT = 'store_timeout = "5s"\n'


def ask(server, key="k"):
    return server.get(headers={"Key": key}).status


@contextlib.contextmanager
def load(servers, keys=("k",)):
    """Calls every server for every key until the block ends, and counts each key's statuses."""
    counts, lock, done = collections.Counter(), threading.Lock(), threading.Event()

    def call(server):
        while not done.wait(0.002):
            for key in keys:
                status = ask(server, key)
                with lock:
                    counts[key, status] += 1

    threads = [threading.Thread(target=call, args=(server,)) for server in servers]
    for thread in threads:
        thread.start()
    try:
        yield counts
    finally:
        done.set()
        for thread in threads:
            thread.join()


def rules(*each):
    """A file with a rule for each (name, by, limit, further lines)."""
    return PATIENT + "".join(
        f'[[rule]]\nname = "{name}"\nby = "{by}"\nlimit = "{limit}"\n{more}\n'
        for name, by, limit, more in each
    )
