"""Three processes on one shared limit, with leases."""
import itertools
import math
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from harness import Redis
from store import info, measured, with_policy
from table import Results, alone, beside, heading, own

TERM_MS = 50
SECONDS = 5  # as in leases.cpp
RATE = 10**6
BUCKET = f"{RATE}/s burst {RATE * TERM_MS // 1000}"
KINDS = BUCKET, *(f"{RATE}/s {kind}" for kind in ("fixed-window", "sliding-window", "sliding-log"))


def fleet(redis: Redis, policy: str, term: int, load: str, *sizes: float) -> list[Results]:
    with ThreadPoolExecutor(len(sizes)) as pool:
        return list(pool.map(lambda n: own("leases", redis.port, policy, term, load, n), sizes))


def admissions(results: list[Results], when: str) -> list[float]:
    """In each millisecond, from the first call to the last answer."""
    counts: dict[str, Counter[int]] = {"begun": Counter(), "ended": Counter()}
    for name, count in itertools.chain.from_iterable(each.items() for each in results):
        if " " in name:
            counts[name.split()[0]][int(name.split()[1])] += int(count)
    return [counts[when][at] for at in range(min(counts["begun"]), max(counts["ended"]) + 1)]


def share_of_bound(results: list[Results], policy: str) -> float:
    """The most in any span, of calls that surely lie within it, over what the design allows."""
    before = [0.0, *itertools.accumulate(admissions(results, "begun"))]
    by_end = list(itertools.accumulate(admissions(results, "ended")))

    def most_within(span: int) -> float:
        return max(last - first for first, last in zip(before, by_end[span - 1 :]))

    if policy == BUCKET:
        spans = 1, 10, 50, 100, 500, 1000, 4000
        return max(most_within(ms) / (RATE * (ms + 2 * TERM_MS) / 1000) for ms in spans)
    if "log" in policy:
        return most_within(1000 - TERM_MS) / RATE
    return most_within(1000) / (2 * RATE)  # which touches two windows


def hot_key() -> None:
    heading(f"One hot key, three processes, a term of {TERM_MS} ms")
    script = measured(lambda *where: with_policy("peer", *where), 1)
    with Redis() as redis:
        rate = min(each["rate"] for each in fleet(redis, "1G/s burst 50M", TERM_MS, "hot", 0, 0, 0))
    alone("decisions a second, the slowest process", rate, least=10**7)
    beside("the same", rate, "a script a decision", script["rate"], 100, higher_is_better=True)
    for policy in KINDS:
        with Redis() as redis:
            results = fleet(redis, policy, TERM_MS, "hot", *[RATE / 6] * 3)
            calls = info(redis, "cmdstat_evalsha:calls=")
        each_call = sum(admissions(results, "ended")) / calls
        alone(f"{policy}, at half: admissions a call", each_call, least=1000)
        for spread, shares in ("evenly", (1, 1, 1)), ("100 to 1", (100, 1, 1)):
            with Redis() as redis:
                demand = (3 * RATE * share / sum(shares) for share in shares)
                results = fleet(redis, policy, TERM_MS, "hot", *demand)
            used = sum(admissions(results, "ended")[1500:4500]) / (3 * RATE)
            alone(f"  at three times, {spread}: % of the limit", 100 * used, least=97)
            alone("    % of the bound", 100 * share_of_bound(results, policy), most=100)


def zipf_cpu(policy: str, term: int) -> Results:
    with Redis() as redis:
        before = redis.cpu_seconds()
        results = fleet(redis, policy, term, "zipf", *[10**6] * 3)
        calls = sum(each["calls"] for each in results)
        rank = max(each["coldest refused"] for each in results)
        share = math.log(1 + 1 / rank) / math.log(10**6) if rank else math.nan
        return {
            "cpu": 1e6 * (redis.cpu_seconds() - before) / calls,
            "coldest refused": share * calls / SECONDS,
        }


def zipf() -> None:
    heading("Zipf on 1,000,000 keys, three processes: Redis's CPU, us")
    roomy = "100000/s burst 100000"
    without = zipf_cpu(roomy, 0)["cpu"]
    for term in TERM_MS, 1000:
        beside(f"a term of {term} ms", zipf_cpu(roomy, term)["cpu"], "no leases", without, least=2)
    coldest = zipf_cpu("500/s burst 500", TERM_MS)["coldest refused"]
    alone("the coldest key refused, % of its limit", 100 * coldest / 500, least=50)


def leases() -> None:
    hot_key()
    zipf()
