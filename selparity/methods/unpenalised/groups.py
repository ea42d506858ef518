"""Which columns share a shrinkage factor."""

import numpy as np

from selparity.core.arrays import Ints
from selparity.core.errors import InputError, make_unknown_name_error
from selparity.core.method import MethodSpec
from selparity.core.problem import Layout


def assign_shrinkage_groups(layout: Layout, spec: MethodSpec) -> Ints:
    """Number each column's group from 0. For `joint`, a term in no named group is its own."""
    if spec["shrink"] == "global":
        return np.zeros(len(layout.names), np.int64)
    if spec["shrink"] == "parameterwise":
        return np.arange(len(layout.names))
    groups = np.arange(len(layout.terms))
    named = [term for group in spec["groups"] for term in group]
    for term in named:
        if term not in layout.terms:
            raise make_unknown_name_error("term", term, layout.terms)
        if named.count(term) > 1:
            raise InputError(f"groups names {term!r} twice")
    for group in spec["groups"]:
        terms = [layout.terms.index(term) for term in group]
        groups[terms] = min(terms)
    return np.unique(groups, return_inverse=True)[1][layout.term_of_column]
