"""Proofs that two paths diverge only at moves that are equally good, up to rounding."""

from dataclasses import replace
from functools import reduce
from itertools import groupby

import numpy as np

from selparity.adapters.engine import Engine, get_engine
from selparity.core.arrays import Flags
from selparity.core.fits import Status, Steps
from selparity.harness.disagreement import Disagreement, EngineResult, Move
from selparity.harness.outputs import compute_criterion_weight
from selparity.harness.refit import compute_rank, compute_unexplained_share
from selparity.methods.catalogue import parse_method
from selparity.methods.plain.criteria import compute_criterion_penalty

ROUNDING = 1e-10  # relative, on a criterion


def follow_candidate_path(case: Disagreement) -> tuple[Flags, Steps] | None:
    """Resume the reference's search from the candidate's choice at every tie.

    Return the final terms and the whole path, which leaves the candidate's at its first move that
    is no tie; None if there is no tie at all. The criteria that the candidate reports are not used.
    """
    terms = case.problem.layout.forced | (case.spec["start"] == "full")
    pending, has_tie = case.reference.moves, False
    path: list[Move] = []
    for move in case.candidate.moves:
        if not pending:
            return None
        expected = pending[0]
        if move[:2] == expected[:2]:
            pending = pending[1:]
        elif _is_allowed_move(case, terms, move) and _is_tied(case, terms, move, expected):
            has_tie = True
            pending = _resume_search(case, _apply_move(terms, move)) if move.action else []
            if move.action != expected.action:  # the reference's values are of another decision
                expected = expected._replace(criterion=np.nan, margin=np.nan)
        else:
            break
        path.append(expected._replace(action=move.action, term=move.term))
        terms = _apply_move(terms, move)
    return (reduce(_apply_move, pending, terms), _build_steps(path + pending)) if has_tie else None


def is_equivalent_lasso_path(case: Disagreement) -> bool:
    """Return whether the paths differ only in the order within a knot, or among equal columns."""
    with np.errstate(all="ignore"):
        correlations = np.abs(np.atleast_2d(np.corrcoef(case.problem.design.to_dense().T)))
    first_copy = np.argmax((correlations >= 1 - 1e-14) | np.eye(case.problem.p, dtype=bool), axis=0)
    candidate, reference = (side.moves[:-1] for side in case.sides)
    keys = [[(m.action, first_copy[m.term]) for m in moves] for moves in (candidate, reference)]
    start = 0
    for _, knot in groupby(reference, key=lambda move: move.criterion):
        end = start + len(list(knot))
        if sorted(keys[0][start:end]) != sorted(keys[1][start:end]):
            return False
        start = end
    return len(candidate) == len(reference)


def _apply_move(terms: Flags, move: Move) -> Flags:
    return terms ^ ((np.arange(len(terms)) == move.term) & bool(move.action))


def _is_allowed_move(case: Disagreement, terms: Flags, move: Move) -> bool:
    """Return whether the direction, the forced terms and marginality allow the move."""
    layout = case.problem.layout
    lower, higher = layout.margins.T
    if move.action > 0:
        blocked = terms[move.term] or not terms[lower[higher == move.term]].all()
        return not blocked and case.spec["direction"] != "backward"
    if move.action < 0:
        blocked = layout.forced[move.term] or terms[higher[lower == move.term]].any()
        return bool(terms[move.term] and not blocked and case.spec["direction"] != "forward")
    return True


def _is_tied(case: Disagreement, terms: Flags, move: Move, expected: Move) -> bool:
    problem = case.problem
    models = [_apply_move(terms, each) for each in (move, expected)]
    if move.action == expected.action:
        ranks = {compute_rank(problem, model) for model in (*models, models[0] | models[1])}
        if len(ranks) == 1:  # the two models span one space
            return True
        if problem.family.is_least_squares and case.spec["criterion"] != "cv":
            shares = [compute_unexplained_share(case, model) for model in models]
            if max(shares) <= case.bound**2:  # both fit exactly
                return True
    with np.errstate(all="ignore"):
        criteria = [_compute_criterion(case, terms, each) for each in (move, expected)]
    if case.spec["criterion"] == "p" and not (move.action and expected.action):
        # Stopping ties with a move whose p-value equals the level.
        option = "alpha_in" if move.action + expected.action > 0 else "alpha_out"
        criteria[bool(move.action)] = case.spec.options.get(option) or _get_level(case)
    size = np.abs(criteria).max()
    rounding = size * max(ROUNDING, case.bound / 100)
    rounding /= compute_criterion_weight(case.spec, *np.array(criteria))
    # P-values that underflow to 0 are equal only because of the underflow.
    return bool(0 < size < np.inf and np.ptp(criteria) <= rounding and expected.margin <= rounding)


def _compute_criterion(case: Disagreement, terms: Flags, move: Move) -> float:
    """Return a move's criterion from literal refits; NaN if they fail."""
    from selparity.harness.diagnosis.context import DiagnosisContext, DiagnosisTimeoutError
    from selparity.harness.diagnosis.replay import SearchReplay  # slow to load, and seldom needed

    spec = case.spec
    if spec["firth"]:
        return _compute_firth_criterion(case, terms, move)
    replay = SearchReplay(DiagnosisContext(case, *case.sides), case.problem)
    before, after = (
        tuple(np.array(replay.labels)[model]) for model in (terms, _apply_move(terms, move))
    )
    try:
        if spec["criterion"] != "p":
            penalty = compute_criterion_penalty(spec, case.problem) if "k" in spec.options else 0.0
            return replay.compute_loss(after) + penalty * replay.compute_rank(after)
        return replay.compute_p_value(*sorted((before, after), key=len)) if move.action else np.nan
    except (DiagnosisTimeoutError, ZeroDivisionError):
        return np.nan


def _compute_firth_criterion(case: Disagreement, terms: Flags, move: Move) -> float:
    """Force a model's terms in a native fit; `SearchReplay` has only maximum likelihood."""
    after = _apply_move(terms, move)
    is_test = case.spec["criterion"] == "p"
    if is_test:
        spec, forced = parse_method("univariable-p:alpha=1,firth=true"), terms & after
    else:
        spec = case.spec.with_options(direction="backward", start="empty", validate=None)
        forced = after
    batch = replace(case.batch, layout=replace(case.batch.layout, forced=forced))
    (fits,) = get_engine("native").fit(batch, [spec])
    if fits.status[0] != Status.OK or fits.steps is None or (is_test and not move.action):
        return np.nan
    if not is_test:
        return float(fits.steps.stop_criterion[0])
    return float(fits.steps.criterion[0, fits.steps.term[0] == move.term][0])


def _get_level(case: Disagreement) -> float:
    chosen = case.reference.fits.extras.get("alpha")
    return float(case.spec["alpha"] if chosen is None else chosen[case.reference.row])


def _resume_search(case: Disagreement, terms: Flags) -> list[Move]:
    start_terms = tuple((np.flatnonzero(terms) + 1).tolist())
    spec = case.spec.with_options(
        start="empty", start_terms=start_terms, validate=None, post_cv=None, shrink="none"
    )
    if spec.options.get("alpha") == "auto":
        spec = spec.with_options(alpha=_get_level(case))
    engine = _get_search_engine(case)
    (fits,) = engine.fit(case.batch, [spec])
    return EngineResult(engine.name, engine, fits, 0).moves if fits.status[0] == Status.OK else []


def _get_search_engine(case: Disagreement) -> Engine:
    """Return the reference if it is R; a baseline or a user's function cannot resume a search."""
    reference = case.reference
    return reference.engine if reference.engine and reference.is_r else get_engine("native")


def _build_steps(path: list[Move]) -> Steps:
    action, term, criterion, margin = np.array(path, float).T[:, None, :]
    moves = term.astype(np.int64), action.astype(np.int64), criterion, margin
    return Steps(np.array([len(path) - 1]), *moves, criterion[:, -1], margin[:, -1])
