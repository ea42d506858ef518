"""The native fit of any method."""

from selparity.core.errors import InputError, SetupError
from selparity.core.fits import Fits
from selparity.core.method import MethodSpec
from selparity.core.problem import Batch
from selparity.core.registry import load_object
from selparity.methods.resampling.validation import add_prediction_error
from selparity.methods.workspace import Workspace


def fit_method(workspace: Workspace, spec: MethodSpec) -> Fits:
    """Fit `spec` to `workspace.batch`, and cross-validate it if its option `validate` is set."""
    if spec.method.native is None:
        raise InputError(f"{spec.method.name} has no native implementation")
    fits, batch = load_object(spec.method.native)(workspace, spec), workspace.batch
    if not isinstance(fits, Fits) or len(fits) != len(batch):
        raise SetupError(f"{spec.method.native} must return Fits with one row per problem")
    if spec["validate"] is None:
        return fits
    return add_prediction_error(fits, batch, spec, fit_alone)


def fit_alone(batch: Batch, spec: MethodSpec) -> Fits:
    """Fit `spec` to `batch` in a new workspace."""
    return fit_method(Workspace(batch), spec)
