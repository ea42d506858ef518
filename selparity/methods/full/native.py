"""The model with every term."""

import numpy as np

from selparity.core.fits import Fits
from selparity.core.method import MethodSpec
from selparity.methods.unpenalised.final_fit import Selection, fit_final_model
from selparity.methods.workspace import Workspace


def fit(workspace: Workspace, spec: MethodSpec) -> Fits:
    size, term_count = len(workspace.batch), len(workspace.batch.layout.terms)
    selected = np.ones((size, term_count), np.bool_)
    return fit_final_model(workspace, spec, Selection("full", selected, np.zeros(size, np.int64)))
