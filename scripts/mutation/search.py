"""Choose each method's separating problems, and write their seeds to separating.toml.

python -m scripts.mutation.search [KIND_OR_METHOD ...]

For each method and option, the search takes from a pool of random problems:

1. for each mutant of mutants.py, problems that catch it, until two do;
2. the extremes of the native fits: the longest search, the most moves that undo another, and the
   smallest margins. These are for mutants that nobody has written;
3. one problem of each layout and family.

Binomial, Poisson and Cox models have no port, so there other native methods are the mutants.
"""

import argparse
import json
import math
import time
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice, product

import numpy as np

from scripts.mutation.harness import (
    KINDS,
    NATIVE,
    PortEngine,
    fit_natively,
    is_failing,
    list_methods,
)
from scripts.mutation.mutants import DEGENERATE, MUTANTS
from selparity.core.fits import Fits, Status
from selparity.core.method import MethodSpec
from selparity.core.problem import Batch, Problem
from selparity.harness.battery import build_battery
from selparity.harness.battery.generator import ProblemKey, draw_problem, draw_table, list_layouts
from selparity.harness.battery.plan import DEFAULTS, SEEDS_FILE
from selparity.harness.battery.thorough import has_finite_estimates
from selparity.harness.battery.variants import list_open_options, list_variants
from selparity.problems.arrays import build_array_problem

HEADER = "# Written by scripts/mutation/search.py. A name is FAMILY-LAYOUT-SEED.\n"
OTHER_FAMILIES = ("binomial", "poisson", "cox")
MINIMAL_LAYOUTS = ("plain", "large", "wide")  # a function of X and y alone can take these
CATCH_COUNT = 2
IRREGULAR_COUNT = 30
MIN_MARGIN = 1e-6  # relative; far above rounding, so that no faithful port decides otherwise
# The number of plain problems tried for each mutant, by the cost of the port.
POOL_SIZES = {"stepwise-ic": 60, "stepwise-p": 60, "lasso-cp": 240, "full": 12, "enet": 12}
POOL_SIZES |= {"lasso-cv": 24, "enet-cv": 6}
DEFAULT_POOL_SIZE = 24
NATIVE_POOL_SIZE = 3000  # for the extremes of a search, which need only native fits

get_problem = cache(draw_problem)
FIXED = build_battery("gaussian")


def iter_pool(spec: MethodSpec, family: str, layouts: list[str], count: int) -> Iterator[Problem]:
    """Yield the problems on which the native fit is far from any tie or failure."""
    for seed, layout in product(range(1, count + 1), layouts):
        if layout == "plain" or seed <= max(6, count // 6):
            problem = get_problem(ProblemKey(family, layout, seed))
            fits = fit_natively(problem, spec.text)[1]
            is_clean = fits.status[0] == Status.OK and not fits.warnings
            if is_clean and not np.any(fits.notes) and not has_near_tie(fits):
                yield from filter(has_finite_estimates, [problem])


def has_near_tie(fits: Fits) -> bool:
    if (steps := fits.steps) is None:
        return False
    count = steps.count[0]
    margins = np.append(steps.margin[0, :count], steps.stop_margin)
    criteria = np.append(steps.criterion[0, :count], steps.stop_criterion)
    return bool(np.any(margins < MIN_MARGIN * np.abs(criteria) / 10))


def measure_extremes(fits: Fits) -> dict[str, float]:
    """Return the properties whose largest value in the pool earns a problem its selection."""
    selected_count = int(fits.selected.sum())
    values = {"selected": selected_count, "unselected": -selected_count}
    if (steps := fits.steps) is not None:
        count = steps.count[0]
        values |= {"stop margin": -steps.stop_margin[0], "steps": count}
        if count:
            values |= {
                "repeated terms": count - len(set(steps.term[0, :count])),
                "reversals": np.count_nonzero(np.diff(steps.action[0, :count])),
                "first margin": -steps.margin[0, 0],
                "last margin": -steps.margin[0, count - 1],
                "least gain": -abs(np.diff(steps.criterion[0, :count])).min(initial=np.inf),
            }
    return {name: float(value) for name, value in values.items() if math.isfinite(value)}


def find_extremes(pool: list[Problem], spec: MethodSpec, names: tuple[str, ...]) -> list[Problem]:
    table = {each: measure_extremes(fit_natively(each, spec.text)[1]) for each in pool}
    return [
        max(having, key=lambda each: table[each][name])
        for name in names
        if len({table[each].get(name) for each in pool}) > 1
        and (having := [each for each in pool if name in table[each]])
    ]


@cache
def draw_plain_batch(seed: int) -> Batch:
    """Return a plain problem's data without a formula, which would take most of the time."""
    table, _ = draw_table(ProblemKey("gaussian", "plain", seed))
    y = table.pop("y")
    return Batch.from_problem(build_array_problem(np.column_stack(list(table.values())), y))


def screen_plain_problems(spec: MethodSpec) -> list[Problem]:
    """Return the problems with the most extreme native fits, out of NATIVE_POOL_SIZE."""
    rankings = defaultdict(list)
    for seed in range(1, NATIVE_POOL_SIZE + 1):
        (fits,) = NATIVE.fit(draw_plain_batch(seed), [spec])
        if fits.status[0] == Status.OK and not np.any(fits.notes) and not has_near_tie(fits):
            for name, value in measure_extremes(fits).items():
                rankings[name].append((-value, seed))
    seeds = {
        seed
        for name, ranking in rankings.items()
        for _, seed in sorted(ranking)[: IRREGULAR_COUNT if name == "reversals" else 1]
    }
    return [get_problem(ProblemKey("gaussian", "plain", seed)) for seed in sorted(seeds)]


def list_irregular_searches(pool: list[Problem], spec: MethodSpec) -> list[Problem]:
    """Return the problems on which the search most often turns between adding and dropping."""
    turns = {p: measure_extremes(fit_natively(p, spec.text)[1]).get("reversals", 0) for p in pool}
    return sorted(filter(turns.get, pool), key=lambda each: -turns[each])[:IRREGULAR_COUNT]


def add_catching_problems(
    chosen: list[Problem],
    pool: Iterator[Problem],
    catches: Callable[[Problem], bool],
    count: int,
    is_valid: Callable[[Problem], bool] = bool,
) -> int:
    """Extend `chosen` from `pool` until `count` of its problems catch; return how many do."""
    found = len(list(islice(filter(catches, chosen), count)))
    new = (each for each in pool if each not in chosen and catches(each) and is_valid(each))
    added = list(islice(new, count - found))
    chosen += added
    return found + len(added)


def search_gaussian(kind: str, spec: MethodSpec, pool_size: int) -> dict[str, list[Problem]]:
    port = PortEngine(kind)
    layouts = list_layouts(spec, "gaussian")
    minimal = [each for each in layouts if each in MINIMAL_LAYOUTS]
    mutants = [
        each for each in MUTANTS if each.applies_to(kind, spec) and each.name not in DEGENERATE
    ]
    engines = {each: PortEngine(kind, each) for each in mutants}
    variants = list_variants(spec, list_open_options(spec, [port]))
    groups: dict[str, list[Problem]] = {}
    undetected = dict.fromkeys(mutants)
    for label, variant in [(DEFAULTS, spec), *variants]:
        chosen = groups.setdefault(label, [])
        is_default = label == DEFAULTS
        is_thorough = is_default or label in ("start", "criterion", "rule")  # another algorithm
        size = pool_size if is_default else pool_size // (3 if is_thorough else 6)

        def is_valid(problem: Problem, variant: MethodSpec = variant) -> bool:
            if is_failing(port, problem, variant):
                raise SystemExit(f"the faithful port fails: {variant} on {problem.name}")
            return True

        def list_pool(
            layouts: list[str], size: int, variant: MethodSpec = variant
        ) -> list[Problem]:
            return list(iter_pool(variant, "gaussian", layouts, size))

        plain = list_pool(["plain"], size)
        if is_thorough and fit_natively(FIXED[0], variant.text)[1].steps is not None:
            plain += [each for each in screen_plain_problems(variant) if each not in plain]
        names = ("stop margin", "last margin")
        if is_thorough:
            names += ("least gain", "first margin", "steps", "repeated terms", "reversals")
            names += ("selected", "unselected")
        extremes = find_extremes(plain, variant, names)
        if is_thorough:
            large = list_pool([each for each in minimal if each == "large"], size)
            extremes += find_extremes(large, variant, ("steps", "selected", "reversals"))
        for layout in layouts * is_default:
            pool = list_pool([layout], size)
            extremes += [pool[0], *find_extremes(pool, variant, ("stop margin",))]
        chosen += [
            each for each in dict.fromkeys(extremes) if each not in chosen and is_valid(each)
        ]

        minimal_pool = list_pool([each for each in minimal if each != "large"], size)
        if is_thorough:
            minimal_pool += list_irregular_searches(plain + large, variant)
        other_pool = list_pool([each for each in layouts if each not in minimal], size // 2)
        for mutant, engine in engines.items():
            if not is_thorough and mutant not in undetected:
                continue
            catches = cache(lambda each, e=engine, v=variant: is_failing(e, each, v))
            # Most ports take no weights or factors, so prefer problems without them.
            own = [each for each in chosen if each.name.split("-")[1] in minimal]
            count = CATCH_COUNT if is_default else 1
            needs_feature = is_default and not any(map(catches, own)) and any(map(catches, chosen))
            pool = minimal_pool[: size // 6] if needs_feature else minimal_pool
            found = add_catching_problems(own, iter(pool), catches, count, is_valid)
            chosen += [each for each in own if each not in chosen]
            if not found and (is_default or (is_thorough and mutant in undetected)):
                found = add_catching_problems(chosen, iter(other_pool), catches, count, is_valid)
            if found or (is_default and any(map(catches, FIXED))):
                undetected.pop(mutant, None)
    print(f"{spec}: no problem catches {', '.join(each.name for each in undetected) or '-'}")
    return groups


def list_rivals(spec: MethodSpec) -> list[str]:
    """Return native methods that a wrong port of `spec` could amount to."""
    if spec.method.kind == "stepwise":
        criterion = spec["criterion"]
        rivals = [f"forward-{criterion}", f"backward-{criterion}"]
        rivals += [f"both-{criterion}", f"both-{criterion}:start=empty"] * (criterion != "cv")
        nearby = {
            "aic": ("k=1.95", "k=2.05"),
            "bic": ("k=4.4", "k=5.1"),  # either side of log n, for n from 90 to 150
            "p": ("alpha=0.048", "alpha=0.052"),
            "cv": ("folds=4",),
        }
        return rivals + [f"{spec.method.name}:{each}" for each in nearby[criterion]]
    return [f"{spec}:rule=min", f"{spec}:folds=9"] if "rule" in spec.options else []


def search_other_family(spec: MethodSpec, family: str, pool_size: int) -> list[Problem]:
    layouts = [
        each for each in list_layouts(spec, family) if each in ("plain", "weights", "offset")
    ]
    chosen = [next(iter_pool(spec, family, [layout], pool_size)) for layout in layouts]
    for rival in list_rivals(spec) if layouts else ():
        if rival == spec.text:
            continue

        def catches(problem: Problem, rival: str = rival) -> bool:
            slopes = [fit_natively(problem, text)[1].slopes for text in (spec.text, rival)]
            return problem.name.split("-")[1] == "plain" and not np.allclose(*slopes, rtol=1e-3)

        add_catching_problems(chosen, iter_pool(spec, family, ["plain"], pool_size), catches, 1)
    return chosen


def write_seeds(method: str, groups: dict[str, list[Problem]]) -> None:
    seeds = tomllib.loads(SEEDS_FILE.read_text(encoding="utf-8"))
    seeds[method] = {label: [each.name for each in group] for label, group in groups.items()}
    lines = [HEADER]
    for name, table in sorted(seeds.items()):
        lines += [f"\n[{name}]\n", *(f"{k} = {json.dumps(v)}\n" for k, v in table.items() if v)]
    SEEDS_FILE.write_text("".join(lines), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="kinds or methods; by default, all")
    arguments = parser.parse_args()
    for kind, spec in (pair for name in arguments.names or KINDS for pair in list_methods([name])):
        started = time.process_time()
        pool_size = POOL_SIZES.get(kind, DEFAULT_POOL_SIZE)
        pool_size = POOL_SIZES.get(spec.method.name, pool_size)
        groups = search_gaussian(kind, spec, pool_size)
        for family in OTHER_FAMILIES:
            groups[DEFAULTS] += search_other_family(spec, family, 60)
        write_seeds(spec.method.name, groups)
        counts = {label: len(group) for label, group in groups.items()}
        print(f"  problems: {counts}; {time.process_time() - started:.0f} CPU s", flush=True)


if __name__ == "__main__":
    main()
