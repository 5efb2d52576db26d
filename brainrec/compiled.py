"""How hot loops are compiled, and the 64-byte vectors that they compute with.

numba alone does not keep a tile of sums in registers. These are LLVM's portable vectors, which
become AVX-512, AVX2 or NEON instructions as the processor allows.
"""

import math
import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import NDArray

VECTOR_BYTES = 64

Function = TypeVar("Function", bound=Callable[..., Any])


class _DispensableCache(FunctionCache):
    """A cache that was cut short, or cannot be written, costs a compilation and nothing else."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba's own method first imports all of its compiler, and cached code needs none of that.
        rtsys.initialize(target_context)
        try:
            return self._load_overload(sig, target_context)
        except Exception:  # Unpickling damaged bytes can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # Saving reads the index too, which may be beyond repair.
            super().save_overload(sig, data)


def kernel(function: Function, **options: Any) -> Function:
    """Compile on first use, release the GIL, and cache the machine code where a folder allows."""
    options |= {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}
    compiled = numba.njit(**options)(function)
    with suppress(RuntimeError):  # Neither the package's folder nor the user's cache is writable.
        # What cache=True does, which offers no choice of class.
        compiled._cache = _DispensableCache(function)
    return cast(Function, compiled)


def leaf(function: Function) -> Function:
    """A kernel that allocates nothing, so it counts no references. Other kernels inline it."""
    return kernel(function, _nrt=False, forceinline=True)


def aligned(shape: tuple[int, ...], dtype: type[np.generic]) -> NDArray[Any]:
    """An empty array whose vectors do not straddle cache lines."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.empty(size + VECTOR_BYTES, np.uint8)
    return np.ndarray(shape, dtype, room, offset=-room.ctypes.data % VECTOR_BYTES)


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.lanes = 8 * VECTOR_BYTES // dtype.bitwidth
        super().__init__(name=f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _address(context: Any, builder: Any, array_type: Any, array: Any, position: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    vector = context.get_value_type(Vector(array_type.dtype))
    return builder.bitcast(builder.gep(data, [position]), vector.as_pointer())


def _repeated(builder: Any, vector: Any, scalar: Any) -> Any:
    first = builder.insert_element(vector(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(None))


@intrinsic
def load(_: Any, array: Any, position: Any) -> Any:
    """The vector that starts at a flat position of a C-contiguous array."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments), align=1)

    return Vector(array.dtype)(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, position: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, array, *arguments[:2]), align=1)

    return types.void(array, types.intp, Vector(array.dtype)), generate


@intrinsic
def prefetch(_: Any, array: Any, position: Any) -> Any:
    """Ask for a vector that will be needed soon. The position may lie beyond the array."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        address = builder.bitcast(_address(context, builder, array, *arguments), cgutils.voidptr_t)
        integer = ir.IntType(32)
        signature = ir.FunctionType(ir.VoidType(), [address.type, integer, integer, integer])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        reading, nearest_cache, data = integer(0), integer(3), integer(1)
        builder.call(function, [address, reading, nearest_cache, data])

    return types.void(array, types.intp), generate


@intrinsic
def load_repeated(_: Any, array: Any, position: Any) -> Any:
    """The element at a flat position, in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        scalar = builder.load(builder.gep(data, [arguments[1]]))
        return _repeated(builder, context.get_value_type(signature.return_type), scalar)

    return Vector(array.dtype)(array, types.intp), generate


@intrinsic
def repeated(_: Any, scalar: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _repeated(builder, context.get_value_type(signature.return_type), arguments[0])

    return Vector(scalar)(scalar), generate


@intrinsic
def as_int32(_: Any, vector: Any) -> Any:
    """The same bits. Floats that are not negative keep their order, and compare faster."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))

    return Vector(types.int32)(vector), generate


@intrinsic
def where_less(_: Any, left: Any, right: Any, chosen: Any, otherwise: Any) -> Any:
    """Lane by lane, `chosen if left < right else otherwise`, for signed integers."""

    def generate(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        return builder.select(builder.icmp_signed("<", *arguments[:2]), *arguments[2:])

    return chosen(left, left, chosen, chosen), generate


@intrinsic
def any_bit(_: Any, vector: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        lane = arguments[0].type.element
        name = f"llvm.vector.reduce.or.v{vector.lanes}i{lane.width}"
        reduce = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(lane, [arguments[0].type]), name
        )
        return builder.icmp_unsigned("!=", builder.call(reduce, arguments), lane(0))

    return types.boolean(vector), generate


def _define(operation: Any, instruction: str, **options: Any) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def generate(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments, **options)

        return left(left, left), generate

    @overload(operation)
    def for_vectors(left, right):  # type: ignore[no-untyped-def]  # numba compares signatures.
        return (lambda left, right: apply(left, right)) if isinstance(left, Vector) else None


_define(operator.add, "fadd", flags=["contract"])
_define(operator.sub, "fsub", flags=["contract"])
_define(operator.mul, "fmul", flags=["contract"])
_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.xor, "xor")
