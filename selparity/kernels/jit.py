"""How kernels are compiled and cached.

numba keys its cache on a function's own file, so a change to a callee elsewhere would leave it
stale. This cache is keyed on the source of every selparity module that the file imports, and is
in the user's cache directory, so a read-only installation works.

numba is imported inside functions, because deferral.py runs small fits without it.
"""

import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

from selparity.kernels.deferral import (
    call_with_compiler,
    is_deferred,
    load_compiler,
    wrap_entry_point,
)
from selparity.kernels.numba_mode import USES_PRIVATE_API
from selparity.runtime.cache import get_cache_root
from selparity.runtime.hashing import hash_code

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]
# Kernels take code and constants from these two packages only.
_IMPORT = re.compile(r"^ *from selparity\.((?:kernels|core)[\w.]*) import", re.MULTILINE)
# Sums may be reassociated, and so vectorised; NaN and infinity keep their meaning.
_FASTMATH_FLAGS = {"reassoc", "contract"}


def njit_cached(function: Function) -> Function:
    """Compile a function that Python calls, and cache it on disk.

    Import its callees with `from selparity.a.b import name`, which is what the cache key follows.
    """
    entry_point = wrap_entry_point(function, cache(partial(_is_cached, function)))
    return cast(Function, bind_compiled(entry_point, partial(_compile_kernel, function)))


def is_interpreted() -> bool:
    """Return whether kernels currently run as plain Python."""
    if is_deferred():
        return True
    import numba

    return bool(numba.config.DISABLE_JIT)


def bind_compiled(function: Function, compile_function: Callable[[], Any]) -> Function:
    """Return `compile_function()` or, if compilation is deferred, `function`.

    Kernels that are compiled later call the result of `compile_function` instead of `function`.
    """
    if not is_deferred():
        load_compiler()
        return cast(Function, compile_function())

    def bind_dispatcher() -> None:
        from selparity.kernels.numba_internals import redirect_calls

        redirect_calls(function, compile_function())

    call_with_compiler(bind_dispatcher)
    return function


def interpret_as(substitute: Callable[..., Any]) -> Callable[[Function], Function]:
    """Decorate a compiled callee: while compilation is deferred, run `substitute` in its place.

    `substitute` is a Python function of its own, usually one NumPy call, and must agree with the
    callee within rounding. Use it only for the few loops that dominate an interpreted fit.
    """

    def decorate_callee(callee: Any) -> Any:
        if not is_deferred():
            return callee
        return bind_compiled(substitute, lambda: callee.dispatcher)

    return decorate_callee


def _is_cached(function: Callable[..., Any]) -> bool:
    source_hash = _hash_kernel_source(Path(function.__code__.co_filename))
    return any(get_cache_root().glob(f"kernels/{source_hash}-*/{function.__name__}-*.nbc"))


def _get_cache_directory(source_hash: str) -> Path:
    import numba

    mode = (
        numba.__version__,
        USES_PRIVATE_API,
        bool(numba.config.BOUNDSCHECK),
        int(numba.config.OPT),
    )
    return get_cache_root() / "kernels" / f"{source_hash}-{hash_code([repr(mode)], 8)}"


def _compile_kernel(function: Function) -> Function:
    import numba

    if numba.config.DISABLE_JIT:
        return function
    directory = _get_cache_directory(_hash_kernel_source(Path(function.__code__.co_filename)))
    if not USES_PRIVATE_API:
        return _compile_plain_kernel(function, directory)
    from selparity.kernels.numba_internals import KERNEL_OPTIONS, attach_cache

    compiled = numba.njit(nogil=True, error_model="numpy", **KERNEL_OPTIONS)(function)
    attach_cache(compiled, directory)
    return cast(Function, compiled)


def _compile_plain_kernel(function: Function, directory: Path) -> Function:
    import numba

    with suppress(OSError):
        directory.mkdir(parents=True, exist_ok=True)
    # numba reads CACHE_DIR while it decorates. If that is not writable, it would cache beside the
    # source, under a key that ignores callees.
    is_writable = os.access(directory, os.W_OK)
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(directory)
    try:
        return cast(Function, numba.njit(cache=is_writable, error_model="numpy")(function))
    finally:
        numba.config.CACHE_DIR = previous


def njit_internal(function: Function) -> Function:
    """Compile a function that only kernels call; its arithmetic is done as written."""
    return _compile_callee(function, fastmath=False, inline=False, refcount=True)


def njit_vectorised(function: Function) -> Function:
    """Like `njit_internal`, but sums may be reassociated and multiply-adds fused."""
    return _compile_callee(function, fastmath=_FASTMATH_FLAGS, inline=False, refcount=True)


def njit_borrowing(function: Function) -> Function:
    """Like `njit_internal`, but without the atomic reference count of each array that it names.

    The function cannot allocate or return an array, and must not call a function that returns one.
    """
    return _compile_callee(function, fastmath=False, inline=False, refcount=False)


def njit_borrowing_vectorised(function: Function) -> Function:
    """Combine `njit_borrowing` and `njit_vectorised`."""
    return _compile_callee(function, fastmath=_FASTMATH_FLAGS, inline=False, refcount=False)


def njit_inline(function: Function) -> Function:
    """Like `njit_borrowing`, but inlined."""
    return _compile_callee(function, fastmath=False, inline=True, refcount=False)


def njit_inline_vectorised(function: Function) -> Function:
    """Combine `njit_inline` and `njit_vectorised`."""
    return _compile_callee(function, fastmath=_FASTMATH_FLAGS, inline=True, refcount=False)


def _compile_callee(function: Function, **options: Any) -> Function:
    def compile_function() -> Any:
        import numba

        return numba.njit(**_get_options(**options))(function)

    return bind_compiled(function, compile_function)


def _get_options(*, fastmath: Any, inline: bool, refcount: bool) -> dict[str, Any]:
    options = {"error_model": "numpy", "fastmath": fastmath}
    if not USES_PRIVATE_API:
        return options
    from selparity.kernels.numba_internals import get_inner_options

    return options | get_inner_options(inline=inline, refcount=refcount)


def dispatch_on_state(declaration: Function) -> Function:
    """Declare a function whose body is chosen by the NamedTuple class of its first argument.

    Passing functions as arguments would disable the cache, so this replaces them. Bodies
    are compiled as with `njit_inline`.
    """
    bodies: dict[type, Callable[..., Any]] = {}

    @wraps(declaration)
    def call_implementation(*arguments: Any) -> Any:
        return bodies[type(arguments[0])](*arguments)

    def select_implementation(*arguments: Any) -> Callable[..., Any]:
        return bodies[arguments[0].instance_class]

    def register_overload() -> None:
        from numba.extending import overload

        options = _get_options(fastmath=False, inline=True, refcount=False)
        overload(call_implementation, jit_options=options, strict=False)(select_implementation)

    call_with_compiler(register_overload)
    call_implementation.bodies = bodies  # type: ignore[attr-defined]
    return cast(Function, call_implementation)


def register_implementation(declared: Any, state: type) -> Callable[[Function], Function]:
    """Give a `dispatch_on_state` function its body for one class of state."""

    def register_body(body: Function) -> Function:
        declared.bodies[state] = body
        return body

    return register_body


@cache
def _read_module(path: Path) -> tuple[str, list[Path]]:
    source = path.read_text(encoding="utf-8")
    stems = [_PACKAGE.joinpath(*module.split(".")) for module in _IMPORT.findall(source)]
    return source, [s / "__init__.py" if s.is_dir() else s.with_suffix(".py") for s in stems]


@cache
def _hash_kernel_source(path: Path) -> str:
    paths = [path]
    for source_path in paths:
        paths += [
            dependency for dependency in _read_module(source_path)[1] if dependency not in paths
        ]
    return hash_code([sys.version, *(_read_module(source_path)[0] for source_path in paths)], 16)


def compile_callback(function: Callable[..., Any], signature: Any, callee_path: Path) -> Any:
    """Compile a closure to a C function that kernels call by its address.

    `callee_path` is the module of the functions that it closes over. The result is cached only if
    that is part of selparity: the cache key cannot follow the imports of other packages.
    """
    import numba

    load_compiler()
    if not (USES_PRIVATE_API and callee_path.is_relative_to(_PACKAGE)):
        return numba.cfunc(signature, error_model="numpy")(function)
    from selparity.kernels.numba_internals import compile_cached_cfunc

    hashes = [
        _hash_kernel_source(path) for path in (Path(function.__code__.co_filename), callee_path)
    ]
    directory = _get_cache_directory(hash_code(hashes, 16))
    return compile_cached_cfunc(function, signature, directory)
