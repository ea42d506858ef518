"""An R function as a side."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

from selparity.adapters.r.setups import RSetup
from selparity.adapters.r.wire import (
    EncodedValue,
    decode_object,
    decode_value,
    encode_part,
    encode_value,
)
from selparity.adapters.r.worker import build_r_command
from selparity.adapters.values.literals import format_r_arguments
from selparity.adapters.values.python_values import convert_python_value
from selparity.adapters.values.r_values import build_r_object, convert_r_object
from selparity.adapters.values.side import Case, Side
from selparity.core.errors import InputError
from selparity.core.values import CallResult, match_parameter
from selparity.runtime.hashing import hash_code
from selparity.runtime.supervisor import START_TIMEOUT, WorkerProcess


class RSide(Side):
    """`source` holds the arguments of `load_value_function` in values.R."""

    def __init__(self, label: str, source: dict[str, Any], setup: RSetup) -> None:
        super().__init__(label, source, partial(build_r_command, setup))
        self._package_digests = [package.digest for package in setup.sources if package.digest]
        self._parameters: list[str] = []
        self._remaining_count = 0

    def compute_source_hash(self) -> str:
        """Hash the code, the files that it sources, and local packages. R is not started."""
        from selparity.adapters.r.user import read_sourced_files  # imports the fit engines

        code, file = self._source["code"], self._source["file"]
        sourced = read_sourced_files(code, Path(file).parent if file else Path())
        return hash_code([repr([self._source["name"], code, sourced, self._package_digests])])

    def format_arguments(self, case: Case) -> str:
        """Return R code for the list of arguments that the function receives for `case`."""
        self.load()
        return format_r_arguments(case, self._parameters)

    def _request_versions(self, process: WorkerProcess) -> dict[str, str]:
        process.send(encode_value({"name": "get_loaded_versions", "arguments": {}}))
        versions = decode_value(process.receive(START_TIMEOUT)).get("value", {})
        return {name: version for name, (version,) in versions.items()}

    def _load_function(self, process: WorkerProcess) -> None:
        process.send(encode_value({"name": "load_value_function", "arguments": self._source}))
        reply = decode_value(process.receive(START_TIMEOUT))
        if "error" in reply:
            hint = "; name the package in r=" if "lacks_package" in reply else ""
            raise InputError(f"cannot load {self.label}: {reply['error'][0]}{hint}")
        self._parameters = reply["value"]

    def _encode_case(self, name: str, case: Case) -> bytes:
        arguments = {}
        for argument, value in case.items():
            path = f"case {name!r}: argument {argument}"
            parameter = match_parameter(argument, self._parameters)
            if parameter in arguments:
                raise InputError(f"{path} denotes parameter {parameter}, as another argument does")
            try:
                arguments[parameter] = build_r_object(convert_python_value(value), path)
            except RecursionError as error:
                raise InputError(f"{path}: {error}") from None
        return encode_part(arguments)

    def _send_batch(self, process: WorkerProcess, cases: list[bytes], seed: int) -> None:
        arguments = {"cases": [EncodedValue(case) for case in cases], "seed": seed}
        process.send(encode_value({"name": "run_value_cases", "arguments": arguments}))
        self._remaining_count = len(cases)

    def _receive_result(self, process: WorkerProcess, seed: int, timeout: float) -> CallResult:
        reply = decode_object(process.receive(timeout))
        assert reply is not None
        status, value, message, warnings = reply.data
        self._remaining_count -= 1
        if not self._remaining_count:
            process.receive(timeout)  # the value of `run_value_cases` itself
        returned = convert_r_object(value) if status.data == ["returned"] else None
        return CallResult(status.data[0], returned, message.data[0], warnings.data)
