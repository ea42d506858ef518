import numba
import pytest

from selparity.kernels.jit import njit_inline, njit_internal, njit_vectorised
from selparity.kernels.numba_mode import USES_PRIVATE_API


@pytest.mark.skipif(not USES_PRIVATE_API, reason="plain njit leaves inlining to LLVM")
@pytest.mark.parametrize("compiler", [njit_internal, njit_vectorised])
def test_inlining_is_not_inherited_from_the_caller(compiler):
    # Inherited all the way down, it makes a kernel so large that LLVM needs minutes for it.
    callee = compiler(lambda x: x + 1)
    caller = njit_inline(lambda x: callee(x))
    assert numba.njit(lambda x: caller(x))(1) == 2

    def get_llvm_ir(function):
        return str(function.overloads[function.signatures[0]].library._shared_module)

    assert "alwaysinline" in get_llvm_ir(caller)
    assert "alwaysinline" not in get_llvm_ir(callee)
