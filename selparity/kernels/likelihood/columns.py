"""Products with chosen columns of a design. Each column is a row of `vectors`."""

import math

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.kernels.jit import (
    interpret_as,
    njit_borrowing_vectorised,
    njit_inline,
    njit_inline_vectorised,
)
from selparity.kernels.likelihood import substitutes
from selparity.kernels.polling import check_interrupt

_BLOCK = 1024  # rows at a time, so that they stay in the cache


@interpret_as(substitutes.compute_sum)
@njit_inline_vectorised
def compute_sum(vector: Floats) -> float:
    total = 0.0
    for i in range(len(vector)):
        total += vector[i]
    return total


@interpret_as(substitutes.compute_dot)
@njit_inline_vectorised
def compute_dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for i in range(len(one)):
        total += one[i] * other[i]
    return total


@interpret_as(substitutes.add_multiple)
@njit_inline_vectorised
def add_multiple(factor: float, values: Floats, out: Floats) -> None:
    for i in range(len(values)):
        out[i] += factor * values[i]


@interpret_as(substitutes.project_columns)
@njit_borrowing_vectorised
def project_columns(vectors: Floats, chosen: Ints, values: Floats, out: Floats) -> None:
    """Set `out[j]` to the product of column `chosen[j]` with `values`."""
    check_interrupt((len(chosen) + 20) * len(values))
    last = len(chosen) - 1
    for j in range(0, last + 1, 4):
        jb, jc, jd = min(j + 1, last), min(j + 2, last), min(j + 3, last)
        a, b, c, d = chosen[j], chosen[jb], chosen[jc], chosen[jd]
        sa = sb = sc = sd = 0.0
        for i in range(len(values)):
            sa += vectors[a, i] * values[i]
            sb += vectors[b, i] * values[i]
            sc += vectors[c, i] * values[i]
            sd += vectors[d, i] * values[i]
        out[jd], out[jc], out[jb], out[j] = sd, sc, sb, sa


@interpret_as(substitutes.combine_columns)
@njit_borrowing_vectorised
def combine_columns(vectors: Floats, chosen: Ints, factors: Floats, out: Floats) -> None:
    """Set `out` to the sum of `factors[j]` times column `chosen[j]`."""
    for i in range(len(out)):
        out[i] = 0.0
    whole = len(chosen) - len(chosen) % 4
    for j in range(0, whole, 4):
        a, b, c, d = chosen[j], chosen[j + 1], chosen[j + 2], chosen[j + 3]
        fa, fb, fc, fd = factors[j], factors[j + 1], factors[j + 2], factors[j + 3]
        for i in range(len(out)):
            out[i] += (
                fa * vectors[a, i] + fb * vectors[b, i] + fc * vectors[c, i] + fd * vectors[d, i]
            )
    for j in range(whole, len(chosen)):
        a, fa = chosen[j], factors[j]
        for i in range(len(out)):
            out[i] += fa * vectors[a, i]


@interpret_as(substitutes.compute_weighted_products)
@njit_borrowing_vectorised
def compute_weighted_products(vectors: Floats, chosen: Ints, weights: Floats, out: Floats) -> None:
    """Set the lower triangle of `out` to the weighted cross-products of the chosen columns."""
    last = len(chosen) - 1
    for j in range(last + 1):
        for k in range(j + 1):
            out[j, k] = 0.0
    for start in range(0, len(weights), _BLOCK):
        w = weights[start : start + _BLOCK]
        check_interrupt(len(chosen) ** 2 * len(w) // 2)
        stop = start + len(w)
        for j in range(last, -1, -3):
            jb, jc = max(j - 1, 0), max(j - 2, 0)
            a, b = vectors[chosen[j]][start:stop], vectors[chosen[jb]][start:stop]
            c = vectors[chosen[jc]][start:stop]
            for k in range(0, j + 1, 3):
                kv, kw = min(k + 1, j), min(k + 2, j)
                t, u = vectors[chosen[k]][start:stop], vectors[chosen[kv]][start:stop]
                v = vectors[chosen[kw]][start:stop]
                at = au = av = bt = bu = bv = ct = cu = cv = 0.0
                for i in range(len(w)):
                    wt, wu, wv = w[i] * t[i], w[i] * u[i], w[i] * v[i]
                    at, au, av = at + a[i] * wt, au + a[i] * wu, av + a[i] * wv
                    bt, bu, bv = bt + b[i] * wt, bu + b[i] * wu, bv + b[i] * wv
                    ct, cu, cv = ct + c[i] * wt, cu + c[i] * wu, cv + c[i] * wv
                _add_three(out, j, k, at, au, av)
                _add_three(out, j - 1, k, bt, bu, bv)
                _add_three(out, j - 2, k, ct, cu, cv)


@njit_inline
def _add_three(out: Floats, row: int, column: int, one: float, two: float, three: float) -> None:
    if column <= row:
        out[row, column] += one
    if column + 1 <= row:
        out[row, column + 1] += two
    if column + 2 <= row:
        out[row, column + 2] += three


@njit_borrowing_vectorised
def factorise_cholesky(matrix: Floats, min_pivots: Floats) -> bool:
    """Overwrite a lower triangle with its Cholesky factor, whose diagonal is stored inverted.

    A pivot no larger than its `min_pivots` gets 0, so that `solve_cholesky` leaves that coordinate
    alone. Return whether there was none.
    """
    regular, last = True, len(min_pivots) - 1
    for j in range(0, last + 1, 2):  # two columns and four rows at a time, to reuse each load
        check_interrupt(2 * j * (last + 1 - j))
        one, two = matrix[j], matrix[min(j + 1, last)]
        pivot, coupling, next_pivot = one[j], two[j], two[min(j + 1, last)]
        for k in range(j):
            pivot, next_pivot = pivot - one[k] * one[k], next_pivot - two[k] * two[k]
            coupling -= one[k] * two[k]
        regular &= pivot > min_pivots[j]
        inverse = one[j] = 1 / math.sqrt(pivot) if pivot > min_pivots[j] else 0.0
        if j == last:
            break
        coupling = two[j] = coupling * inverse
        pivot = next_pivot - coupling * coupling
        regular &= pivot > min_pivots[j + 1]
        next_inverse = two[j + 1] = 1 / math.sqrt(pivot) if pivot > min_pivots[j + 1] else 0.0
        for row in range(j + 2, last + 1, 4):
            ra, rb = matrix[row], matrix[min(row + 1, last)]
            rc, rd = matrix[min(row + 2, last)], matrix[min(row + 3, last)]
            a, b, c, d = ra[j], rb[j], rc[j], rd[j]
            e, f, g, h = ra[j + 1], rb[j + 1], rc[j + 1], rd[j + 1]
            for k in range(j):
                a, e = a - ra[k] * one[k], e - ra[k] * two[k]
                b, f = b - rb[k] * one[k], f - rb[k] * two[k]
                c, g = c - rc[k] * one[k], g - rc[k] * two[k]
                d, h = d - rd[k] * one[k], h - rd[k] * two[k]
            for target, first, second in ((rd, d, h), (rc, c, g), (rb, b, f), (ra, a, e)):
                target[j] = first * inverse
                target[j + 1] = (second - target[j] * coupling) * next_inverse
    return regular


@njit_borrowing_vectorised
def solve_cholesky(factor: Floats, values: Floats) -> None:
    """Overwrite `values` with the solution of the system that `factorise_cholesky` factorised."""
    # Four rows at a time, because short loops that wait for each other cost most of the time.
    size = len(values)
    head = size % 4
    for j in range(head):
        values[j] = (values[j] - compute_dot(values[:j], factor[j])) * factor[j, j]
    for j in range(head, size, 4):
        ra, rb, rc, rd = factor[j], factor[j + 1], factor[j + 2], factor[j + 3]
        a, b, c, d = values[j], values[j + 1], values[j + 2], values[j + 3]
        for k in range(j):
            a, b = a - ra[k] * values[k], b - rb[k] * values[k]
            c, d = c - rc[k] * values[k], d - rd[k] * values[k]
        a = values[j] = a * ra[j]
        b = values[j + 1] = (b - rb[j] * a) * rb[j + 1]
        c = values[j + 2] = (c - rc[j] * a - rc[j + 1] * b) * rc[j + 2]
        values[j + 3] = (d - rd[j] * a - rd[j + 1] * b - rd[j + 2] * c) * rd[j + 3]
    for j in range(size - 4, head - 1, -4):
        ra, rb, rc, rd = factor[j], factor[j + 1], factor[j + 2], factor[j + 3]
        d = values[j + 3] = values[j + 3] * rd[j + 3]
        c = values[j + 2] = (values[j + 2] - rd[j + 2] * d) * rc[j + 2]
        b = values[j + 1] = (values[j + 1] - rd[j + 1] * d - rc[j + 1] * c) * rb[j + 1]
        a = values[j] = (values[j] - rd[j] * d - rc[j] * c - rb[j] * b) * ra[j]
        for k in range(j):
            values[k] -= ra[k] * a + rb[k] * b + rc[k] * c + rd[k] * d
    for j in range(head - 1, -1, -1):
        value = values[j] = values[j] * factor[j, j]
        for k in range(j):
            values[k] -= factor[j, k] * value


@interpret_as(substitutes.accumulate_products)
@njit_inline
def accumulate_products(one: Floats, other: Floats, out: Floats) -> None:
    """Set `out` to the running sums of `one * other`. Adding pairs halves the latency."""
    total, count = 0.0, len(out)
    for pair in range(count // 2):
        i, following = np.uint64(2 * pair), np.uint64(2 * pair + 1)
        first = one[i] * other[i]
        both = first + one[following] * other[following]
        out[i] = total + first
        total = out[following] = total + both
    if count % 2:
        out[count - 1] = total + one[count - 1] * other[count - 1]


@interpret_as(substitutes.accumulate_backwards)
@njit_inline
def accumulate_backwards(values: Floats, factors: Floats, out: Floats) -> None:
    """Set `out[i]` to `factors[i]` times the sum of `values[i:]`."""
    total, count = 0.0, len(out)
    for pair in range(count // 2):
        i, preceding = np.uint64(count - 1 - 2 * pair), np.uint64(count - 2 - 2 * pair)
        first = values[i]
        both = first + values[preceding]
        out[i] = factors[i] * (total + first)
        total += both
        out[preceding] = factors[preceding] * total
    if count % 2:
        out[0] = factors[0] * (total + values[0])
