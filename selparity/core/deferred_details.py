"""Details of a fit that cost more than the fit, and so are computed when they are first read."""

from collections import UserDict
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

from selparity.core.arrays import Floats


class DeferredDetails(UserDict[str, Any]):
    """A mapping with `keys`, whose values come from one call of `compute`. It pickles as a dict."""

    def __init__(self, keys: Iterable[str], compute: Callable[[], Mapping[str, Floats]]) -> None:
        super().__init__(dict.fromkeys(keys))
        self._compute = cache(compute)

    def __getitem__(self, key: str) -> Any:
        return self._compute()[key] if self.data[key] is None else self.data[key]

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)
