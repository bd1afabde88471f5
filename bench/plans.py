"""Policies for each key, a full table, places in flight, and the order of a queue."""
from collections.abc import Callable
from functools import partial

from harness import Redis
from install_peers import bottleneck
from table import Results, beside, heading, in_turn, own

part = partial(own, "plans")


def plans() -> None:
    heading("1,000,000 keys under 10,000 policies")
    one, many = in_turn(partial(part, "own"), partial(part, "brought"), rounds=5)
    for what, name, most in (
        ("ns a decision", "decision", 1.3),
        ("ns a first insert", "decision insert", None),
        ("bytes a key", "decision bytes", 1.05),
    ):
        beside(what, many[name], "one policy", one[name], most=most)

    heading("A flood of 8,000,000 new keys on a full table, ns")
    for policy in (
        "1000/day burst 1000",
        "5/day burst 5",
        "1000/month",
        "1000/day sliding-window",
        "1000/day sliding-log",
    ):
        [ns] = in_turn(partial(part, "flood", policy))
        beside(policy, ns[f"{policy} flood"], "ordinary", ns[f"{policy} ordinary"], most=2)

    heading("Taking and freeing a place, ns")
    [ns] = in_turn(partial(part, "places"))
    beside("limiter", ns["place"], "two atomic additions", ns["atomic"], most=2)
    beside("keyed_limiter", ns["keyed place"], "two atomic additions", ns["atomic"])

    heading("1,000,000 waiters on 100,000 keys")
    orders = "fair", "priorities"
    plain, *others = in_turn(*(partial(part, each) for each in ("first-come", *orders)))
    for order, ours in zip(orders, others):
        beside(f"{order}: ns a release", ours["release"], "first come", plain["release"], most=2)
        for what, name in ("ns to join", "release join"), ("bytes a waiter", "release bytes"):
            beside(f"{order}: {what}", ours[name], "first come", plain[name])


def on_redis(client: Callable[..., Results], count: int) -> Results:
    with Redis() as redis:
        return client(count, redis.port)


def jobs() -> None:
    heading("Empty jobs a second, with a rate, a cap and priorities")
    ours = partial(own, "jobs")
    for where, least, mine, theirs in (
        ("local", 20, partial(ours, 100_000), partial(bottleneck, 5000)),
        ("Redis", 3, partial(on_redis, ours, 20_000), partial(on_redis, bottleneck, 5000)),
    ):
        rate, peer = in_turn(mine, theirs)
        for way in "futures", "coroutines":
            what = f"{where}, {way}"
            beside(what, rate[way], "Bottleneck", peer["jobs"], least=least, higher_is_better=True)
