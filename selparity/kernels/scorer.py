"""The interface of a search to a model. A family implements these for its own class of state.

A model is scored as `(loss, rank)`. The loss is extractAIC without its penalty, or the mean
held-out loss; the rank is that on all rows, and counts the intercept.
"""

from typing import Any

from selparity.core.arrays import Flags
from selparity.kernels.jit import dispatch_on_state

ADD = 1
DROP = -1


@dispatch_on_state
def start_model(scorer: Any, selected: Flags) -> tuple[float, int]:
    """Fit the selected terms, and score them."""
    raise NotImplementedError


@dispatch_on_state
def score_move(scorer: Any, term: int, action: int) -> tuple[float, int]:
    """Score the model that a move would give, without making it."""
    raise NotImplementedError


@dispatch_on_state
def bound_drop(scorer: Any, term: int) -> tuple[float, int]:
    """Return a cheap lower bound on a drop's loss, and its rank; NaN if there is no bound."""
    raise NotImplementedError


@dispatch_on_state
def apply_move(scorer: Any, term: int, action: int) -> tuple[float, int]:
    """Make a move, and score the new model."""
    raise NotImplementedError


@dispatch_on_state
def log_p_value(scorer: Any, gain: float, df: int, larger_rank: int) -> float:
    """Test `df` coefficients that lower the loss by `gain`; NaN if there is no such test."""
    raise NotImplementedError


@dispatch_on_state
def is_exact_fit(scorer: Any) -> bool:
    """Return whether the current model leaves only rounding error."""
    raise NotImplementedError
