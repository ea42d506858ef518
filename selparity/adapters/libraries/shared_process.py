"""Runs the functions of every library engine in one subprocess.

A user's function gets a process of its own, and only a few stay alive. A study of many libraries
would restart them for each method, and repeat each library's imports and compilation.
"""

import pickle
from functools import cache
from typing import Any

from selparity.adapters.external.results import FunctionFailure, FunctionResult
from selparity.adapters.python.engine import PythonFunctionEngine
from selparity.adapters.python.process import get_user_process
from selparity.runtime.supervisor import START_TIMEOUT


class SharedProcessEngine(PythonFunctionEngine):
    def _call_target(
        self, arguments: tuple[Any, ...], timeout: float
    ) -> tuple[FunctionResult | FunctionFailure, float]:
        process, dispatcher = get_user_process(), pickle.dumps(_Dispatcher())
        # A call of its own keeps the imports out of `timeout` and out of the fit's CPU time.
        failure, _ = process.call(dispatcher, (self._pickled, None), START_TIMEOUT)
        if failure is not None:
            return failure, 0.0
        return process.call(dispatcher, (self._pickled, arguments), timeout)


class _Dispatcher:
    """Loads a pickled function in the subprocess, and calls it unless `arguments` is None."""

    def load_code(self) -> None:
        """Load nothing: each function is loaded by its first call."""

    def __call__(self, pickled_function: bytes, arguments: tuple[Any, ...] | None) -> Any:
        function = _load_function(pickled_function)
        return None if arguments is None else function(*arguments)


@cache
def _load_function(pickled_function: bytes) -> Any:
    function = pickle.loads(pickled_function)
    function.load_code()
    return function
