"""The multinomial likelihood, with its gradient and information.

Coefficient `j * class_count + k` multiplies column `j` in the predictor of class `k`.
"""

from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.kernels.jit import (
    njit_borrowing,
    njit_borrowing_vectorised,
    njit_inline,
    njit_internal,
)
from selparity.kernels.likelihood.columns import (
    combine_columns,
    compute_weighted_products,
    project_columns,
)
from selparity.kernels.likelihood.elementary import exp, log


class Softmax(NamedTuple):
    vectors: Floats  # (columns, rows); column 0 is the intercept's
    weights: Floats  # they sum to 1
    targets: Floats  # (classes, rows): the row's weight in its own class, and otherwise 0
    probabilities: Floats  # (classes, rows)
    score: Floats  # (classes, rows): the log-likelihood's derivative by each predictor
    column_indices: Ints  # of each coefficient
    class_indices: Ints
    # Scratch:
    row_maxima: Floats
    row_totals: Floats
    class_columns: Ints
    class_positions: Ints
    class_values: Floats


@njit_inline
def _gather_class(model: Softmax, coefficients: Ints, class_index: int) -> int:
    """List the columns and positions of one class's `coefficients`; return their count."""
    count = 0
    for position in range(len(coefficients)):
        model.class_columns[count] = model.column_indices[coefficients[position]]
        model.class_positions[count] = position
        count += model.class_indices[coefficients[position]] == class_index
    return count


@njit_borrowing
def evaluate_loss(model: Softmax, coefficients: Ints, beta: Floats) -> float:
    """Set `probabilities` and `score` for `beta[coefficients]`; return half the mean deviance."""
    for k in range(len(model.score)):
        count = _gather_class(model, coefficients, k)
        for index in range(count):
            model.class_values[index] = beta[coefficients[model.class_positions[index]]]
        combine_columns(
            model.vectors, model.class_columns[:count], model.class_values, model.probabilities[k]
        )
    return apply_softmax(
        model.probabilities, model.targets, model.weights, model.score,
        model.row_maxima, model.row_totals,
    )  # fmt: skip


@njit_borrowing_vectorised
def apply_softmax(
    probabilities: Floats, targets: Floats, weights: Floats, score: Floats,
    maxima: Floats, totals: Floats,
) -> float:  # fmt: skip
    """Replace the predictors in `probabilities` by their softmax, set `score`, and return the loss.

    `maxima` and `totals` are scratch.
    """
    loss = 0.0
    for i in range(len(weights)):
        maxima[i], totals[i] = probabilities[0, i], 0.0
    for k in range(1, len(score)):
        values = probabilities[k]
        for i in range(len(weights)):
            maxima[i] = values[i] if values[i] > maxima[i] else maxima[i]
    for k in range(len(score)):
        values, own = probabilities[k], targets[k]
        for i in range(len(weights)):
            shifted = values[i] - maxima[i]
            loss -= own[i] * shifted
            values[i] = exp(shifted if shifted > -200.0 else -200.0)  # products stay normal
            totals[i] += values[i]
    for i in range(len(weights)):
        loss += weights[i] * log(totals[i])
        totals[i] = 1 / totals[i]
    for k in range(len(score)):
        values, own, class_score = probabilities[k], targets[k], score[k]
        for i in range(len(weights)):
            values[i] *= totals[i]
            class_score[i] = own[i] - weights[i] * values[i]
    return loss


@njit_borrowing
def project_coefficients(model: Softmax, coefficients: Ints, values: Floats, out: Floats) -> None:
    """Set `out[a]` to the product of coefficient `a`'s column with its class's row of `values`."""
    for k in range(len(values)):
        count = _gather_class(model, coefficients, k)
        project_columns(model.vectors, model.class_columns[:count], values[k], model.class_values)
        for index in range(count):
            out[model.class_positions[index]] = model.class_values[index]


@njit_borrowing_vectorised
def multiply_information(
    model: Softmax, probabilities: Floats, coefficient: int, out: Floats
) -> None:
    """Set `out` (classes, rows) to each row's information times one coefficient's column."""
    own_class = model.class_indices[coefficient]
    vector, own = model.vectors[model.column_indices[coefficient]], probabilities[own_class]
    for k in range(len(out)):
        indicator, other, products = 1.0 * (k == own_class), probabilities[k], out[k]
        for i in range(len(vector)):
            products[i] = model.weights[i] * vector[i] * own[i] * (indicator - other[i])


@njit_internal
def compute_information(model: Softmax, coefficients: Ints) -> Floats:
    """Return the information of `coefficients` in the lower triangle of a matrix."""
    size, row_count = len(coefficients), len(model.weights)
    matrix, block = np.empty((size, size)), np.empty((size, size))
    scaled, positions = np.empty((size, row_count)), np.empty(size, np.int64)
    for position in range(size):
        positions[position], coefficient = position, coefficients[position]
        vector = model.vectors[model.column_indices[coefficient]]
        probabilities = model.probabilities[model.class_indices[coefficient]]
        for i in range(row_count):
            scaled[position, i] = vector[i] * probabilities[i]
    weights = model.row_totals
    for i in range(row_count):
        weights[i] = -model.weights[i]
    compute_weighted_products(scaled, positions, weights, matrix)
    for k in range(len(model.score)):
        count = _gather_class(model, coefficients, k)
        for i in range(row_count):
            probability = model.probabilities[k, i]
            weights[i] = model.weights[i] * probability * (1 - probability)
        compute_weighted_products(model.vectors, model.class_columns[:count], weights, block)
        for a in range(count):
            for b in range(a + 1):
                matrix[model.class_positions[a], model.class_positions[b]] = block[a, b]
    return matrix
