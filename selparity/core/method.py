"""Method definitions, their registry, and a method with its option values."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from selparity.core.options import Option
from selparity.core.registry import Registry

if TYPE_CHECKING:
    from selparity.core.family import Family

R_METHODS_DIRECTORY = Path(__file__).parents[1] / "r_scripts" / "methods"


@dataclass(frozen=True, slots=True)
class FamilyFilter(Collection[str]):
    """The names of the registered families, plug-ins included, that satisfy `predicate`.

    Examples
    --------
    >>> "cox" in FamilyFilter(lambda family: family.has_intercept)
    False
    """

    predicate: Callable[[Family], bool]

    def __contains__(self, name: object) -> bool:
        return _evaluate_predicate(self.predicate, name)

    def __iter__(self) -> Iterator[str]:
        from selparity.core.family import FAMILIES

        return (name for name in FAMILIES if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


@cache
def _evaluate_predicate(predicate: Callable[[Family], bool], family_name: str) -> bool:
    from selparity.core.family import get_family  # imports numpy, which `--help` does not need

    return predicate(get_family(family_name))


ALL_FAMILIES = FamilyFilter(lambda family: True)
SINGLE_PREDICTOR_FAMILIES = FamilyFilter(lambda family: not family.has_classes)
LEAST_SQUARES_FAMILIES = FamilyFilter(lambda family: family.is_least_squares)


@dataclass(frozen=True, slots=True)
class RReference:
    """The R implementation of a method.

    Parameters
    ----------
    script
        Absolute path of the R file that defines `function`.
    function
        Name of an R function of ``(problem, options)``.
    packages
        R packages that the script needs; missing ones are installed on first use.
    """

    script: Path
    function: str
    packages: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, eq=False)
class MethodDefinition:
    """A method's options and implementations. Register it under ``selparity.methods``.

    Python functions are given as ``"module:function"``, and imported on first use.

    Parameters
    ----------
    name
        The lower-case name that users type.
    kind
        A label shared by the methods that have the same implementation.
    summary, reference
        One line for ``selparity methods``, and the R functions that define the method.
    options, settings
        The options that users may set, and fixed values that the implementations also receive.
    families
        A `FamilyFilter`, or a tuple of family names.
    iterative
        Whether the fit is iterative for a least-squares family, which selects the tolerance.
    causes
        Codes of the causes of disagreement that a diagnosis tests, in reporting order.
    native
        The native fit, a function of ``(workspace, spec)`` that returns `Fits`.
    r
        The R reference.
    diagnosers
        The functions that search for the causes of a disagreement.
    runs_by_default
        Whether a check or baseline that names no method runs it. Set it to False if its R
        packages need a separate installation, or if other methods cover its parts.
    validate_options
        Called with each parsed `MethodSpec`; raises `InputError` if its options conflict.
    """

    name: str
    kind: str
    summary: str
    reference: str
    options: tuple[Option, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    families: Collection[str] = SINGLE_PREDICTOR_FAMILIES
    iterative: bool = False
    causes: tuple[str, ...] = ()
    native: str | None = None
    r: RReference | None = None
    diagnosers: tuple[str, ...] = ()
    validate_options: Callable[[MethodSpec], None] | None = None
    runs_by_default: bool = True

    def __post_init__(self) -> None:
        if not self.name or self.name != self.name.strip().casefold() or ":" in self.name:
            raise ValueError(f"name must be lower case, without ':'; got {self.name!r}")

    def __reduce__(self) -> tuple[Any, ...]:
        # Option parsers are closures, so a worker process looks the definition up by name.
        return get_method, (self.name,)


@dataclass(frozen=True, slots=True, eq=False)
class MethodSpec:
    """`options` has the method's settings and every option; `given` names those that were typed."""

    method: MethodDefinition
    options: Mapping[str, Any]
    given: tuple[str, ...]
    text: str

    def __getitem__(self, name: str) -> Any:
        return self.options[name]

    def __str__(self) -> str:
        return self.text

    def list_changed_options(self) -> list[Option]:
        """Return the method's options whose values are not their defaults."""
        return [
            option
            for option in self.method.options
            if self.options.get(option.name, option.default) != option.default
        ]

    def supports_family(self, family: str) -> bool:
        """Return whether the method and all of its option values apply to `family`."""
        return family in self.method.families and all(
            option.supports_family(family) for option in self.list_changed_options()
        )

    def list_r_packages(self) -> tuple[str, ...]:
        """Return the R packages of the reference, then those that the option values need."""
        added = [name for option in self.list_changed_options() for name in option.r_packages]
        return (*(self.method.r.packages if self.method.r else ()), *added)

    def with_options(self, **options: Any) -> MethodSpec:
        """Return a copy for internal use: `options` are not validated, and `text` is unchanged."""
        return replace(self, options={**self.options, **options})


METHODS: Registry[MethodDefinition] = Registry("selparity.methods", "method", MethodDefinition)
CUSTOM = MethodDefinition(
    "custom", "custom", "a method that only a user's function knows", "", families=ALL_FAMILIES
)


def get_method(name: str) -> MethodDefinition:
    """Return the definition of the method `name`, or raise InputError.

    Examples
    --------
    >>> get_method("full").reference
    'lm, glm, coxph'
    """
    return CUSTOM if name == CUSTOM.name else METHODS.require(name)
