"""Keeping a record in the processor's registers.

Any write to an array might change a record that lies in another, so the compiler reads it again
from memory each time. No such write can change a copy on the stack. Without it, a run of one
asset over a million bars, or a sweep of one, takes about 40% longer.
"""

from typing import Any

from llvmlite import ir

from backtester.compiled import intrinsic, step


@intrinsic
def take_out(typing: Any, records: Any) -> Any:
    """An array that holds a private copy of the first of these records."""
    from numba.core import cgutils

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(records)(context, builder, arguments[0])
        copy, one = cgutils.alloca_once(builder, array.data.type.pointee), cgutils.intp_t(1)
        copy.align = 8
        cgutils.raw_memcpy(builder, copy, array.data, one, records.dtype.size)
        array.data, array.shape = copy, cgutils.pack_array(builder, [one])
        return array._getvalue()

    return records(records), build


@intrinsic
def put_back(typing: Any, records: Any, copy: Any) -> Any:
    from numba import none
    from numba.core import cgutils

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        home, own = (context.make_array(records)(context, builder, array) for array in arguments)
        cgutils.raw_memcpy(builder, home.data, own.data, cgutils.intp_t(1), records.dtype.size)

    return none(records, copy), build


@intrinsic
def unlikely(typing: Any, condition: Any) -> Any:
    from numba.core import cgutils

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        is_true = cgutils.alloca_once_value(builder, cgutils.false_bit)
        with builder.if_then(arguments[0], likely=False):
            # An effect keeps the branch, and so its weight, until the caller's is merged with it.
            kind = ir.FunctionType(ir.VoidType(), ())
            builder.call(builder.module.declare_intrinsic("llvm.sideeffect", fnty=kind), ())
            builder.store(cgutils.true_bit, is_true)
        return builder.load(is_true)

    return condition(condition), build


@step
def rarely(condition: Any) -> bool:
    """The condition, with a hint to move its branch aside and spend no registers on it."""
    return unlikely(bool(condition))  # type: ignore[no-any-return]
