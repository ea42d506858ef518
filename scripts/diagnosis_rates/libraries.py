"""Diagnoses each library's default call on real data, then applies the fixes that were named.

The library is checked as a user's function, whose convergence the diagnosis cannot tighten. A
diagnosis is right if the fixes of its first explanation, and no others, reach `agree` or
`tolerance` against R.
"""

import inspect
from collections import Counter
from dataclasses import replace

import numpy as np

from selparity.adapters.engine import get_engine
from selparity.adapters.third_party import LIBRARIES, default, matching
from selparity.api.inputs import make_problem
from selparity.core.problem import Batch
from selparity.core.verdicts import Verdict
from selparity.harness.compare import compare_fits
from selparity.methods.catalogue import parse_method
from selparity.methods.plain.models import unstandardise_coefficients

DEVELOPMENT_DATA = [
    ("MASS::Boston", "medv ~ .", "gaussian"),
    ("MASS::UScrime", "y ~ .", "gaussian"),
    ("datasets::mtcars", "mpg ~ .", "gaussian"),
    ("datasets::swiss", "Fertility ~ .", "gaussian"),
    ("MASS::Pima.tr", "type ~ .", "binomial"),
    ("MASS::birthwt", "low ~ . - bwt", "binomial"),
    ("MASS::quine", "Days ~ .", "poisson"),
    ("survival::veteran", "Surv(time, status) ~ .", "cox"),
    ("survival::lung", "Surv(time, status) ~ . - inst", "cox"),
    ("datasets::LifeCycleSavings", "sr ~ .", "gaussian"),
    ("datasets::attitude", "rating ~ .", "gaussian"),
    ("datasets::airquality", "Ozone ~ .", "gaussian"),
    ("datasets::USJudgeRatings", "RTEN ~ .", "gaussian"),
    ("MASS::cpus", "perf ~ syct + mmin + mmax + cach + chmin + chmax", "gaussian"),
    ("MASS::fgl", "RI ~ . - type", "gaussian"),
    ("MASS::biopsy", "class ~ . - ID", "binomial"),
    ("datasets::infert", "case ~ age + parity + induced + spontaneous", "binomial"),
    ("datasets::quakes", "stations ~ .", "poisson"),
    ("datasets::warpbreaks", "breaks ~ .", "poisson"),
    ("survival::ovarian", "Surv(futime, fustat) ~ .", "cox"),
    ("survival::gbsg", "Surv(rfstime, status) ~ . - pid", "cox"),
    ("survival::mgus2", "Surv(futime, death) ~ age + sex + hgb + creat + mspike", "cox"),
]
HELD_OUT_DATA = [
    ("datasets::rock", "perm ~ .", "gaussian"),
    ("datasets::stackloss", "stack.loss ~ .", "gaussian"),
    ("MASS::Cars93", "Price ~ MPG.city + EngineSize + Horsepower + RPM + Weight", "gaussian"),
    ("MASS::UScereal", "calories ~ . - mfr - vitamins", "gaussian"),
    ("MASS::crabs", "CW ~ . - index", "gaussian"),
    ("MASS::petrol", "Y ~ . - No", "gaussian"),
    ("MASS::Melanoma", "ulcer ~ sex + age + year + thickness", "binomial"),
    ("survival::nwtco", "rel ~ instit + histol + stage + age", "binomial"),
    ("MASS::epil", "y ~ trt + base + age + V4", "poisson"),
    ("MASS::Traffic", "y ~ .", "poisson"),
    ("survival::kidney", "Surv(time, status) ~ age + sex + frail", "cox"),
    ("survival::retinopathy", "Surv(futime, status) ~ laser + eye + age + trt + risk", "cox"),
    ("survival::rotterdam", "Surv(dtime, death) ~ age + meno + grade + nodes + pgr + er", "cox"),
]


def list_methods(problem):
    size = 0.05 * problem.y.std() if problem.family.is_least_squares else 0.02
    penalised = [f"{name}:lambda={size:.2g}" for name in ("lasso", "enet", "ridge")]
    return ["full", *penalised, "best-subset", "forward-cv", "backward-cv"]


def fit_library(X, y, family, call, fixes, lambda_=0.0, alpha=0.0, direction="", folds=None):
    """Make the library's default call, changed by each of `fixes` as its text says."""
    name, function = call
    settings = dict(LIBRARIES[name].tight) if "early-stop" in fixes else {}
    if name == "abess":
        settings |= {"ic_type": "bic"} if "other-criterion" in fixes else {}
        settings |= {"support_size": range(X.shape[1] + 1)} if "size-limit" in fixes else {}
        settings |= {"exchange_num": X.shape[1]} if "local-optimum" in fixes else {}
    if name == "mlxtend" and "late-stop" in fixes:
        from sklearn.model_selection import KFold, PredefinedSplit

        splitter = PredefinedSplit(folds) if "other-folds" in fixes else KFold(5)
        return matching.search_mlxtend_path(X, y, direction, splitter)
    means, deviations = np.zeros(X.shape[1]), np.ones(X.shape[1])
    if "no-standardisation" in fixes:
        means, deviations = X.mean(axis=0), X.std(axis=0)
    l1, l2 = lambda_ * alpha, lambda_ * (1 - alpha) / (y.std() if "y-scaling" in fixes else 1)
    if "sd-n-minus-1" in fixes:
        ratio = np.sqrt((len(y) - 1) / len(y))
        l1, l2 = l1 * ratio, l2 * ratio**2
    arguments = {"family": family, "settings": settings, "direction": direction}
    arguments |= {"lambda_": l1 + l2, "alpha": l1 and l1 / (l1 + l2)}
    fit = getattr(default, function)
    accepted = arguments.keys() & inspect.signature(fit).parameters.keys()
    intercept, slopes = fit((X - means) / deviations, y, **{k: arguments[k] for k in accepted})
    intercept, slopes = unstandardise_coefficients(intercept, slopes, means, deviations)
    if "inexact-zeros" in fixes:
        slopes[np.abs(slopes) * X.std(axis=0) < fixes["inexact-zeros"]["threshold"]] = 0
    return intercept * (y.ndim == 1), slopes


def make_engine(call, fixes):
    engine = get_engine(fit_library)
    engine.timeout = 600  # skglm compiles on its first call
    engine.extra = {"call": call, "fixes": fixes}
    return engine


def compare_with_r(engine, problem, spec):
    batch = Batch.from_problem(problem)
    (fits,), (reference,) = (each.fit(batch, [spec]) for each in (engine, get_engine("r")))
    verdicts = compare_fits(batch, spec, fits, reference, engines=(engine, None))
    return Verdict(verdicts.verdict[0]), verdicts.diagnoses.get(0)


def apply_fixes(call, problem, spec, causes):
    """Return the verdict once the fixes of `causes` are applied."""
    fixes = {cause.code: cause.parameters for cause in causes}
    if "other-ties" in fixes:
        problem = replace(problem, response=replace(problem.response, ties="breslow"))
    engine = make_engine(call, fixes)
    # The `tolerance` verdict needs a tighter version of the engine.
    engine.with_tight_convergence = lambda: make_engine(call, fixes | {"early-stop": {}})
    return compare_with_r(engine, problem, spec)


def iter_cases(names, data_sets):
    problems = {
        name: make_problem(f"r:{name}", formula=formula, family=family)
        for name, formula, family in data_sets
    }
    for library in names or LIBRARIES:
        for name, problem in problems.items():
            for spec in map(parse_method, list_methods(problem)):
                for procedure in LIBRARIES[library].default:
                    if (
                        spec.method.name in procedure.methods
                        and problem.family.name in procedure.families
                    ):
                        yield (library, procedure.function.__name__), name, problem, spec


def measure_libraries(names, is_development):
    totals = Counter()
    data_sets = DEVELOPMENT_DATA if is_development else HELD_OUT_DATA
    for call, name, problem, spec in iter_cases(names, data_sets):
        verdict, diagnosis = compare_with_r(make_engine(call, {}), problem, spec)
        outcome, detail = verdict.name.lower(), str(diagnosis or "")[:200]
        if verdict == Verdict.DIFFER and diagnosis.code == "unknown":
            outcome = "unknown"
        elif verdict == Verdict.DIFFER:
            fixed, remaining = apply_fixes(call, problem, spec, diagnosis.explanations[0])
            outcome = "right" if fixed in (Verdict.AGREE, Verdict.TOLERANCE) else "not fixed"
            detail = f"{' + '.join(diagnosis.codes[0])} -> {fixed.name.lower()}"
            detail += f" ({str(remaining)[:300]})" * (outcome != "right")
        totals[call[0], outcome] += 1
        totals["all", outcome] += 1
        print(call[0], name, spec, outcome.upper(), detail, flush=True)
    for library in (*(names or LIBRARIES), "all"):
        counts = {outcome: count for (name, outcome), count in totals.items() if name == library}
        disagreement_count = sum(counts.get(each, 0) for each in ("right", "not fixed", "unknown"))
        print(f"{library}: right on {counts.get('right', 0)} of {disagreement_count}; {counts}")
