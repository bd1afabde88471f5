"""Help, and the messages for words that the command line does not understand."""
import os
import re
import shlex
import subprocess

import pytest

from harness import PROGRAM, Process, eventually, fetch, free_port


def run(*words):
    return subprocess.run(
        [PROGRAM, *words], stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=30
    )


@pytest.mark.parametrize(
    "command, word, meant",
    [
        ("serv", "serv", "did you mean serve?"),
        ("Pipe 1/s", "Pipe", "did you mean pipe?"),
        ("version", "version", "--version"),
        ("proxy", "proxy", "serve, pipe, watch, check"),
        ("help confg", "confg", "did you mean config?"),
        ("--limit 1/s", "--limit", "dripgate serve --limit"),
        ("serve --upstrem http://127.0.0.1:1", "--upstrem", "did you mean --upstream?"),
        ("serve --store_prefix a", "--store_prefix", "did you mean --store-prefix?"),
        ("serve --trusted 10.0.0.1", "--trusted", "did you mean --trusted-proxy?"),
        ("serve -limit 1/s", "-limit", "did you mean --limit?"),
        ("serve \u2014limit 1/s", "limit", "did you mean --limit?"),
        ("serve --sample", "--sample", "a flag of pipe"),
        ("serve --rate 1/s", "--rate", "did you mean --limit POLICY?"),
        ("serve --colour", "--colour", "--limit, --by"),
        ("serve --store-url redis://a", "--store-url", "did you mean --store?"),
        ("serve --by X-Api-Key", "X-Api-Key", "header:X-Api-Key"),
        ("serve --limit '10/s brust 2'", "brust", "did you mean burst?"),
        ("serve --store-prefix --by=ip", "--store-prefix", "no value"),
        ("serve --limit", "--limit", "--limit POLICY"),
        ("serve --wait 1s --wait=2s", "--wait", "more than once"),
        ("serve --trusted-proxy ,", "--trusted-proxy", "10.0.0.0/8"),
        ("pipe --limit 5/s", "--limit", "dripgate pipe "),
        ("serve site.toml", "site.toml", "--config"),
        ("serve 8080", "8080", "--listen"),
        ("serve --upstream http://127.0.0.1:1 10/s", "10/s", "--limit"),
        ("serve --limit=1/s burst 2", "burst", '"1/s burst 2"'),
        ("serve --wait 2 min", "min", '"2 min"'),
        ("pipe 1MB/s notes.txt", "notes.txt", '< "notes.txt"'),
        ("pipe --key k --store redis://a 1/s burst 10", "burst", '"1/s burst 10"'),
        ("pipe --smple", "--smple", "did you mean --sample?"),
        ("pipe", "POLICY", "dripgate pipe "),
        ("watch demo", "demo", "did you mean --demo?"),
        ("watch --demo --brokers a:1", "--demo", "remove one"),
        ("check a.toml b.toml", "b.toml", "one file"),
    ],
)
def test_a_word_that_is_not_understood_is_named_with_what_was_meant(command, word, meant):
    result = run(*shlex.split(command))
    assert result.returncode == 2 and word in result.stderr and meant in result.stderr


@pytest.mark.parametrize(
    "command",
    [
        "redis://user:hunter2@host",
        "serve redis://user:hunter2@host",
        "serve user:hunter2@host",
        "serve redis://host?sentinel_password=hunter2",
        "serve --stor redis://user:hunter2@host",
        "serve --stor=redis://user:hunter2@host",
        "serve --store redis://user:my hunter2 word@host",
        "serve --wait --store=redis://user:hunter2@host",
        "serve --listen redis://user:hunter2@host",
        "serve --config redis://:hunter2@host",
        "pipe redis://:hunter2@host",
        "check redis://:hunter2@host",
        "watch --demo -F sasl.password=hunter2",
        "serve -ahunter2",
        "serve -Xsasl.password=hunter2",
        "watch sasl.password=hunter2",
        "watch -X sasl.password= hunter2",
    ],
)
def test_no_such_message_shows_a_password(command):
    result = run(*shlex.split(command))
    assert result.returncode == 2 and result.stderr and "hunter2" not in result.stderr


def test_help_is_a_verb_and_a_flag():
    assert run("--version").stdout.startswith("dripgate 0.")
    assert run().returncode == 2 and run().stderr == run("help").stdout
    for verb in [], ["serve"], ["pipe"], ["watch"], ["check"]:
        page = run(*verb, "--help")
        assert page.returncode == 0 and "Examples:" in page.stdout
        assert page.stdout == run("help", *verb).stdout == run(*verb, "-h").stdout


def test_the_environment_gives_the_address_unless_a_flag_does(keep):
    from_variable, from_flag = free_port(), free_port()
    environment = {**os.environ, "DRIPGATE_LISTEN": f"127.0.0.1:{from_variable}"}
    keep(Process(PROGRAM, "serve", env=environment, port=from_variable))
    assert fetch(from_variable).body == b"hello !"
    other = keep(Process(PROGRAM, "watch", "--demo", "--listen", from_flag, env=environment))
    [port] = eventually(lambda: re.findall(r"listening on \S+:(\d+)", other.log()))
    assert int(port) == from_flag
