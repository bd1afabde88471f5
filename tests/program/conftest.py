import contextlib
import subprocess

import pytest

from broker import Broker
from fleet import PATIENT
from harness import Dripgate
from upstream import Upstream


@pytest.fixture
def keep():
    """Closes whatever it is given when the test ends."""
    with contextlib.ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def serve(keep, tmp_path):
    started = []

    def start(*arguments, config=None, **options):
        if config is not None:
            (tmp_path / "site.toml").write_text(config)
            arguments += ("--config", tmp_path / "site.toml")
        started.append(keep(Dripgate(*arguments, **options)))
        return started[-1]

    yield start
    for server in started:
        assert server.child.poll() in (None, 0) and "Sanitizer" not in server.log(), server.log()


@pytest.fixture
def fleet(serve):
    def start(url, limit, *arguments, count=3, config=PATIENT):
        return [
            serve(
                "--store",
                url,
                "--limit",
                limit,
                "--by",
                "header:Key",
                "--threads",
                1,
                *arguments,
                config=config,
            )
            for _ in range(count)
        ]

    return start


@pytest.fixture
def upstream(keep):
    return keep(Upstream())


@pytest.fixture
def broker(keep):
    return keep(Broker())


@pytest.fixture
def watch(broker, serve):
    return lambda *arguments: serve("--brokers", broker.address, *arguments, verb="watch")


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """Self-signed, for the name localhost alone. Gives the paths of the certificate and its key."""
    folder = tmp_path_factory.mktemp("tls")
    subprocess.run(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 "
        "-subj /CN=localhost -addext subjectAltName=DNS:localhost -keyout key.pem "
        "-out cert.pem".split(),
        cwd=folder,
        check=True,
        capture_output=True,
    )
    return folder / "cert.pem", folder / "key.pem"
