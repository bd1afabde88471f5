"""The configuration file: matching, reloading, checking and metrics."""
import hashlib
import subprocess

import pytest

from harness import PROGRAM, ROOT, eventually
from upstream import GET, LAST_GET, connect, read_until, statuses, talk


def rule(name, limit, more=""):
    return f'[[rule]]\nname = "{name}"\nlimit = "{limit}"\n{more}\n'


def status_of(server, target, method="GET", host="a"):
    head = f"{method} {target} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n"
    return statuses(talk(server, head.encode()))[0]


def check(tmp_path, content):
    (tmp_path / "site.toml").write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    return subprocess.run(
        [PROGRAM, "check", "site.toml"], cwd=tmp_path, capture_output=True, text=True
    )


def test_a_path_matches_however_it_is_spelled(serve):
    server = serve(
        config='exempt_paths = ["/up"]\n'
        + rule("a", "0/s", 'path = "/api/login/"')
        + rule("b", "unlimited", 'path = "/api/login/open"')
    )
    for target in [
        "/api/login",
        "//api///login",
        "/api/login?x=1",
        "/api/login/",
        "/API/Login",
        "/api/login/below",
        "/api/%6Cogin",
        "/api%2flogin",
        "/api/./login",
        "/x/../api/login",
        "/api/x/%2e%2e/login",
        "/api/login/../x",
        "/api;a/login;b",
        "/api\\login",
        "/api/login.json",
        "/api/login%20",
        "/api/login%00x",
        "/api/login#x",
        "http://a/api/login",
        "//a/api/login",
        "/up/../api/login",
        "/up/..;/api/login",
        "/%zz/../api/%6cogin",
        "/api/login/open/x",
    ]:
        assert status_of(server, target) == 429, target
    for target in ["/", "/api", "/api/loginx", "/api/log", "/x/api/login", "/x?/api/login", "/%"]:
        assert status_of(server, target) == 200, target


def test_methods_hosts_and_exemptions(serve):
    server = serve(
        "--trusted-proxy",
        "127.0.0.1",
        config='exempt_paths = ["/up"]\n'
        + rule("a", "0/s", 'methods = ["get"]\nhost = "*.Example.com"\nexempt = ["192.0.2.0/24"]'),
    )
    assert [
        status_of(server, "/", method, "a.example.com") for method in ("GET", "HEAD", "get", "POST")
    ] == [429, 429, 429, 200]
    assert [
        status_of(server, "/", host=host)
        for host in ("A.EXAMPLE.COM.:80", "example.com", "aexample.com")
    ] == [429, 200, 200]
    assert [
        status_of(server, target, host="a.example.com")
        for target in ("/up", "/up/x?y", "/upx", "/up/%2e%2e/")
    ] == [200, 200, 429, 429]
    assert (
        server.get(headers={"Host": "a.example.com", "X-Forwarded-For": "192.0.2.9"}).status == 200
    )


@pytest.mark.parametrize("order", [1, -1])
def test_all_matching_rules_apply_all_or_nothing(serve, order):
    rules = [rule("user", "1/min", 'by = "header:Key"'), rule("all", "20/h burst 20", "cost = 2")]
    server = serve(config="".join(rules[::order]))
    keys = ["secret"] * 20 + list("abcdefghij")
    replies = [server.get(headers={"Key": key}) for key in keys]
    assert [reply.status for reply in replies] == [200] + [429] * 19 + [200] * 9 + [429]
    assert '"user";r=0' in replies[1].headers["RateLimit"]
    assert '"all";r=18' in replies[1].headers["RateLimit"]
    assert "secret" not in str(replies[1].headers) + server.log()


def tiered(paid):
    return (
        rule("api", "1/h", 'by = "header:Key"')
        + f"""[[rule.tier]]
        name = "paid"
        limit = "3/h sliding-log"
        keys = {paid}
        keys_sha256 = ["{hashlib.sha256(b"hashed").hexdigest().upper()}"]"""
    )


def admitted(server, key=""):
    return [server.get(headers={"Key": key}).status for _ in range(5)].count(200)


def test_tiers_and_a_key_that_changes_tier(serve, tmp_path):
    server = serve(config=tiered(["plain"]))
    assert [admitted(server, key) for key in ("plain", "hashed", "free")] == [3, 3, 1]
    (tmp_path / "site.toml").write_text(tiered(["free"]))
    server.reload()
    assert [admitted(server, key) for key in ("plain", "hashed", "free")] == [0, 0, 2]


def test_a_dry_run_counts_and_logs_but_refuses_nothing(serve):
    server = serve("--admin", "127.0.0.1:0", config=rule("trial", "1/h", "dry_run = true"))
    assert admitted(server) == 5 and "RateLimit" not in server.get().headers
    eventually(lambda: server.metric('would_refuse_total{rule="trial"}') == 5)
    assert server.log().count("would refuse 127.0.0.1") == 1


def test_only_a_rule_with_a_wait_holds_a_request(serve):
    server = serve(config=rule("slow", "10/s", 'wait = "5s"') + rule("hard", "3/h burst 3"))
    assert statuses(talk(server, GET * 3 + LAST_GET)) == [200, 200, 200, 429]


def test_a_reload_drops_no_connection_and_forgets_nothing(serve, tmp_path):
    server = serve(config=rule("a", "5/h burst 5", 'by = "ip"'))
    assert admitted(server) == 5
    with connect(server) as link:
        for _ in range(100):
            server.reload()
        assert admitted(server) == 0
        (tmp_path / "site.toml").write_text(rule("a", "6/h sliding-log", 'by = "ip"'))
        server.reload()
        (tmp_path / "site.toml").write_text(rule("a", "nonsense"))
        server.reload()
        assert "old rules go on" in server.log() and "site.toml:3: bad policy" in server.log()
        link.sendall(GET + LAST_GET)
        assert statuses(read_until(link)) == [200, 429]


def test_a_reload_applies_to_those_waiting(serve, tmp_path):
    server = serve("--wait", "2h", "--admin", "127.0.0.1:0", config=rule("a", "1/h"))
    with connect(server, GET + LAST_GET) as link:
        eventually(lambda: server.metric('waiting{rule="a"}') == 1)
        (tmp_path / "site.toml").write_text(rule("a", "100/s"))
        server.reload()
        assert statuses(read_until(link)) == [200, 200]


def test_flags_override_the_file(serve, upstream):
    server = serve(
        "--upstream",
        upstream.url,
        "--limit",
        "2/h burst 2",
        config='upstream = "http://127.0.0.1:1"\n' + rule("a", "9/h burst 9"),
    )
    assert admitted(server) == 2 and len(upstream.seen) == 2


def test_metrics_pass_promtool_and_a_flood_is_logged_once(serve):
    server = serve(
        "--admin", "127.0.0.1:0", config="max_keys = 1\n" + rule("a", "1/h", 'by = "header:Key"')
    )
    assert [admitted(server, key) for key in ("one", "two")] == [1, 0]
    assert [
        server.metric(name + '{rule="a"}')
        for name in ("admitted_total", "refused_total", "live_keys", "overflow_total")
    ] == [1, 9, 0, 1]
    assert server.metric("request_duration_seconds_count") == 10
    subprocess.run(
        ["promtool", "check", "metrics"], input=server.admin("/metrics").body, check=True
    )
    assert server.admin("/healthz").status == 200 and server.log().count('" refused') == 1
    eventually(lambda: 'rule "a" has more clients than max_keys' in server.log())


def test_check_prints_each_rule_in_words_however_the_file_was_saved(tmp_path):
    example = (ROOT / "examples" / "dripgate.toml").read_text()
    clean = check(tmp_path, example)
    assert clean.returncode == 0
    assert (
        'rule "login": POST to /login and below, for each client address, '
        "5/min sliding-log: at most 5 in any 1 min"
    ) in clean.stdout
    assert check(tmp_path, "\ufeff" + example.replace("\n", " \r\n")).stdout == clean.stdout
    assert "save it as UTF-8" in check(tmp_path, example.encode("utf-16")).stderr


@pytest.mark.parametrize(
    "content, line, hint",
    [
        ('lisen = "x"', 1, "did you mean listen?"),
        ('threads = "2"', 1, "whole number"),
        ("wait = 2", 1, "in quotes"),
        ("[rule]", 1, "[[rule]]"),
        ("[[rules]]", 1, "did you mean rule?"),
        ("listen =", 1, "end-of-file"),
        ('[[rule]]\nname = "a"', 1, "needs limit"),
        (rule("a", "1,000/s"), 3, "write 1000"),
        (rule("a", "1/s", "cost = 5"), 3, "burst 5"),
        (rule("a", "1/s", 'method = "GET"'), 4, "did you mean methods?"),
        (rule("a", "1/s", 'methods = ["PSOT"]'), 4, "did you mean POST?"),
        (rule("a", "1/s", 'path = "/api/*"'), 4, "no pattern"),
        (rule("a", "1/s", 'upstream = "x"'), 4, "above the first"),
        (rule("a", "1/s") * 2, 6, "is taken"),
        (tiered(["hashed"]), 9, "listed twice"),
    ],
)
def test_a_fault_names_the_file_the_line_and_the_fix(tmp_path, content, line, hint):
    result = check(tmp_path, content)
    assert (
        result.returncode == 2 and f"site.toml:{line}: " in result.stderr and hint in result.stderr
    )


def test_rules_that_one_request_can_match_cannot_spread(tmp_path):
    spread = rule("a", "1/s", 'path = "/a"\nspread = true')
    assert check(tmp_path, spread + rule("b", "1/s", 'path = "/b"')).returncode == 0
    assert "share a slot" in check(tmp_path, spread + rule("b", "1/s")).stderr
