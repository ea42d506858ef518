"""All use of numba's private API. Import this module only if `numba_mode.USES_PRIVATE_API`."""

import operator
import pickle
import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import caching, ccallback, cgutils, codegen, compiler
from numba.core.runtime import rtsys
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.cpython import hashing  # noqa: F401  # defines symbols that cached code may link to
from numba.extending import lower_builtin, models, register_model

from selparity.runtime.files import replace_file
from selparity.runtime.hashing import hash_code
from selparity.runtime.progress import report_kernel_progress

KERNEL_OPTIONS = {"no_cfunc_wrapper": True}

_DOUBLE, _INT32 = ir.DoubleType(), ir.IntType(32)
_CHECKSUM_SIZE = 4
_OPERATIONS_PER_POLL = 3e7  # about 10 ms


def get_inner_options(*, inline: bool, refcount: bool) -> dict[str, Any]:
    """Return the `njit` options of a function that only kernels call."""
    # Name each option: numba inherits any other from whichever caller compiles first.
    return {
        **KERNEL_OPTIONS,
        "_nrt": refcount,
        "forceinline": inline,
        "no_cpython_wrapper": True,
        "pipeline_class": _LinkOnlyCompiler,
    }


class _LinkOnlyLibrary(codegen.JITCodeLibrary):
    """The code of a function that only kernels call: it is optimised and emitted in them.

    By default numba repeats both steps at every level of the call graph.
    """

    _final_module: Any

    def _optimize_final_module(self) -> None:
        linked = self._final_module
        for function in linked.functions:
            if not function.is_declaration and function.linkage.name == "external":
                function.linkage = "linkonce_odr"
        self._shared_module = linked
        # Emit only the globals in which numba stores each function's environment.
        environment_globals = [
            str(variable) for variable in linked.global_variables if "NumbaEnv" in variable.name
        ]
        empty = self._codegen._create_empty_module(self.name)
        self._final_module = codegen.ll.parse_assembly(
            "\n".join([str(empty), *environment_globals])
        )


class _LinkOnlyCompiler(compiler.Compiler):
    def __init__(self, typing: Any, target: Any, library: Any, *arguments: Any) -> None:
        super().__init__(typing, target, _LinkOnlyLibrary(target.codegen(), "inner"), *arguments)


def redirect_calls(function: Any, dispatcher: Any) -> None:
    """Make compiled code call `dispatcher` wherever its source names the plain `function`."""
    function.dispatcher = dispatcher  # the type holds only a weak reference
    function._numba_type_ = getattr(dispatcher, "_numba_type_", None)


def attach_cache(dispatcher: Any, directory: Path) -> None:
    """Cache the compiled code of a kernel in `directory`."""
    dispatcher._cache = _KernelCache(dispatcher.py_func, directory)


class _KernelCache(caching.NullCache):
    """One checksummed file per kernel, signature and processor.

    numba's own cache numbers its files through a shared index, so two machines that compile at
    the same time can each be given the other's code.
    """

    def __init__(self, function: Any, directory: Path) -> None:
        self._function, self._directory = function, directory

    def _get_path(self, signature: Any, generator: Any) -> Path:
        key = repr((self._function.__module__, signature, generator.magic_tuple()))
        return self._directory / f"{self._function.__name__}-{hash_code([key], 16)}.nbc"

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Not `context.refresh()`: only the compiler needs its registries, which take 0.3 s to load.
        rtsys.initialize(context)
        try:
            content = self._get_path(signature, context.codegen()).read_bytes()
        except OSError:
            content = b""
        payload = content[_CHECKSUM_SIZE:]
        if content[:_CHECKSUM_SIZE] == _compute_checksum(payload):
            stored_signature, reduced = pickle.loads(payload)
            if stored_signature == signature:  # classes with one name have one repr
                return compiler.CompileResult._rebuild(context, *reduced)
        _print_once("compiling what this needs (once per installation)")
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        payload = caching.dumps((signature, result._reduce()))
        try:
            self._directory.mkdir(parents=True, exist_ok=True)
            path = self._get_path(signature, result.codegen)
            replace_file(path, _compute_checksum(payload) + payload)
        except OSError as error:
            _print_once(
                f"cannot cache compiled code in {self._directory.parent} ({error.strerror}); "
                "set SELPARITY_CACHE to a writable directory"
            )


def _compute_checksum(payload: bytes) -> bytes:
    return zlib.crc32(payload).to_bytes(_CHECKSUM_SIZE)


@cache
def _print_once(message: str) -> None:
    print(f"selparity: {message}", file=sys.stderr)


def _declare_builtin(function: Any, result: Any, *argument_types: type) -> Any:
    """Declare the types of a function; the decorated function emits its instructions.

    With `result=None`, the result has the type of the first argument.
    """

    @infer_global(function)
    class Template(AbstractTemplate):
        def generic(self, actual_types: Any, keywords: Any) -> Any:
            matches = len(actual_types) == len(argument_types) and all(
                map(isinstance, actual_types, argument_types)
            )
            return (result or actual_types[0])(*actual_types) if matches else None

    return lower_builtin(function, *argument_types)


# Written by kernels: the operations since the last poll, and the fraction completed (or NaN).
_poll_state = np.array([0.0, np.nan])


def _poll_interpreter() -> None:
    """Called by kernels with the GIL held. Entering any Python function runs signal handlers."""
    fraction = float(_poll_state[1])
    _poll_state[:] = 0.0, np.nan
    report_kernel_progress(None if np.isnan(fraction) else fraction)


def lower_polling(check_interrupt: Callable[..., Any], report_progress: Callable[..., Any]) -> None:
    """Give the functions of polling.py their compiled form."""
    # Symbols, unlike addresses, stay valid in cached code.
    binding.add_symbol("selparity_poll_state", _poll_state.ctypes.data)
    binding.add_symbol("selparity_poll_interpreter", id(_poll_interpreter))

    def get_symbol(builder: Any, name: str, value_type: Any) -> Any:
        return builder.module.globals.get(name) or ir.GlobalVariable(
            builder.module, value_type, name
        )

    def get_state_pointer(builder: Any, index: int) -> Any:
        state = get_symbol(builder, "selparity_poll_state", ir.ArrayType(_DOUBLE, 2))
        return builder.gep(state, [_INT32(0), _INT32(index)])

    @_declare_builtin(report_progress, types.none, types.Float)
    def emit_report(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[0], get_state_pointer(builder, 1))
        return context.get_dummy_value()

    @_declare_builtin(check_interrupt, types.none, types.Number)
    def emit_check(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        counter = get_state_pointer(builder, 0)
        added = context.cast(builder, values[0], signature.args[0], types.float64)
        count = builder.fadd(builder.load(counter), added)
        builder.store(count, counter)
        is_due = builder.fcmp_ordered(">", count, _DOUBLE(_OPERATIONS_PER_POLL))
        with builder.if_then(is_due, likely=False):
            python = context.get_python_api(builder)
            gil = python.gil_ensure()
            callback = get_symbol(builder, "selparity_poll_interpreter", ir.IntType(8))
            result = python.call_function_objargs(callback, [])
            python.decref(result)
            python.gil_release(gil)
            with builder.if_then(cgutils.is_null(builder, result), likely=False):
                context.call_conv.return_exc(builder)
        return context.get_dummy_value()


class _VectorType(types.Type):
    """`width` floats of the numba type `element`, in registers."""

    def __init__(self, element: Any, width: int) -> None:
        super().__init__(f"{element}x{width}")
        self.element = element
        self.ir_type = ir.VectorType(_DOUBLE if element.bitwidth == 64 else ir.FloatType(), width)


@register_model(_VectorType)
def _make_vector_model(manager: Any, value_type: _VectorType) -> Any:
    return models.PrimitiveModel(manager, value_type, value_type.ir_type)


def _define_arithmetic(function: Any, instruction: str) -> None:
    @_declare_builtin(function, None, _VectorType, _VectorType)
    def emit_arithmetic(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*values, flags=("contract",))


_define_arithmetic(operator.add, "fadd")
_define_arithmetic(operator.iadd, "fadd")
_define_arithmetic(operator.sub, "fsub")
_define_arithmetic(operator.mul, "fmul")
_define_arithmetic(operator.truediv, "fdiv")


def lower_vectors(
    element: str, width: int, load: Any, store: Any, broadcast: Any, reduce_sum: Any
) -> None:
    """Compile primitives to instructions on vectors of `width` floats of the dtype `element`.

    `load` and `store` take the index of the first element, or of a row of a matrix.
    """
    numba_type = _VectorType(getattr(types, element), width)
    vector, scalar_type = numba_type.ir_type, numba_type.element

    def get_address(context: Any, builder: Any, argument_types: Any, values: Any) -> Any:
        data = context.make_array(argument_types[0])(context, builder, values[0]).data
        index = context.cast(builder, values[1], argument_types[1], types.intp)
        if argument_types[0].ndim == 2:
            return builder.gep(builder.bitcast(data, vector.as_pointer()), [index])
        return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())

    @_declare_builtin(load, numba_type, types.Array, types.Integer)
    def emit_load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = get_address(context, builder, signature.args, values)
        return builder.load(address, align=scalar_type.bitwidth // 8)

    @_declare_builtin(store, types.none, types.Array, types.Integer, _VectorType)
    def emit_store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = get_address(context, builder, signature.args, values)
        builder.store(values[2], address, align=scalar_type.bitwidth // 8)
        return context.get_dummy_value()

    @_declare_builtin(broadcast, numba_type, types.Float)
    def emit_broadcast(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = context.cast(builder, values[0], signature.args[0], scalar_type)
        first = builder.insert_element(vector(None), value, _INT32(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INT32, width)(None))

    @_declare_builtin(reduce_sum, types.float64, _VectorType)
    def emit_sum(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _emit_reduction(
            context, builder, "fadd", numba_type, [vector.element(-0.0), *values]
        )


def lower_vector_comparisons(select_greater: Any, is_any_greater: Any, reduce_max: Any) -> None:
    """Compile the comparisons of float32_simd.py."""

    @_declare_builtin(select_greater, None, *[_VectorType] * 4)
    def emit_select(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values[:2]), *values[2:])

    @_declare_builtin(is_any_greater, types.boolean, _VectorType, _VectorType)
    def emit_any(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        mask_type = ir.IntType(signature.args[0].ir_type.count)
        mask = builder.bitcast(builder.fcmp_ordered(">", *values), mask_type)
        return builder.icmp_unsigned("!=", mask, mask_type(0))

    @_declare_builtin(reduce_max, types.float64, _VectorType)
    def emit_max(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _emit_reduction(context, builder, "fmax", signature.args[0], values)


def _emit_reduction(
    context: Any, builder: Any, operation: str, value_type: _VectorType, arguments: Any
) -> Any:
    """Call one of LLVM's vector reductions, and convert its result to a double."""
    vector, element = value_type.ir_type, value_type.element
    function_type = ir.FunctionType(vector.element, [argument.type for argument in arguments])
    name = f"llvm.vector.reduce.{operation}.v{vector.count}f{element.bitwidth}"
    reduction = cgutils.get_or_insert_function(builder.module, function_type, name)
    result = builder.call(reduction, arguments, fastmath=("reassoc",))
    return context.cast(builder, result, element, types.float64)


def compile_cached_cfunc(function: Any, signature: Any, directory: Path) -> Any:
    """Return `numba.cfunc(signature)(function)`, cached in `directory`."""
    types_ = (signature.args, signature.return_type)
    callback = ccallback.CFunc(function, types_, locals={}, options={"error_model": "numpy"})
    callback._cache = _KernelCache(function, directory)
    callback.compile()
    return callback
