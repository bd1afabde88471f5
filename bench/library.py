"""The library in one process."""
import subprocess
import time
from functools import partial

from harness import BUILD, ROOT
from install_peers import folly, go, guava
from table import Results, alone, beside, heading, in_turn, own
from upstream import Upstream
from vendor import TOKENS, Vendor

WINDOWS = "sliding-log", "fixed-window", "sliding-window"


def core() -> None:
    ours, peer, by_default = in_turn(
        partial(own, "core"), partial(folly, "same"), partial(folly, "default"), rounds=5
    )
    heading("One limiter, ns a decision")
    for case in "admit", "refuse", "two threads":
        beside(case, ours[f"typed {case}"], "folly, the same clock", peer[case])
        beside(case, ours[f"typed {case}"], "folly, its own clock", by_default[case])
    for case in "admit", "refuse":
        beside(case, ours[f"typed {case}"], "the floor", ours[f"floor {case}"], most=1.3)
        beside(
            f"{case}, parse_policy",
            ours[f"parsed {case}"],
            "typed",
            ours[f"typed {case}"],
            most=1.2,
        )
    for kind in WINDOWS:
        beside(
            f"admit, {kind}", ours[f"{kind} admit"], "token bucket", ours["typed admit"], most=2.5
        )


def keyed() -> None:
    for keys in 1000, 10**6, 10**7:
        for form in "integer", "string":
            ours, peer, by_default = in_turn(
                partial(own, "keyed", keys, form),
                partial(folly, "same", keys, form),
                partial(folly, "default", keys, form),
                rounds=1 if keys > 10**6 else 3,
            )
            heading(f"{keys:,} {form} keys, ns a decision")
            for case in "uniform", "zipf", "insert", "churn":
                beside(case, ours[case], "F14, the same terms", peer[case], least=1)
                beside(case, ours[case], "F14 by default", by_default[case])
            if keys == 1000:
                continue
            beside("uniform", ours["uniform"], "one cache miss", ours["floor"], most=1.3)
            beside("batch", ours["batch"], "F14, the same terms", peer["uniform"], least=3)
            beside("two threads", ours["two threads"], "one thread", ours["uniform"], least=1.6)
            beside("a flood on a full table", ours["flood"], "uniform", ours["uniform"], most=2)
            alone("bytes a key", ours["bytes"], most=36)
            beside("the same", ours["bytes"], "F14, the same terms", peer["bytes"])
            alone("longest stall while growing, ms", ours["stall"], most=5)
    heading("1,000,000 keys through parse_policy, uniform, ns")
    bucket, *windows = in_turn(
        *(partial(own, "keyed", 10**6, "integer", kind) for kind in ("burst 100", *WINDOWS))
    )
    for kind, window in zip(WINDOWS, windows):
        beside(kind, window["uniform"], "token bucket", bucket["uniform"], most=2.5)


def waiting() -> None:
    ours, gos, guavas = in_turn(partial(own, "waiting"), go, guava, rounds=1)
    heading("Waiting at burst 1, % of the asked rate")
    for rate, least in (100, 99), (10_000, 99), (10**6, 97):
        for way in "thread", "coroutine", "future":
            alone(
                f"{rate:,}/s, {way} ({ours[f'{way} {rate} cpu']:.0f}% of a core)",
                ours[f"{way} {rate} share"],
                least=least,
            )
        for name, share in (
            ("Go", gos[f"go {rate} share"]),
            ("Go, burst of 1 ms", gos[f"slack {rate} share"]),
            ("Guava", guavas[f"guava {rate} share"]),
        ):
            beside(
                f"{rate:,}/s, thread",
                ours[f"thread {rate} share"],
                name,
                share,
                higher_is_better=True,
            )
    heading("The throttle's own costs")
    for way in "thread", "coroutine", "future":
        beside(
            f"median lateness at 100/s, {way}, us",
            ours[f"{way} 100 late"],
            "Go",
            gos["go 100 late"],
            least=4,
        )
    beside("acquire with no wait, ns", ours["no wait"], "Go", gos["no wait"], least=2)
    long, short = in_turn(partial(own, "waiting", 10**6), partial(own, "waiting", 10**4))
    alone("bytes for each of 1,000,000 waiters", long["bytes"], most=256)
    for step in "enqueue", "cancel":
        beside(f"{step} among 1,000,000, ns", long[step], "among 10,000", short[step], most=2)


def quota() -> None:
    with Upstream() as api:
        api.respond = vendor = Vendor(window=60)
        subprocess.run(
            [BUILD / "examples" / "model_client", api.url, "1min", "500ms"],
            check=True,
            input=b"a prompt\n" * 800,
            stdout=subprocess.DEVNULL,
        )
    # Up to the start of the last window, which the prompts do not fill.
    last = max(
        after
        for (before, _), (after, _) in zip(vendor.calls, vendor.calls[1:])
        if after - before > 30
    )
    used = sum(tokens for at, tokens in vendor.calls if at < last)
    heading("examples/model_client, over two minutes")
    alone(
        "% of the token quota used",
        100 * used / (TOKENS * (last - vendor.calls[0][0]) / 60),
        least=95,
    )
    alone("429s", len(vendor.refusals), most=0)


def compile_seconds(compiler: str) -> Results:
    start = time.monotonic()
    subprocess.run(
        [
            compiler,
            "-std=c++20",
            "-O2",
            "-mcx16",
            "-I",
            ROOT / "include",
            "-c",
            "-o",
            "/dev/null",
            ROOT / "tests" / "consumer" / "use_core.cpp",
        ],
        check=True,
    )
    used = time.monotonic()
    subprocess.run(
        [
            compiler,
            "-std=c++20",
            "-O2",
            "-I",
            ROOT / "include",
            "-c",
            "-o",
            "/dev/null",
            "-x",
            "c++",
            "-",
        ],
        input=b"#include <dripgate/dripgate.hpp>",
        check=True,
    )
    return {"used": used - start, "included": time.monotonic() - used}


def calls() -> None:
    heading("Other calls, ns")
    for name, value in in_turn(partial(own, "calls"))[0].items():
        alone(name, value)
    heading("Compiling at -O2, s")
    for compiler in "clang++-19", "g++":
        [seconds] = in_turn(partial(compile_seconds, compiler))
        alone(f"{compiler}, the core header", seconds["included"], most=1.5)
        alone(f"{compiler}, and a keyed limiter of any policy", seconds["used"])
