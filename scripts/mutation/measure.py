"""Measure the share of mutants that the battery catches.

python -m scripts.mutation.measure MODULE [KIND_OR_METHOD ...] [--problems N] [--minimal]

MODULE has a list MUTANTS. A mutant counts once for each method that it targets. It can change a
result if it fails on the battery or on one of N random problems. The exit code is 1 if a faithful
port fails, or if under 95% of such mutants are caught.
"""

import argparse
import sys
from collections import Counter, defaultdict
from importlib import import_module
from itertools import islice

from scripts.mutation.harness import NATIVE, PortEngine, is_failing, list_methods
from selparity.harness.battery import build_battery
from selparity.harness.battery.plan import plan_cases
from selparity.harness.battery.thorough import iter_random_cases
from selparity.harness.check import Checker

TARGET_RATE = 0.95


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("module")
    parser.add_argument("names", nargs="*", help="kinds or methods; by default, all")
    parser.add_argument("--problems", type=int, default=200, help="random problems per method")
    parser.add_argument("--minimal", action="store_true", help="omit the optional parameters")
    parser.add_argument("--fixed", action="store_true", help="use the fixed problems alone")
    parser.add_argument("--faithful", action="store_true", help="run the ports on random problems")
    arguments = parser.parse_args()
    mutants, fixed = import_module(arguments.module).MUTANTS, build_battery("gaussian")
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    false_failure_count = 0
    for kind, spec in list_methods(arguments.names):
        applicable = [mutant for mutant in mutants if mutant.applies_to(kind, spec)]
        port = PortEngine(kind, minimal=arguments.minimal)
        battery = plan_cases(spec, [port], fixed)
        if arguments.fixed:
            battery = [(problem, spec) for problem in fixed]
        random_cases = iter_random_cases(Checker(port, NATIVE, 1), spec, fixed, seed=0)
        sample = list(islice(random_cases, arguments.problems))
        for problem, variant in battery + sample * arguments.faithful:
            if is_failing(port, problem, variant):
                false_failure_count += 1
                print(f"FAITHFUL PORT FAILS  {variant} on {problem.name}")
        for mutant in applicable:
            engine = PortEngine(kind, mutant, arguments.minimal)
            if any(is_failing(engine, *case) for case in battery):
                outcome = "caught"
            else:
                is_changed = any(is_failing(engine, *case) for case in sample)
                outcome = "MISSED" if is_changed else "no change"
            counts[kind][outcome] += 1
            print(f"{outcome:10} {spec.method.name:13} {mutant.name}", flush=True)
    counts["all"] = sum(counts.values(), Counter())
    print("\n| kind | mutants | can change a result | caught |\n|---|---|---|---|")
    for kind, count in counts.items():
        effective = count["caught"] + count["MISSED"]
        rate = count["caught"] / max(1, effective)
        print(f"| {kind} | {count.total()} | {effective} | {count['caught']} ({rate:.1%}) |")
    return int(false_failure_count > 0 or rate < TARGET_RATE)


if __name__ == "__main__":
    sys.exit(main())
