"""./dev released: this program beside the one built from the released commit, on one Redis."""
import collections
import contextlib

import pytest

import harness
from fleet import PATIENT, ask
from harness import ROOT, Dripgate, Redis

RELEASED = str(ROOT / "build" / "released" / "build" / "dripgate")
TIERS = '[[rule.tier]]\nname = "paid"\nlimit = "{}"\nkeys = ["paid"]\n'


@pytest.fixture
def fleet(tmp_path, monkeypatch):
    with contextlib.ExitStack() as stack:

        def start(limit, more=""):
            config = tmp_path / "site.toml"
            rule = f'[[rule]]\nname = "api"\nby = "header:Key"\nlimit = "{limit}"\n'
            config.write_text(PATIENT + rule + more)
            url = stack.enter_context(Redis()).url
            options = "--config", config, "--store", url, "--on-store-error", "deny"
            new = stack.enter_context(Dripgate(*options))
            monkeypatch.setattr(harness, "PROGRAM", RELEASED)
            return stack.enter_context(Dripgate(*options)), new

        yield start


KINDS = ["burst {}", "sliding-log", "fixed-window", "sliding-window"]


def limit_of(count, kind):
    return f"{count}/300day {kind.format(count)}"


def in_turns(servers, key):
    return collections.Counter(ask(servers[call % 2], key) for call in range(60))


@pytest.mark.parametrize("kind", KINDS)
def test_old_and_new_keep_one_limit_together(fleet, kind):
    old, new = fleet(limit_of(20, kind), TIERS.format(limit_of(30, kind)))
    assert in_turns([old, new], "a") == in_turns([new, old], "b") == {200: 20, 429: 40}
    assert in_turns([old, new], "paid") == {200: 30, 429: 30}


@pytest.mark.parametrize("kind", KINDS)
def test_so_they_do_when_tiers_differ_in_kind(fleet, kind):
    other = KINDS[KINDS.index(kind) - 1]
    servers = fleet(limit_of(20, kind), TIERS.format(limit_of(30, other)))
    assert in_turns(servers, "a") == {200: 20, 429: 40}
    assert in_turns(servers, "paid") == {200: 30, 429: 30}


@pytest.mark.parametrize("kind", KINDS)
def test_what_the_old_one_stored_opens_whole(fleet, kind):
    old, new = fleet(limit_of(20, kind))
    assert [ask(old) for _ in range(15)] == [200] * 15
    old.close()
    assert [ask(new) for _ in range(7)] == [200] * 5 + [429] * 2
