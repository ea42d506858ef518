"""The folds that every engine uses for a batch. Copies of a row always share a fold."""

import numpy as np

from selparity.core.arrays import Ints
from selparity.core.options import USER_FOLDS
from selparity.core.problem import Batch


def assign_folds(batch: Batch, count: int | str, *, drawn: bool = False) -> Ints:
    """Return fold numbers (size, n) from 1. The user's own replace a count, unless `drawn`.

    With `g <- match(rows, unique(rows))`, drawn folds are R's
    `set.seed(seed); sample(rep_len(1:count, max(g)))[g]`, and those of "loo" are `g`.
    """
    from selparity.rng.stream import draw_folds

    if batch.folds is not None and (count == USER_FOLDS or not (drawn or count == "loo")):
        # A resample can lose a whole fold, so renumber the remaining ones.
        return np.array([np.unique(folds, return_inverse=True)[1] + 1 for folds in batch.folds])
    groups = find_copy_groups(batch)
    if isinstance(count, str):
        return np.tile(np.arange(1, batch.n + 1), (len(batch), 1)) if groups is None else groups + 1
    if groups is None:
        return draw_folds(batch.seeds, batch.n, count)
    folds, group_counts = np.empty_like(groups), groups.max(axis=1) + 1
    for group_count in np.unique(group_counts).tolist():
        matching = group_counts == group_count
        group_folds = draw_folds(batch.seeds[matching], group_count, count)
        folds[matching] = np.take_along_axis(group_folds, groups[matching], axis=1)
    return folds


def find_copy_groups(batch: Batch) -> Ints | None:
    """Number each problem's distinct rows from 0 by first appearance; None without any copies."""
    row_ids = batch.row_ids
    if row_ids is None or np.diff(np.sort(row_ids, axis=1), axis=1).all():
        return None
    groups = np.empty(row_ids.shape, np.int64)
    for index, ids in enumerate(row_ids):
        _, first_indices, inverse = np.unique(ids, return_index=True, return_inverse=True)
        groups[index] = first_indices.argsort().argsort()[inverse]
    return groups


def count_distinct_rows(batch: Batch) -> Ints:
    """Return each problem's number of rows, counting the copies of a row once."""
    if batch.row_ids is None:
        return np.full(len(batch), batch.n)
    return np.asarray(1 + np.count_nonzero(np.diff(np.sort(batch.row_ids, axis=1), axis=1), axis=1))


def describe_fold_shortage(row_count: int, fold_count: int | str) -> str:
    return f"{row_count} distinct rows cannot fill {fold_count} folds"
