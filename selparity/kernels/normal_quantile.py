"""The normal quantile function by Wichura's algorithm AS 241 (1988), which R's `rnorm` inverts."""

import math

from selparity.kernels.jit import njit_inline

CENTRAL_HALF_WIDTH = 0.425

# fmt: off
_CENTRAL = (
    (2509.0809287301226727, 33430.575583588128105, 67265.770927008700853, 45921.953931549871457,
     13731.693765509461125, 1971.5909503065514427, 133.14166789178437745, 3.387132872796366608),
    (5226.495278852854561, 28729.085735721942674, 39307.89580009271061, 21213.794301586595867,
     5394.1960214247511077, 687.1870074920579083, 42.313330701600911252, 1.0),
)
_NEAR_TAIL = (
    (7.7454501427834140764e-4, 0.0227238449892691845833, 0.24178072517745061177,
     1.27045825245236838258, 3.64784832476320460504, 5.7694972214606914055,
     4.6303378461565452959, 1.42343711074968357734),
    (1.05075007164441684324e-9, 5.475938084995344946e-4, 0.0151986665636164571966,
     0.14810397642748007459, 0.68976733498510000455, 1.6763848301838038494,
     2.05319162663775882187, 1.0),
)
_FAR_TAIL = (
    (2.01033439929228813265e-7, 2.71155556874348757815e-5, 0.0012426609473880784386,
     0.026532189526576123093, 0.29656057182850489123, 1.7848265399172913358,
     5.4637849111641143699, 6.6579046435011037772),
    (2.04426310338993978564e-15, 1.4215117583164458887e-7, 1.8463183175100546818e-5,
     7.868691311456132591e-4, 0.0148753612908506148525, 0.13692988092273580531,
     0.59983220655588793769, 1.0),
)
# fmt: on


@njit_inline
def evaluate_polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """Evaluate the polynomial of degree 7 whose coefficients start at the highest power."""
    c7, c6, c5, c4, c3, c2, c1, c0 = coefficients
    return ((((((c7 * x + c6) * x + c5) * x + c4) * x + c3) * x + c2) * x + c1) * x + c0


@njit_inline
def compute_central_quantile(probability: float) -> float:
    """Valid within CENTRAL_HALF_WIDTH of a half. It has no branch, so loops over it vectorise."""
    offset = probability - 0.5
    r = 0.180625 - offset * offset
    return offset * evaluate_polynomial(_CENTRAL[0], r) / evaluate_polynomial(_CENTRAL[1], r)


@njit_inline
def compute_tail_depth(probability: float) -> float:
    return -math.log(min(probability, 1.0 - probability))


@njit_inline
def compute_tail_quantile(probability: float, depth: float) -> float:
    r = math.sqrt(depth)
    if r <= 5.0:
        size = evaluate_polynomial(_NEAR_TAIL[0], r - 1.6) / evaluate_polynomial(
            _NEAR_TAIL[1], r - 1.6
        )
    else:
        size = evaluate_polynomial(_FAR_TAIL[0], r - 5.0) / evaluate_polynomial(
            _FAR_TAIL[1], r - 5.0
        )
    return math.copysign(size, probability - 0.5)
