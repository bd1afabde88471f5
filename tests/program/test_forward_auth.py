"""The shipped configurations, in the real proxies."""
import os
import shutil

import pytest

from harness import ROOT, Process, eventually, fetch, free_port, nginx
from upstream import talk

RULES = """[[rule]]
name = "login"
path = "/login"
methods = ["POST"]
by = "ip"
limit = "1/h"
[[rule]]
name = "api"
path = "/api"
by = "header:Key"
limit = "1/h"
"""
FORGED = {
    "X-Forwarded-For": "192.0.2.1",
    "X_Forwarded_For": "192.0.2.2",
    "X-Forwarded-Uri": "/",
    "X-Forwarded-Method": "GET",
    "X-Forwarded-Host": "other",
}


def start_nginx(config, port, _):
    return nginx(port, config.read_text())


def start_caddy(config, port, home):
    return Process(
        "caddy",
        "run",
        "--config",
        config,
        port=port,
        env={"PATH": os.environ["PATH"], "HOME": str(home)},
    )


def start_traefik(config, port, _):
    if not shutil.which("traefik"):
        pytest.skip("Debian has no Traefik; put it on PATH to run this")
    return Process(
        "traefik",
        f"--entrypoints.web.address=127.0.0.1:{port}",
        f"--providers.file.filename={config}",
        "--global.checknewversion=false",
        "--global.sendanonymoususage=false",
        port=port,
    )


@pytest.mark.parametrize(
    "proxy, file, start",
    [
        ("nginx", "nginx.conf", start_nginx),
        ("caddy", "Caddyfile", start_caddy),
        ("traefik", "traefik.yml", start_traefik),
    ],
)
def test_the_end_client_gets_a_429_that_it_cannot_forge_away(
    serve, keep, upstream, tmp_path, proxy, file, start
):
    decider = serve("--forward-auth", proxy, "--trusted-proxy", "127.0.0.1", config=RULES)
    port = free_port()
    text = (ROOT / "examples" / "forward_auth" / file).read_text()
    for shipped, actual in (8080, port), (8081, decider.port), (3000, upstream.server_port):
        text = text.replace(f":{shipped}", f":{actual}")
    (tmp_path / file).write_text(text)
    front = keep(start(tmp_path / file, port, tmp_path))
    eventually(lambda: fetch(port).status == 200)

    assert fetch(port, "/login", "POST", body=b"abc").body == b"abc"
    for headers in {}, FORGED, {"Connection": ", ".join(FORGED)}:
        refused = fetch(port, "/login?x", "POST", headers, b"abc")
        assert (refused.status, refused.body) == (429, b"too many requests, retry later")
        assert refused.headers["RateLimit"] == f'"login";r=0;t={refused.headers["Retry-After"]}'
        assert refused.headers["RateLimit-Policy"] == '"login";q=1;w=3600'
    assert fetch(port, "/login").status == 200
    assert [fetch(port, "/api", headers={"Key": key}).status for key in "aab"] == [200, 429, 200]
    twice = b"GET /api HTTP/1.0\r\nHost: a\r\nKey: c\r\nKey: d\r\n\r\n"
    assert b" 400 " in talk(front, twice).split(b"\r")[0]


def test_the_headers_count_only_in_this_mode_and_from_a_trusted_proxy(serve):
    asking = {**FORGED, "X-Forwarded-Uri": "/login", "X-Forwarded-Method": "POST"}
    trusting = serve("--forward-auth", "caddy", "--trusted-proxy", "127.0.0.1", config=RULES)
    assert [trusting.get(headers=each).status for each in (asking, asking, {})] == [200, 429, 400]
    assert serve("--forward-auth", "nginx", config=RULES).get(headers=asking).status == 400
    plain = serve("--trusted-proxy", "127.0.0.1", config=RULES)
    assert [plain.get(headers=asking).status for _ in range(2)] == [200, 200]
