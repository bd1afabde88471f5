"""Includes point only the way that docs/architecture.md says."""
import re
import runpy

from harness import ROOT

CORE_AND_BELOW = {"core", "policy", "values"}

# Each layer, the paths that belong to it, and the layers that it may include. The first match wins.
LAYERS = [
    ("adapters", r"http/(beast|httplib|asio_address)\.", {"http", "asio", "core"}),
    ("http", r"http/", CORE_AND_BELOW),
    ("transport", r"redis/transport/", {"asio", "values"}),
    ("redis", r"redis/", {"asio", "transport", *CORE_AND_BELOW}),
    ("throttle", r"(detail/)?throttle|demand|paced_stream", {"asio", *CORE_AND_BELOW}),
    ("asio", r"(detail/)?(async_|tls_|background|context_watch|operation)", CORE_AND_BELOW),
    ("policy", r"policy/|detail/(window_quota|counted_window|call_log)\.", {"values"}),
    ("values", r"(\w+_)?clock\.|(arguments|decision|error|spelling|time_words)\.", set()),
    ("values", r"detail/(wide|cpu|cpp20|alarm_list)\.", set()),
    ("core", r"", {"policy", "values"}),
]
WITH_BOOST = {"adapters", "transport", "redis", "throttle", "asio"}


def layer_of(path):
    return next((name, allowed) for name, pattern, allowed in LAYERS if re.match(pattern, path))


def includes_under(*folders):
    found = [
        (file.relative_to(ROOT / folder).as_posix(), included)
        for folder in folders
        for file in (ROOT / folder).rglob("*.?pp")
        for included in re.findall(r'^#include [<"](.*)[>"]', file.read_text(), re.M)
    ]
    assert found
    return found


def test_the_library_includes_only_lower_layers():
    for file, included in includes_under("include/dripgate", "src"):
        own, allowed = layer_of(file)
        if included.startswith(("dripgate/", "redis/")):
            assert layer_of(included.removeprefix("dripgate/"))[0] in allowed | {own}, (
                file,
                included,
            )
        assert own in WITH_BOOST or not included.startswith("boost/"), (file, included)
        assert ".." not in included, (file, included)


def test_the_shared_limits_know_the_transport_only_by_its_interface():
    for file, included in includes_under("src/redis/limits"):
        assert not included.startswith("boost/asio"), (file, included)
        if included.startswith("redis/transport/"):
            assert included.endswith(("/transport.hpp", "/reply.hpp")), (file, included)


def test_the_program_and_the_examples_use_only_public_headers():
    for file, included in includes_under("app", "examples"):
        assert not re.match(r"dripgate/detail/|\.\.", included), (file, included)


# Each folder of the program, and the others that it may include.
SHARED = {"cli", "config", "engine", "net", "runtime"}
FOLDERS = {
    "cli": set(),
    "engine": set(),
    "net": set(),
    "config": {"cli", "engine"},
    "runtime": {"config", "engine", "net"},
    "pipe": SHARED,
    "serve": SHARED,
    "watch": SHARED,
}


def test_no_verb_includes_another_and_shared_code_includes_only_what_lies_below():
    for file, included in includes_under("app"):
        own, other = file.split("/")[0], included.split("/")[0]
        if "/" in file and other in FOLDERS:
            assert other in FOLDERS[own] | {own}, (file, included)


def test_the_engine_has_no_socket_file_or_log():
    for file, included in includes_under("app/engine"):
        assert not re.search(r"asio/ip|beast|toml|spdlog|fstream|read_file", included), file


def test_nothing_downcasts_a_gate():
    for folder in "include", "src", "app":
        for file in (ROOT / folder).rglob("*.?pp"):
            assert not re.search(r"_cast<[^>]*(limiter|\bgate)\b", file.read_text()), file


def test_each_old_fault_can_still_be_put_back():
    for fault in runpy.run_path(ROOT / "tests/simulation/old_faults.py")["FAULTS"]:
        assert (ROOT / fault.file).read_text().count(fault.right) == 1, fault.name
