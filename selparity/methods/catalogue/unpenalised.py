"""The methods that select terms and end in an unpenalised fit, in listing order."""

from selparity.methods.best_subset.definition import BEST_SUBSET
from selparity.methods.full.definition import FULL
from selparity.methods.stepwise.definition import STEPWISE_METHODS
from selparity.methods.univariable.definition import UNIVARIABLE_P

METHODS = (FULL, *STEPWISE_METHODS, UNIVARIABLE_P, BEST_SUBSET)
