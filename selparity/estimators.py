"""scikit-learn estimators that select variables, and serve as feature selectors too."""

from selparity.api.estimators import (
    SelectionClassifier,
    SelectionCox,
    SelectionPoissonRegressor,
    SelectionRegressor,
)

__all__ = ["SelectionClassifier", "SelectionCox", "SelectionPoissonRegressor", "SelectionRegressor"]
