"""The parameters of glmnet's rule for ending an automatic path early."""

from typing import NamedTuple

MIN_POINT_COUNT = 5  # no rule ends a shorter path


class PathStopRule(NamedTuple):
    """Stop when the fraction of deviance explained gains under `min_gain` over `lag` points."""

    lag: int  # at most 4; 0 disables the rule
    min_gain: float
    is_relative: bool  # `min_gain` is multiplied by the fraction explained
    max_df: int = 1 << 62  # also stop once more slopes than this are not 0


NEVER = PathStopRule(0, 0.0, False)
