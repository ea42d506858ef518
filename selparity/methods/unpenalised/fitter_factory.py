"""The choice of a `Fitter` for a batch's family."""

from collections.abc import Callable
from functools import cache

from selparity.methods.unpenalised.fitter import Fitter
from selparity.methods.unpenalised.options import FIRTH
from selparity.methods.workspace import Workspace


def create_fitter(workspace: Workspace, *, firth: bool = False) -> Fitter:
    """Return the fitter of `workspace.batch`, importing only the kernels that its family needs."""
    family = workspace.batch.family
    if firth:
        FIRTH.require_family(family.name)
    return _load_fitter_class(firth, family.is_least_squares)(workspace)


@cache  # an import statement takes 2% of a small fit
def _load_fitter_class(firth: bool, is_least_squares: bool) -> Callable[[Workspace], Fitter]:
    if firth:
        from selparity.methods.unpenalised.firth_fitter import FirthFitter

        return FirthFitter
    if is_least_squares:
        from selparity.methods.unpenalised.gaussian_fitter import GaussianFitter

        return GaussianFitter
    from selparity.methods.unpenalised.likelihood_fitter import LikelihoodFitter

    return LikelihoodFitter
