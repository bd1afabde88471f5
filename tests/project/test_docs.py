"""The examples in the README and the manual run as shown, and the references are not stale."""
import contextlib
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from harness import BUILD, PROGRAM, ROOT, Dripgate, Process, Redis, free_port

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(language):
    """Each with its page, and the `text` block that follows it, if one does."""
    pattern = rf"^```{language}\n(.*?)^```\n(?:\n```text\n(.*?)^```)?"
    found = [
        pytest.param(page, *block, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, block in enumerate(re.findall(pattern, page.read_text(), re.M | re.S))
    ]
    assert found
    return found


def assert_reads(output, shown):
    pattern = ".*".join(map(re.escape, shown.strip().replace("...\n", "...").split("...")))
    assert re.fullmatch(pattern, output.replace("\r\n", "\n").strip(), re.S), output


def output_of(*command, **options):
    return subprocess.run(
        command, stdout=subprocess.PIPE, text=True, check=True, timeout=300, **options
    ).stdout


@pytest.mark.parametrize("page, source, shown", blocks("cpp"))
def test_a_program_prints_what_is_shown(page, source, shown, tmp_path):
    included = source.replace("paced_stream", "throttle")
    parts = [part for part in ("redis", "throttle", "http") if f"<dripgate/{part}" in included]
    flags = [BUILD / "src" / f"libdripgate_{part}.a" for part in (*parts, "core")]
    if "redis" in parts:
        flags += "-lhiredis -lboost_url -lssl -lcrypto".split()
    if "httplib" in source:
        flags += output_of("pkg-config", "--cflags", "--libs", "cpp-httplib").split()
    compiler = "g++" if page.name == "README.md" else shutil.which("clang++-19") or "clang++"
    with Redis() as redis:
        (tmp_path / "main.cpp").write_text(source.replace("redis://127.0.0.1:6379", redis.url))
        options = "-std=c++20", "-Wall", "-Wextra", "-Werror", "-I", ROOT / "include"
        output_of(compiler, *options, "main.cpp", *flags, cwd=tmp_path)
        assert_reads(output_of(tmp_path / "a.out"), shown)


@pytest.mark.parametrize("page, transcript, _", blocks("console"))
def test_a_transcript_replays(page, transcript, _, tmp_path):
    """On free ports in place of those shown, and with the files that its page shows."""
    with contextlib.ExitStack() as stack:
        ports = {shown: free_port() for shown in ("3000", "8080", "8081", "9090")}
        ports["6379"] = stack.enter_context(Redis()).port

        def moved(text):
            return re.sub(r"(?<=127\.0\.0\.1:)\d+", lambda port: str(ports[port[0]]), text)

        for text, name in re.findall(r"(?ms)^```toml\n(# (\S+)\n.*?)^```", page.read_text()):
            (tmp_path / name).write_text(moved(text))
        options = {
            "cwd": tmp_path,
            "env": {
                **os.environ,
                "PATH": f"{BUILD}:{os.environ['PATH']}",
                "DRIPGATE_LISTEN": moved("127.0.0.1:8080"),
                "no_proxy": "*",
            },
        }
        for step in re.split(r"^\$ ", moved(transcript), flags=re.M)[1:]:
            command, shown = step.replace("./dev run", "dripgate serve").split("\n", 1)
            if command.endswith("&"):
                server = stack.enter_context(Process("sh", "-c", f"exec {command[:-1]}", **options))
                server.started(lambda: "listening on" in server.log())
                assert_reads(server.log(), shown)
            elif command != "./dev test":  # which is what runs this
                output = output_of("sh", "-c", command, stderr=subprocess.STDOUT, **options)
                assert_reads(output, shown)


@pytest.mark.parametrize("page, text, _", blocks("toml"))
def test_a_configuration_passes_the_check(page, text, _):
    assert "rule" in output_of(PROGRAM, "check", "/dev/stdin", input=text)


def commands():
    text = "".join(block.values[1] for block in blocks("sh")).replace("\\\n", "")
    return sorted(set(re.findall(r"(?:^|\| )dripgate (\w[^|#\n]*)", text, re.M)))


@pytest.mark.parametrize("command", commands())
def test_a_command_starts(command, tmp_path):
    """On free loopback ports, and with a store and a broker address of the test's own."""
    (tmp_path / "site.toml").write_text((ROOT / "examples" / "dripgate.toml").read_text())
    (tmp_path / "client.properties").write_text("client.id=mine\n")
    with Redis() as redis:
        own = {
            "--listen": "127.0.0.1:0",
            "--admin": "127.0.0.1:0",
            "--store": redis.url,
            "--brokers": f"127.0.0.1:{free_port()}",
        }
        words = shlex.split(command)
        verb, *arguments = [own.get(before, word) for before, word in zip(["", *words], words)]
        if verb in ("serve", "watch"):
            Dripgate(*arguments, verb=verb, cwd=tmp_path).close()
        else:
            assert output_of(PROGRAM, verb, *arguments, input="a\n", cwd=tmp_path)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"(?s)```.*?```", "", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def test_links_lead_somewhere():
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        prose = re.sub(r"(?s)```.*?```", "", page.read_text())
        for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", prose):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in anchors_of(target), (page.name, path, anchor)


@pytest.mark.parametrize(
    "path, command",
    [
        ("docs/reference/api.md", [sys.executable, ROOT / "docs" / "write_api_reference.py"]),
        ("docs/reference/program.md", [BUILD / "app" / "write_manual", "markdown"]),
        ("packaging/dripgate.1", [BUILD / "app" / "write_manual", "man"]),
    ],
)
def test_a_generated_page_is_not_stale(path, command):
    assert (ROOT / path).read_text() == output_of(*command), "run ./dev docs"


def test_the_man_page_is_well_formed_and_has_every_flag_and_key():
    manual = ROOT / "packaging" / "dripgate.1"
    assert output_of("mandoc", "-T", "lint", "-W", "error", manual) == ""
    text = re.sub(".\b", "", output_of("mandoc", "-T", "ascii", manual))
    for topic in "serve", "pipe", "watch", "check", "config":
        terms = re.findall(r"^  (-\S+|[A-Z]+ |\w+ = )", output_of(PROGRAM, "help", topic), re.M)
        assert terms and all(term.strip() in text for term in terms), topic
