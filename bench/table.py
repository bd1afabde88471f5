"""Runs the contenders in turn, takes medians, and prints them beside each other."""
import math
import statistics
import subprocess
from collections.abc import Callable
from typing import Any

from harness import BUILD

Results = dict[str, float]
MISSING = math.nan


def run(*command: object, **options: Any) -> Results:
    """For a program that prints lines of a name, a tab and a number."""
    output = subprocess.run(
        [str(word) for word in command], check=True, text=True, stdout=subprocess.PIPE, **options
    ).stdout
    return {
        name: float(value) for name, value in (line.split("\t") for line in output.splitlines())
    }


def own(name: str, *arguments: object) -> Results:
    return run(BUILD / "bench" / f"bench_{name}", *arguments)


class Medians(dict[str, float]):
    def __missing__(self, _: str) -> float:
        return MISSING  # of a peer that is not installed


def in_turn(*contenders: Callable[[], Results], rounds: int = 3) -> list[Medians]:
    runs = [[contender() for contender in contenders] for _ in range(rounds)]
    return [
        Medians({name: statistics.median(each[name] for each in results) for name in results[0]})
        for results in zip(*runs)
    ]


def heading(text: str) -> None:
    print(
        f"\n{text:<50}{'dripgate':>10}{'':4}{'beside':<24}{'':>10}{'ratio':>8}  target", flush=True
    )


def number(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def verdict(value: float, least: float | None, most: float | None) -> str:
    bounds = [
        f"{sign} {bound:g}" for sign, bound in ((">=", least), ("<=", most)) if bound is not None
    ]
    if not bounds or math.isnan(value):
        return ", ".join(bounds)
    met = (least is None or value >= least) and (most is None or value <= most)
    return ", ".join(bounds) + (": met" if met else ": MISSED")


def alone(what: str, ours: float, least: float | None = None, most: float | None = None) -> None:
    print(f"  {what:<48}{number(ours):>10}{'':48}{verdict(ours, least, most)}", flush=True)


def beside(
    what: str,
    ours: float,
    peer: str,
    theirs: float,
    least: float | None = None,
    most: float | None = None,
    higher_is_better: bool = False,
) -> None:
    """The ratio is how many times better dripgate is; with `most`, how many times worse."""
    inverted = higher_is_better != (most is not None)
    above, below = (ours, theirs) if inverted else (theirs, ours)
    ratio = above / below if below else math.inf
    print(
        f"  {what:<48}{number(ours):>10}{'':4}{peer:<24}{number(theirs):>10}{ratio:>8.2f}  "
        f"{verdict(ratio, least, most)}",
        flush=True,
    )
