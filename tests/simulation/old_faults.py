"""./dev old-faults: shows that the simulation can fail.

Each fault is one that release 0.1.0 had. It is put back into a copy of the sources, and the seeds
that CI runs must then break the row of the promise that it names.
"""
import dataclasses
import pathlib
import re
import shutil
import subprocess
import sys

ROOT = pathlib.Path(__file__).resolve().parents[2]
SEEDS = 400


@dataclasses.dataclass
class Fault:
    name: str
    row: str
    file: str
    right: str
    wrong: str
    also: tuple[str, str] = ("", "")  # a second change, where the fault was mended twice over


FAULTS = [
    Fault(
        "a queue asks the store only for its head",
        "not less",
        "src/throttle/store_view.cpp",
        "const std::uint64_t total = cost_on_its_way_ + cost;",
        "if (cost_on_its_way_ > 0) return std::nullopt; const std::uint64_t total = cost;",
    ),
    Fault(
        "a waiter is dropped at its deadline, though its charge is on its way",
        "no waste",
        "src/throttle/store_turns.cpp",
        "std::max(asking.asker->deadline, now + grace())",
        "std::max(asking.asker->deadline, now)",
        ("return on_answer_(nullptr, for_others, now);", "return true;"),
    ),
    Fault(
        "overload is taken for an outage",
        "never more",
        "src/redis/limits/fallback.cpp",
        "return error == errc::store_unreachable ||",
        "return error == errc::store_overloaded || error == errc::store_unreachable ||",
    ),
    Fault(
        "a dry rule's calls crowd out the real ones",
        "isolation",
        "app/engine/rule.cpp",
        ".is_expendable = spec_->dry_run",
        ".is_expendable = false",
    ),
    Fault(
        "a wait is judged without those ahead",
        "an answer",
        "src/throttle/forecast.cpp",
        "excess(ahead.total + wanted.cost, refundable)",
        "excess<wide>(wanted.cost, refundable)",
    ),
]


def first_breach(simulation: pathlib.Path, row: str) -> re.Match[str] | None:
    first = 1
    while first <= SEEDS:  # a run stops at its fifth failure, and those may be of other rows
        run = [str(simulation), str(first), str(SEEDS + 1 - first)]
        report = subprocess.run(run, capture_output=True, text=True).stdout
        if found := re.search(rf"^seed (\d+) breaks.*\n(?:  .*\n)*?  ({row}: .*)", report, re.M):
            return found
        first = int(re.findall(r"^seeds \d+ to (\d+)", report, re.M)[0]) + 1
    return None


def main() -> int:
    copy = ROOT / "build" / "old-faults"
    skipped = shutil.ignore_patterns("build", ".git")
    shutil.copytree(ROOT, copy, ignore=skipped, dirs_exist_ok=True)
    configure = ["cmake", "-B", "build", "-G", "Ninja", "-DCMAKE_CXX_COMPILER=clang++-19"]
    subprocess.run(configure, cwd=copy, check=True, stdout=subprocess.DEVNULL)
    missed = 0
    for fault in FAULTS:
        file = copy / fault.file
        sound = file.read_text()
        file.write_text(sound.replace(fault.right, fault.wrong).replace(*fault.also))
        build = ["ninja", "-C", "build", "simulation"]
        subprocess.run(build, cwd=copy, check=True, stdout=subprocess.DEVNULL)
        file.write_text(sound)
        found = first_breach(copy / "build" / "tests" / "simulation", fault.row)
        print(f"{fault.name}:", f"seed {found[1]}, {found[2]}" if found else "MISSED", flush=True)
        missed += not found
    return missed


if __name__ == "__main__":
    sys.exit(main())
