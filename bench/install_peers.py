"""Gets the peers that Debian lacks, under build/peers. One that cannot be had is left out."""
import functools
import os
import pathlib
import shutil
import subprocess

from harness import BUILD, ROOT
from table import Results, run

SOURCES = ROOT / "bench" / "peers"
PEERS = ROOT / "build" / "peers"


def has(tool: str, peer: str) -> bool:
    if not shutil.which(tool):
        print(f"({peer} is left out: installing it needs {tool})")
    return bool(shutil.which(tool))


@functools.cache
def built_folly() -> pathlib.Path | None:
    prefix = PEERS / "folly"
    if not prefix.exists():
        if not has("micromamba", "folly"):
            return None
        subprocess.run(
            ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", "folly"], check=True
        )
    flags = [
        "-std=c++20",
        "-O3",
        "-DNDEBUG",
        "-DGLOG_USE_GLOG_EXPORT",
        f"-I{ROOT}/include",
        "-isystem",
        f"{prefix}/include",
    ]
    subprocess.run(
        [
            "clang++-19",
            *flags,
            SOURCES / "folly.cpp",
            BUILD / "src" / "libdripgate_core.a",
            "-o",
            PEERS / "bench_folly",
            f"-L{prefix}/lib",
            f"-Wl,-rpath,{prefix}/lib",
            "-lfolly",
            "-lglog",
        ],
        check=True,
    )
    return PEERS / "bench_folly"


def folly(*arguments: object) -> Results:
    program = built_folly()
    return run(program, *arguments) if program else {}


def go() -> Results:
    return run(
        "go",
        "run",
        SOURCES / "wait.go",
        env={
            **os.environ,
            "GO111MODULE": "off",
            "GOPATH": "/usr/share/gocode",
            "GOCACHE": f"{PEERS}/go",
        },
    )


def guava() -> Results:
    return run(
        "java", "-Dfile.encoding=UTF-8", "-cp", "/usr/share/java/guava.jar", SOURCES / "Wait.java"
    )


def from_npm(package: str, script: str, *arguments: object) -> Results:
    if not (PEERS / "node_modules" / package).exists():
        if not has("npm", package):
            return {}
        install = ["npm", "install", "--silent", "--prefix", str(PEERS), package, "ioredis"]
        subprocess.run(install, check=True)
    environment = {**os.environ, "NODE_PATH": f"{PEERS}/node_modules"}
    return run("node", SOURCES / script, *arguments, env=environment)


flexible = functools.partial(from_npm, "rate-limiter-flexible", "flexible.js")
bottleneck = functools.partial(from_npm, "bottleneck", "bottleneck.js")
