"""Calls that must not compile, each beside the spelling that must."""
import concurrent.futures
import re
import shutil
import subprocess

import pytest

from harness import ROOT

COMPILERS = ["g++", shutil.which("clang++-19") or "clang++"]

PREAMBLE = """#include <dripgate/http/limit.hpp>
#include <dripgate/redis/limiter.hpp>
#include <dripgate/throttle.hpp>
using namespace dripgate;
using namespace std::chrono_literals;
extern limiter<> one; extern keyed_limiter<> keyed; extern redis::limiter shared;
extern limiter<in_flight> places;
extern throttle pace; extern receipt estimate; extern sampler thin;
extern double fraction; extern int number; extern std::string name;
inline const auto done = [](auto&&...) {};
"""

# What a hurried person writes, what was meant, and what the compiler must then show, if anything.
CASES = [
    ("one.try_acquire(fraction)", "one.try_acquire(number)", "a whole number is needed"),
    ("one.peek(0.5f)", "one.peek(1u)", "a whole number is needed"),
    ("one.claim(fraction)", "one.claim(name.size())", "a whole number is needed"),
    ("one.try_reserve(fraction)", "one.try_reserve(number)", "a whole number is needed"),
    ("keyed.try_acquire(name, 0.9)", "keyed.try_acquire(name, 1)", "a whole number is needed"),
    ("shared.try_acquire(7, 0.9)", "shared.try_acquire(7, 1)", "a whole number is needed"),
    ("shared.async_peek(7, 0.9, done)", "shared.async_peek(7, 1, done)", "a whole number"),
    ("thin.try_sample(0.9)", "thin.try_sample(1)", "a whole number is needed"),
    ("estimate.settle(fraction)", "estimate.settle(number)", "a whole number is needed"),
    ("estimate.settle({1, fraction})", "estimate.settle({1, number})", "a whole number"),
    ("pace.acquire(fraction)", "pace.acquire(number)", "a whole number is needed"),
    ("pace.acquire({1, fraction})", "pace.acquire({1, number})", "a whole number is needed"),
    ("pace.acquire({name, fraction})", "pace.acquire({name, number})", "a whole number"),
    ("token_bucket{0.5, 1s}", "token_bucket{number, 1s}", "per_second"),
    ("token_bucket{1, 1s, 2.5}", "token_bucket{1, 1s, number}", "a whole number is needed"),
    ("sliding_log{0.5, 1s}", "sliding_log{number, 1s}", "a whole number is needed"),
    ("sliding_log{5, 1.5s}", "sliding_log{5, 1500ms}", ""),
    ("sliding_log{5, 60}", "sliding_log{5, 60s}", ""),
    ("fixed_window{9, std::chrono::months{1}}", "fixed_window{9, std::chrono::days{30}}", "days"),
    ("token_bucket{9, std::chrono::years{1}}", "token_bucket{9, std::chrono::weeks{1}}", "days"),
    ("places.try_acquire()", "places.try_reserve()", "try_reserve"),
    ("keyed.try_acquire(7, in_flight{1})", "keyed.try_reserve(7, in_flight{1})", "try_reserve"),
    ("keyed.charge(name, 0.9)", "keyed.charge(name, 1)", "a whole number is needed"),
    ("keyed.hold_for(name, 60)", "keyed.hold_for(name, 60s)", ""),
    ("one.try_acquire(name)", "keyed.try_acquire(name)", ""),
    ("one.try_acquire('a')", 'keyed.try_acquire("a")', ""),
    ("one.try_acquire(name.empty())", "one.try_acquire()", ""),
    ("one.try_acquire(100ms)", "pace.try_acquire_for(100ms)", ""),
    ("keyed.try_acquire()", "keyed.try_acquire(number)", ""),
    ("keyed.try_acquire(1.5)", "keyed.try_acquire(key{1})", ""),
    ("keyed.try_acquire(3, name)", "keyed.try_acquire(name, 3)", ""),
    ("keyed.try_acquire(nullptr)", "keyed.try_acquire(name.c_str())", "not a null pointer"),
    ("parse_policy(nullptr)", "parse_policy(name)", "not a null pointer"),
    ("pace.acquire(nullptr)", "pace.acquire(name)", ""),
    ("pace.acquire(1, 500)", "pace.acquire(1, 500ms)", ""),
    ("pace.pause_for(2)", "pace.pause_for(2s)", ""),
    ("limiter{one.policy()}.claim()", "limiter{one.policy()}.peek()", ""),
    ("keyed_limiter{one.policy()}.try_reserve(7, 1)", "keyed.try_reserve(7, 1)", ""),
    ("throttle{keyed_limiter{one.policy()}}", "throttle{keyed}", ""),
    ("limiter{one.policy(), manual_clock{}}", "limiter{one.policy()}", ""),
    ("http::limit(limiter{one.policy()}, done)", "http::limit(one, done)", ""),
    ("claim{&keyed}", "keyed.claim(7)", ""),
]


def compile_lines(compiler, expressions):
    source = PREAMBLE + "".join(
        f'#line 1 "case_{number}_"\nvoid case_{number}() {{ (void){expression}; }}\n'
        for number, expression in enumerate(expressions)
    )
    every_error = "-ferror-limit=0" if "clang" in compiler else "-fmax-errors=0"
    return subprocess.run(
        [compiler, "-std=c++20", "-fsyntax-only", every_error, f"-I{ROOT}/include", "-xc++", "-"],
        input=source,
        text=True,
        capture_output=True,
    )


@pytest.mark.parametrize("compiler", COMPILERS)
def test_each_mistake_fails_to_compile_and_its_fix_compiles(compiler):
    fixed = compile_lines(compiler, [right for _, right, _ in CASES])
    assert fixed.returncode == 0, fixed.stderr
    output = compile_lines(compiler, [wrong for wrong, _, _ in CASES]).stderr
    _, *parts = re.split(r"^case_(\d+)_:1:\d+: error:", output, flags=re.M)
    messages = dict.fromkeys(range(len(CASES)), "")
    for number, message in zip(parts[::2], parts[1::2]):
        messages[int(number)] += message
    for (wrong, _, hint), message in zip(CASES, messages.values()):
        assert message and hint in message, (wrong, message)


def test_an_older_standard_is_one_error_that_names_the_flag():
    def errors(header):
        command = ["g++", "-std=c++17", "-fsyntax-only", "-I", ROOT / "include", "-xc++", header]
        output = subprocess.run(command, text=True, capture_output=True).stderr
        return header, re.findall(r"error: (.*)", output)

    headers = [
        header
        for header in (ROOT / "include").rglob("*.hpp")
        if header.parent.name not in ("detail", "throttle")
    ]
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        for header, found in pool.map(errors, headers):
            assert len(found) == 1 and "-std=c++20" in found[0], header
