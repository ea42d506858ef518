"""The `rfile:` and `rfunc:` engines: a user's R function."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from selparity.adapters.external.engine import (
    FunctionEngine,
    FunctionSignature,
    build_keyword_arguments,
    build_response_argument,
)
from selparity.adapters.external.results import FunctionFailure, FunctionResult, collect_fits
from selparity.adapters.r.bridge import RError, get_worker
from selparity.adapters.r.reference import get_r_versions
from selparity.adapters.r.setups import RSetup
from selparity.adapters.r.verification import verify_data
from selparity.adapters.r.worker import RWorkerError
from selparity.core.errors import InputError, make_unknown_name_error
from selparity.core.fits import Fits, Status
from selparity.core.method import CUSTOM, MethodSpec
from selparity.core.problem import Batch, Problem
from selparity.methods.resampling.validation import add_prediction_error
from selparity.runtime.hashing import hash_code

_NAME = re.compile(r"rfile:(?P<file>.+?):(?P<function>[\w.]+)(?:@(?P<setup>.+))?")
_SOURCE_CALL = re.compile(rb"""\bsource\(\s*(?:file\s*=\s*)?["']([^"'\n]{1,250})["']""")
_DEFAULT_TIMEOUT = 60.0
_INLINE_FUNCTION = ".rfunc"


class UserRFunction(FunctionEngine):
    """The file is read once, and its text travels with the pickle to workers that lack it."""

    def __init__(self, name: str, base: Path) -> None:
        self.name, self._base, choice = name, base, ""
        if name.startswith("rfunc:"):
            self.name, self._function = " ".join(name.split()), _INLINE_FUNCTION
            path, code = base.absolute() / "rfunc", _define_inline_function(name)
        elif parts := _NAME.fullmatch(name):
            path = (base / Path(parts["file"]).expanduser()).resolve()
            code, self._function, choice = _read_script(path), parts["function"], parts["setup"]
        else:
            raise InputError(f"write an R function as rfile:FILE:NAME, not {name!r}")
        self._has_choice = bool(choice)
        self._script = {"file": str(path), "code": code}
        key = code if self._function == _INLINE_FUNCTION else self._function
        self.setup = replace(RSetup.from_choice(choice or "", base), isolation_key=f"{path}:{key}")

    def with_r_choice(self, choice: str) -> UserRFunction:
        if self._has_choice:
            return self
        engine = copy(self)
        engine.r_choice, setup = choice, RSetup.from_choice(choice, self._base)
        engine.setup = replace(setup, isolation_key=self.setup.isolation_key)
        return engine

    @property
    def identity(self) -> object:
        return self.setup, self._function

    def get_versions(self) -> dict[str, str]:
        digests = {f"{each.name} source": each.digest for each in self.setup.sources if each.path}
        return {**get_r_versions(self.setup), **digests, **self.compute_code_hashes()}

    def get_source_packages(self) -> dict[Path, str]:
        return {each.path: each.digest for each in self.setup.sources if each.path}

    def compute_code_hashes(self) -> dict[str, str]:
        """Hash the file, and the files that it sources by a literal path. R is not started."""
        code = f"{self._function}\n{self._script['code']}"
        hashes = {"code": hash_code([code])}
        if contents := read_sourced_files(self._script["code"], Path(self._script["file"]).parent):
            hashes["sourced_code"] = hash_code(contents)
        return hashes

    def get_signature(self) -> FunctionSignature:
        return self._signature

    def fit(self, batch: Batch, specs: Sequence[MethodSpec]) -> list[Fits]:
        return [self._fit_method(batch, spec) for spec in specs]

    @cached_property
    def _signature(self) -> FunctionSignature:
        try:
            functions = dict(self._call_worker("list_user_functions"))
        except RError as error:
            cause = str(error).partition("\n")[0]
            subject = self.name if self._function == _INLINE_FUNCTION else self._script["file"]
            raise InputError(f"cannot run {subject}: {cause}") from None
        if self._function not in functions:
            raise InputError(
                f"{self.name}: {make_unknown_name_error('function', self._function, functions)}"
            )
        names = functions[self._function] or []
        return FunctionSignature(
            frozenset(names[2:]) - {"..."}, "..." in names, lambda_name="lambda"
        )

    def _fit_method(self, batch: Batch, spec: MethodSpec) -> Fits:
        if (rejected := verify_data(batch, self.setup)) is not None:
            return rejected
        seeds = enumerate(batch.seeds.tolist())
        outcomes = [self._fit_problem(batch.get_problem(row), spec, seed) for row, seed in seeds]
        fits = collect_fits(batch, [result for result, _ in outcomes])
        fits.seconds = sum(seconds for _, seconds in outcomes)
        if spec.options.get("validate") and spec.method is not CUSTOM:
            return add_prediction_error(fits, batch, spec, self._fit_method)
        return fits

    def _fit_problem(
        self, problem: Problem, spec: MethodSpec, seed: int
    ) -> tuple[FunctionResult | FunctionFailure, float]:
        given = {
            "name": self._function,
            "x": problem.design.to_dense(),
            "columns": problem.layout.names or None,
            "y": build_response_argument(problem),
            "keywords": build_keyword_arguments(self._signature, spec, problem, seed),
            "seed": seed,
        }
        try:
            reply = self._call_worker("call_user_function", **given)
        except RWorkerError as error:
            return FunctionFailure(
                str(error), Status.TIMED_OUT if error.timed_out else Status.FAILED
            ), 0.0
        seconds = reply["seconds"].item()
        if reply["status"] != ["ok"]:
            return FunctionFailure(reply["message"][0]), seconds
        return _parse_result(reply), seconds

    def _call_worker(self, function: str, /, **given: Any) -> Any:
        timeout = self.timeout or _DEFAULT_TIMEOUT
        return get_worker(self.setup).call(function, {**self._script, **given}, timeout)


def _read_script(path: Path) -> str:
    try:
        # A byte that is not UTF-8 can only be in a comment or a string.
        code = path.read_text("utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if "\0" in code:
        raise InputError(f"cannot read {path} as R code: save it as UTF-8")
    return code


def _define_inline_function(name: str) -> str:
    """Return a script whose line numbers are those of the code in `rfunc:CODE`."""
    code = name.removeprefix("rfunc:")
    check = f'if (!is.function({_INLINE_FUNCTION})) stop("the value of the code is not a function")'
    return f"{_INLINE_FUNCTION} <- {{ {code}\n}}\n{check}"


def read_sourced_files(code: str, directory: Path) -> list[bytes]:
    """Return the contents of the files that `code` sources by a literal path, recursively."""
    contents, visited = [code.encode()], set()
    for content in contents:
        for name in _SOURCE_CALL.findall(content):
            if name not in visited and (path := directory / os.fsdecode(name)).is_file():
                visited.add(name)
                contents.append(path.read_bytes())
    return contents[1:]


def _parse_result(reply: dict[str, Any]) -> FunctionResult:
    intercept, penalty, steps = reply["intercept"], reply["lambda"], reply["steps"]
    errors = reply["standard_errors"]
    return FunctionResult(
        reply["values"],
        reply["names"],
        None if intercept is None else intercept.item(),
        steps if steps is None or isinstance(steps, list) else steps.to_dict("records"),
        None if penalty is None else penalty.item(),
        na_is_aliased=bool(reply["na_is_aliased"].item()),
        warnings=reply["warnings"],
        standard_errors=errors and FunctionResult(errors["values"], errors["names"]),
        by_class={
            str(index): FunctionResult(each["values"], each["names"], each["intercept"].item())
            for index, each in enumerate(reply["by_class"] or ())
        },
        outputs={
            output["name"][0]: output["text"] if output["numbers"] is None else output["numbers"]
            for output in reply["outputs"]
        },
    )
