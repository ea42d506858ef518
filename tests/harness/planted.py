"""How often each planted fault gets its cause: `python -m tests.harness.planted COUNT`."""

import sys
from collections import Counter
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from selparity.adapters.engine import get_engine
from selparity.api.inputs import make_problem
from selparity.core.problem import Batch
from selparity.core.verdicts import Verdict
from selparity.harness.compare import compare_fits
from selparity.methods.catalogue import parse_method
from tests.harness.planted_ports import (
    fit_elastic_net,
    fit_full,
    fit_lasso_cp,
    fit_lasso_cv,
    fit_stepwise,
)

LASSO, ENET = "lasso:lambda=0.15", "enet:lambda=0.15,alpha=0.3"


class PlantedFault(NamedTuple):
    port: object
    method: str
    fault: str
    code: str = "unknown"
    kind: str = "gaussian"

    def __str__(self):
        return f"{self.method} ({self.kind}), {self.fault or 'faithful'}"


def list_planted_faults(port, method, code, *faults, kind="gaussian"):
    return [PlantedFault(port, method, fault, code, kind) for fault in faults]


LISTED = [
    *list_planted_faults(
        fit_elastic_net, LASSO, "lambda-scale", "times n", "over n", "times 2", "half"
    ),
    *list_planted_faults(fit_elastic_net, "ridge:lambda=0.5", "lambda-scale", "over n"),
    *list_planted_faults(
        fit_elastic_net, "lasso:lambda=0.03", "lambda-scale", "over n", kind="binomial"
    ),
    *list_planted_faults(fit_elastic_net, LASSO, "no-standardisation", "raw", "raw, loose"),
    *list_planted_faults(fit_elastic_net, ENET, "no-standardisation", "raw, y as is"),
    *list_planted_faults(fit_elastic_net, LASSO, "sd-n-minus-1", "n - 1"),
    *list_planted_faults(fit_elastic_net, LASSO, "penalised-intercept", "ones"),
    *list_planted_faults(
        fit_elastic_net, "lasso:lambda=0.03", "penalised-intercept", "ones", kind="binomial"
    ),
    *list_planted_faults(
        fit_elastic_net, LASSO, "no-intercept", "through origin", "lost intercept"
    ),
    *list_planted_faults(fit_elastic_net, ENET, "y-scaling", "y as is"),
    *list_planted_faults(fit_elastic_net, ENET, "alpha-l1-ratio", "swapped", "reversed alpha"),
    *list_planted_faults(fit_elastic_net, LASSO, "early-stop", "loose", "two cycles"),
    *list_planted_faults(fit_lasso_cv, "lasso-cv", "lambda-rule", "other rule"),
    *list_planted_faults(fit_lasso_cv, "lasso-cv:rule=min", "other-grid", "short", "fixed"),
    *list_planted_faults(fit_lasso_cv, "lasso-cv", "other-grid", "short", "fixed"),
    *list_planted_faults(
        fit_lasso_cv, "lasso-cv", "other-folds", "blocks", "own shuffle", "shifted"
    ),
    *list_planted_faults(fit_lasso_cv, "lasso-cv", "no-standardisation", "raw"),
    *list_planted_faults(fit_lasso_cp, "lasso-cp", "other-criterion", "bic"),
    *list_planted_faults(fit_lasso_cp, "lasso-cp", "variance-estimate", "RSS / n"),
    *list_planted_faults(fit_lasso_cp, "lasso-cp", "no-standardisation", "raw"),
    *list_planted_faults(fit_stepwise, "backward-aic", "other-criterion", "other k", "aicc"),
    *list_planted_faults(fit_stepwise, "forward-bic", "other-criterion", "other k"),
    *list_planted_faults(fit_stepwise, "backward-aic", "variance-estimate", "unbiased"),
    *list_planted_faults(fit_stepwise, "backward-p", "variance-estimate", "mle"),
    *list_planted_faults(fit_stepwise, "backward-p", "z-for-t", "z"),
    *list_planted_faults(fit_stepwise, "forward-p", "early-stop", "early"),
    *list_planted_faults(fit_stepwise, "backward-aic", "late-stop", "late"),
    *list_planted_faults(fit_stepwise, "backward-aic", "no-intercept", "through origin"),
    *list_planted_faults(
        fit_stepwise, "backward-bic", "dummies-one-by-one", "dummies", kind="factor"
    ),
    *list_planted_faults(fit_stepwise, "forward-cv", "other-folds", "in turn", "own shuffle"),
    *list_planted_faults(fit_stepwise, "backward-p", "one-step-filter", "filter"),
    *list_planted_faults(fit_stepwise, "backward-aic:k=5", "option-ignored", "k is 2"),
    *list_planted_faults(fit_elastic_net, LASSO, "option-ignored", "constant lambda"),
    *list_planted_faults(fit_elastic_net, LASSO, "inexact-zeros", "tiny slopes"),
    *list_planted_faults(fit_elastic_net, LASSO, "standardised-slopes", "unscaled"),
    *list_planted_faults(fit_elastic_net, LASSO, "centred-intercept", "centred", "raw, centred"),
    *list_planted_faults(fit_full, "full", "rows-lost", "first row", "last row"),
    *list_planted_faults(fit_full, "full", "single-precision", "float32"),
    *list_planted_faults(fit_full, "full", "other-standard-errors", "HC1", "HC3", "variances"),
    *list_planted_faults(fit_full, "full", "other-standard-errors", "HC0", kind="binomial"),
    *list_planted_faults(fit_full, "full", "response-flipped", "flipped", kind="binomial"),
    *list_planted_faults(fit_full, "full", "other-link", "Probit", "CLogLog", kind="binomial"),
    *list_planted_faults(fit_full, "full", "offset-ignored", "no offset", kind="offset"),
]
_CORRUPTIONS = ("scaled slopes", "shifted intercept", "rounded", "reversed")
UNLISTED = [
    *list_planted_faults(
        fit_elastic_net, LASSO, "unknown", *_CORRUPTIONS, "1.3", "ranges", "positive"
    ),
    *list_planted_faults(
        fit_lasso_cv, "lasso-cv", "unknown", *_CORRUPTIONS, "off by one", "0.6 se"
    ),
    *list_planted_faults(fit_lasso_cp, "lasso-cp", "unknown", "scaled slopes"),
    *list_planted_faults(fit_stepwise, "backward-aic", "unknown", *_CORRUPTIONS, "k is 2.8"),
]
FAITHFUL = list(dict.fromkeys(plant._replace(fault="", code="") for plant in LISTED))


@cache
def generate_problem(kind, seed):
    rng = np.random.default_rng(seed)
    n, p = rng.integers(30, 60), rng.integers(4, 9)
    standard = rng.normal(size=(n, p)) + rng.uniform(0, 1) * rng.normal(size=(n, 1))
    X = standard * rng.uniform(0.3, 4, p) + rng.normal(size=p)
    signal = standard @ (rng.normal(size=p) * (rng.random(p) < 0.7)) * 0.6
    if kind == "binomial":
        return make_problem(X, signal + rng.logistic(size=n) > 0.5, family=kind)
    y = 3 + 2 * (signal + rng.normal(size=n))
    if kind == "gaussian":
        return make_problem(X, y)
    if kind == "offset":
        return make_problem(X, y, offset=rng.normal(size=n))
    table = pd.DataFrame(X).add_prefix("x").assign(g=np.resize(list("abcd"), n))
    return make_problem(table, y + 2 * (table["g"] == "c").to_numpy())


@cache
def _fit_reference(against, method, kind, seed):
    return get_engine(against).fit(
        Batch.from_problem(generate_problem(kind, seed), seed), [parse_method(method)]
    )[0]


def make_engine(plant):
    engine = get_engine(plant.port)
    engine.extra = {"fault": plant.fault}  # as a keyword, so that all faults share one process
    return engine


def iter_differing_fits(plant, problems, against):
    """Yield the diagnosis, the batch and both fits wherever the port differs from the reference."""
    engine, spec = make_engine(plant), parse_method(plant.method)
    for seed in problems:
        batch = Batch.from_problem(generate_problem(plant.kind, seed), seed)
        (fits,) = engine.fit(batch, [spec])
        reference = _fit_reference(against, plant.method, plant.kind, seed)
        verdicts = compare_fits(batch, spec, fits, reference, engines=(engine, None))
        if verdicts.verdict[0] not in (Verdict.AGREE, Verdict.TIE):
            yield verdicts.diagnoses[0], batch, fits, reference


def iter_diagnoses(plant, problems, against):
    return (diagnosis for diagnosis, *_ in iter_differing_fits(plant, problems, against))


def list_codes(diagnosis):
    return [code for codes in diagnosis.codes for code in codes]


def measure_detection_rates(count):
    """Try each fault on problems that the quick tests never see, until it has changed `count`."""
    for plant in FAITHFUL + LISTED + UNLISTED:
        tries = count * (1 if not plant.fault else 2 if plant.port is fit_lasso_cv else 15)
        causes = islice(iter_diagnoses(plant, range(1000, 1000 + tries), "r"), count)
        found = [list_codes(cause) for cause in causes]
        missed = Counter("+".join(codes) for codes in found if plant.code not in codes)
        outcome = f"{plant.code} on {len(found) - missed.total()} of {len(found)}"
        print(
            f"{plant}:",
            outcome if plant.fault else f"{len(found)} fail",
            *missed.items(),
            flush=True,
        )


if __name__ == "__main__":
    measure_detection_rates(int(sys.argv[1]))
