"""The examples in the README and the manual compile, check or run."""
import re
import shlex
import subprocess

import pytest

from harness import PROGRAM, ROOT, Dripgate, Redis, free_port

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    found = [
        block
        for page in PAGES
        for block in re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)
    ]
    assert found
    return found


def test_cpp_examples_compile():
    """Each becomes the body of a coroutine, with its own includes moved to the top."""
    source = "#include <iostream>\n#include <dripgate/throttle.hpp>\n"
    for number, block in enumerate(blocks("cpp")):
        source += "".join(re.findall(r"^#include.*\n", block, re.M))
        source += (
            f"boost::asio::awaitable<void> example_{number}() {{\n"
            "using namespace std::chrono_literals;\n"
            + re.sub(r"^#include.*\n", "", block, flags=re.M)
            + "co_return; }\n"
        )
    subprocess.run(
        ["g++", "-std=c++20", "-fsyntax-only", "-I", ROOT / "include", "-x", "c++", "-"],
        input=source,
        text=True,
        check=True,
    )


def test_toml_examples_pass_the_check():
    for block in blocks("toml"):
        subprocess.run([PROGRAM, "check", "/dev/stdin"], input=block, text=True, check=True)


@pytest.mark.parametrize(
    "command",
    sorted(
        {
            command
            for block in blocks("sh")
            for command in re.findall(
                r"(?:dripgate|dev run) (\w[^|#\n]*)", block.replace("\\\n", "")
            )
        }
    ),
)
def test_commands_start(command, tmp_path):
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
            assert subprocess.run(
                [PROGRAM, verb, *arguments],
                input=b"a\n",
                cwd=tmp_path,
                capture_output=True,
                check=True,
            ).stdout


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http|#)([^)#\s]+)[)#]", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)
