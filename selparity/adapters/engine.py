"""The one interface through which the harness knows an engine."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from selparity.core.arrays import Floats
from selparity.core.errors import make_unknown_name_error
from selparity.core.fits import Fits
from selparity.core.method import MethodSpec
from selparity.core.options import Option
from selparity.core.problem import Batch, Problem
from selparity.core.registry import Registry
from selparity.methods.resampling.resamples import Resampling


class Engine(ABC):
    """Engines are cheap to construct and picklable; processes and libraries load on first use."""

    name: str
    timeout: float | None = None  # seconds for one fit in another process; None: the engine's own
    r_choice = ""  # the argument of `with_r_choice`, which `name` does not include
    is_external = False  # a library or a user's function, which reports no reason for declining
    is_built_in = False  # runs now, and computes the coefficient table and performance itself
    is_user_function = False  # implements one method, which the caller must name

    @abstractmethod
    def supports_method(self, spec: MethodSpec, family: str) -> bool: ...

    @abstractmethod
    def fit(self, batch: Batch, specs: Sequence[MethodSpec]) -> list[Fits]:
        """Fit every method to every problem. A failed fit sets its status and never raises."""

    def fit_untimed(self, batch: Batch, spec: MethodSpec) -> Fits:
        """Like `fit` with one method, but `seconds` may be left at 0."""
        return self.fit(batch, (spec,))[0]

    @abstractmethod
    def get_versions(self) -> dict[str, str]:
        """Return versions and code hashes of everything that can affect a result."""

    def get_method_versions(self, spec: MethodSpec, family: str) -> dict[str, str]:
        """Return the versions of what `spec` uses beyond those of `get_versions`."""
        return {}

    def compute_covariance(self, batch: Batch, spec: MethodSpec, fits: Fits) -> Floats | None:
        """Return the covariance matrix of a single fit's estimated coefficients, if it has one."""
        return fits.details.get("covariance")

    def compute_inference(self, batch: Batch, spec: MethodSpec, fits: Fits) -> dict[str, Any]:
        """Return the coefficient table and log-likelihood of a single unpenalised fit."""
        from selparity.methods.unpenalised import inference

        table = inference.compute_coefficient_table(batch, spec, fits)._asdict()
        del table["estimate"], table["std_error"]
        outputs = {f"coefficient_table.{name}": values for name, values in table.items()}
        return outputs | {"log_likelihood": inference.compute_log_likelihood(batch, spec, fits)}

    def assess_fit(
        self, batch: Batch, spec: MethodSpec, fits: Fits, resampling: Resampling
    ) -> dict[str, Any]:
        """Return the stability and performance of a single fit, by the names of their outputs."""
        from selparity.methods.resampling.assessment import assess_fit, list_assessment_outputs

        return list_assessment_outputs(assess_fit(self.fit, batch, spec, fits, resampling))

    def with_r_choice(self, choice: str) -> "Engine":
        """Return this engine under that choice of R, if it runs a user's R function."""
        return self

    def with_tight_convergence(self) -> "Engine | None":
        """Return this engine with tighter convergence, if it has such a setting."""
        return None

    @property
    def identity(self) -> object:
        """A value that is equal for two engines that run the same code."""
        return self.name

    def accepts_family_argument(self) -> bool:
        """Return False for a function that has no parameter for the family."""
        return True

    def receives_option(self, name: str) -> bool:
        """Return whether the value of a method's option is passed to the engine's code."""
        return True

    def accepts_option(self, option: Option) -> bool:
        """Return False for a function that has no parameter for the option."""
        return True

    def describe_unsupported_problem(self, spec: MethodSpec, problem: Problem) -> str:
        """Return why a built-in problem does not suit this engine, or "" if it does."""
        return ""

    def get_source_packages(self) -> dict[Path, str]:
        """Return the path and digest of each local R package that the engine installs."""
        return {}

    def compute_code_hashes(self) -> dict[str, str]:
        """Hash the user's code without running it."""
        return {}


# Each entry point is a function of the engine's whole name, and is looked up by the part of that
# name before the first colon.
ENGINES: Registry[Callable[[Any], Engine]] = Registry("selparity.engines", "engine")


def get_engine(engine: Any) -> Engine:
    """Return the engine for a name, a function or a scikit-learn estimator."""
    if isinstance(engine, Engine):
        return engine
    kind = engine.partition(":")[0] if isinstance(engine, str) else "py"
    if kind not in ENGINES:
        raise make_unknown_name_error("engine", engine, ENGINES)
    return ENGINES[kind](engine)
