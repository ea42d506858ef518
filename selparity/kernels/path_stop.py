"""When glmnet ends a path before the end of its automatic grid."""

from selparity.core.arrays import Floats
from selparity.core.path_stop_rule import PathStopRule
from selparity.kernels.jit import njit_cached

_MIN_POINT_COUNT = 5
_MAX_EXPLAINED = 0.999


@njit_cached
def should_stop_path(rule: PathStopRule, explained: Floats, index: int) -> bool:
    """Return whether point `index` is the last, given the fractions of deviance explained."""
    if rule.lag == 0 or index + 1 < _MIN_POINT_COUNT:
        return False
    fraction = explained[index]
    min_gain = rule.min_gain * fraction if rule.is_relative else rule.min_gain
    return bool(fraction > _MAX_EXPLAINED or fraction - explained[index - rule.lag] < min_gain)
