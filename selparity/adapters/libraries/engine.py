"""Engines for Python libraries, whose methods are functions such as a user would write."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from selparity.adapters.external.engine import ExternalEngine, get_model_arguments
from selparity.adapters.libraries.shared_process import SharedProcessEngine
from selparity.core.errors import SetupError
from selparity.core.fits import Fits, Status
from selparity.core.method import MethodSpec
from selparity.core.problem import Batch, Problem
from selparity.methods import plain
from selparity.runtime.hashing import hash_code
from selparity.runtime.user_code.loader import UserCode

# Options that a library's default cross-validation chooses itself.
_LIBRARY_CHOSEN_OPTIONS = frozenset({"folds", "rule"})


@dataclass(frozen=True, slots=True, eq=False)
class Procedure:
    methods: tuple[str, ...]
    families: tuple[str, ...]
    function: Callable[..., Any]


@dataclass(frozen=True, slots=True, eq=False)
class Library:
    name: str
    distribution: str
    modules: tuple[str, ...]  # imported before any fit is timed
    matching: tuple[Procedure, ...]
    default: tuple[Procedure, ...]
    tight: Mapping[str, Any] = field(default_factory=dict)  # for a default procedure's `settings`


class LibraryEngine(ExternalEngine):
    def __init__(self, library: Library, name: str, *, tight: bool = False) -> None:
        self.library, self.name, self._tight = library, name, tight
        self.out_of_the_box = name.endswith("-default")
        _read_versions(library)  # raises SetupError if the library is not installed

    def find_procedure(self, spec: MethodSpec, family: str) -> Callable[..., Any] | None:
        procedures = self.library.default if self.out_of_the_box else self.library.matching
        found = (
            each
            for each in procedures
            if spec.method.name in each.methods and family in each.families
        )
        return next((procedure.function for procedure in found), None)

    def supports_method(self, spec: MethodSpec, family: str) -> bool:
        function = self.find_procedure(spec, family)
        if function is None or "auto" in spec.options.values():
            return False
        signature = _get_function_engine(function, self.library.modules).get_signature()
        return all(
            signature.has_parameter(name)
            for name in self._list_passed_options(spec)
            if name != "validate"
        )

    def accepts_problem(self, spec: MethodSpec, problem: Problem) -> bool:
        return not self._describe_missing_parameters(spec, problem)

    def fit(self, batch: Batch, specs: Sequence[MethodSpec]) -> list[Fits]:
        return [self._fit_method(batch, spec) for spec in specs]

    def receives_option(self, name: str) -> bool:
        return not (self.out_of_the_box and name in _LIBRARY_CHOSEN_OPTIONS)

    def get_versions(self) -> dict[str, str]:
        return dict(_read_versions(self.library))

    def with_tight_convergence(self) -> LibraryEngine | None:
        if self._tight or not self.out_of_the_box:
            return None
        return LibraryEngine(self.library, self.name, tight=True)

    def _fit_method(self, batch: Batch, spec: MethodSpec) -> Fits:
        function = self.find_procedure(spec, batch.family.name)
        if function is None or (
            missing := self._describe_missing_parameters(spec, batch.get_problem(0))
        ):
            fits = Fits.allocate_rows(
                len(batch), batch.p, len(batch.layout.terms), Status.UNSUPPORTED
            )
            if function is not None:
                fits.messages = dict.fromkeys(range(len(batch)), f"it has no setting for {missing}")
            return fits
        runner = copy(_get_function_engine(function, self.library.modules))
        runner.timeout = self.timeout
        if runner.get_signature().has_parameter("settings"):
            runner.extra = {"settings": dict(self.library.tight) if self._tight else {}}
        return runner.fit(batch, [replace(spec, given=self._list_passed_options(spec))])[0]

    def _list_passed_options(self, spec: MethodSpec) -> tuple[str, ...]:
        ignored = _LIBRARY_CHOSEN_OPTIONS if self.out_of_the_box else frozenset()
        return tuple(name for name in spec.given if name not in ignored)

    def _describe_missing_parameters(self, spec: MethodSpec, problem: Problem) -> str:
        function = self.find_procedure(spec, problem.family.name)
        if function is None:
            return "the method"
        signature = _get_function_engine(function, self.library.modules).get_signature()
        needed = [*get_model_arguments(problem), *["folds"] * (problem.folds is not None)]
        if self.out_of_the_box:  # `ties` then describes the library to R
            needed = [name for name in needed if name != "ties"]
        return ", ".join(name for name in needed if not signature.has_parameter(name))


@cache
def _read_versions(library: Library) -> dict[str, str]:
    name = library.distribution
    try:
        version = metadata.version(name)
    except metadata.PackageNotFoundError:
        raise SetupError(f"the {library.name} engine needs: pip install {name}") from None
    directories = (
        Path(inspect.getfile(library.matching[0].function)).parent,
        Path(plain.__path__[0]),
    )
    files = sorted(
        file
        for directory in (*directories, Path(__file__).parent)
        for file in directory.glob("*.py")
    )
    return {name: version, "recipes": hash_code(files, 12)}


@cache
def _get_function_engine(
    function: Callable[..., Any], modules: tuple[str, ...]
) -> SharedProcessEngine:
    return SharedProcessEngine(UserCode.from_reference(function), modules)
