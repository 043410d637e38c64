"""How Python becomes machine code: `kernel` for what Python calls, `step` for what kernels call.

Numba takes longer to import than a small backtest takes to run. So nothing here imports it until
there is something to compile, or kernels are called often enough to need its quicker dispatch.
"""

import sys
from collections.abc import Callable
from enum import Enum
from functools import update_wrapper
from itertools import count
from threading import RLock
from typing import Any, ClassVar, TypeVar, cast

import numpy as np

from backtester.compiled import backend
from backtester.compiled.backend import REGISTRATIONS
from backtester.compiled.cache import KernelCache
from backtester.lazy import collector_paused

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba's runtime is turned off, since its reference counting costs more than the accounting.
# So kernels cannot allocate, and work in the arrays that they are given.
OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
STEP_OPTIONS = {"forceinline": True, "fastmath": {"nsz"}, **OPTIONS}
FEW_CALLS = 10_000  # of all kernels. Without Numba, each takes some microseconds longer


def kernel(function: Function) -> Function:
    """Compile at install or on first use, keep the result on disk, and run free of the GIL.

    It takes arrays, numbers, enums, None and tuples of those, and has no default arguments.
    """
    return cast(Function, Kernel(function))


def summing_kernel(function: Function) -> Function:
    """A kernel that may reorder its sums, so that they use the processor's vector lanes."""
    return cast(Function, Kernel(function, fastmath={"reassoc"}))


def specialised(function: Function, *arguments: Any) -> Function:
    """A kernel's machine code for arguments of exactly these types, which it does not check."""
    return cast(Function, cast(Kernel, function).variant(*arguments))


def step(function: Function) -> Function:
    """Compile into each kernel that calls it. Python can call it too, uncompiled."""
    REGISTRATIONS.append(lambda extending: extending.register_jitable(**STEP_OPTIONS)(function))
    return function


def inlined(function: Function) -> Function:
    """A step with few callers, merged into each before it is typed.

    That is quicker to compile, since a `step` is first optimised as a function of its own.
    """
    return cast(Function, backend.Jitted(function, inline="always", **OPTIONS))


def overload(function: Callable[..., Any], choose: Callable[..., Callable[..., Any]]) -> None:
    """Compile calls of `function` as the step that `choose` returns for their Numba types."""
    options = {"jit_options": STEP_OPTIONS, "strict": False}
    REGISTRATIONS.append(lambda extending: extending.overload(function, **options)(choose))


def intrinsic(definition: Callable[..., Any]) -> Any:
    """As `numba.extending.intrinsic`."""
    return backend.Intrinsic(definition)


class Kernel(backend.Jitted):
    """A function with machine code for each combination of argument types that it has met."""

    __slots__ = ("__call__",)  # so that each kernel has its own, and can replace it
    calls, lock = count(), RLock()
    said: ClassVar[set[str]] = set()
    is_silent = False  # in a worker, whose parent speaks for it

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        super().__init__(function, nogil=True, **OPTIONS, **options)
        update_wrapper(self, function)
        self.cache = KernelCache(function)
        self.variants: dict[object, Callable[..., Any]] = {}
        self.__call__ = self.dispatch  # type: ignore[method-assign]

    def __reduce__(self) -> str:
        return self.py_func.__qualname__

    def dispatch(self, *arguments: Any, **keywords: Any) -> Any:
        if next(self.calls) < FEW_CALLS and not keywords and "numba" not in sys.modules:
            return self.variant(*arguments)(*arguments)
        with self.lock:  # Numba must not be imported while another thread loads parts of it
            self.__call__ = backend.fast_dispatcher(self.py_func, self.variant)  # type: ignore[method-assign]
        return self(*arguments, **keywords)

    def variant(self, *arguments: Any) -> Callable[..., Any]:
        """The machine code for arguments like these."""
        types = type_of(arguments)
        if known := self.variants.get(types):
            return known
        name = self.cache.file_name(repr(types))
        with self.lock:
            found = self.variants.get(types) or self.cache.load(name) or self.build(name, arguments)
            return self.variants.setdefault(types, found)

    def build(self, name: str, arguments: tuple[Any, ...]) -> Callable[..., Any]:
        self.say("Compiling the engine; later runs reuse it.")
        with collector_paused():
            function, code = self.compile_for(arguments)
        if code and not self.cache.save(name, code):
            self.say(
                "The compiled engine could not be saved, so every run must compile it. Set "
                "NUMBA_CACHE_DIR to a folder that can be written, on a disk with room."
            )
        return cast(Callable[..., Any], function)

    def say(self, message: str) -> None:
        if not (self.is_silent or message in self.said):
            self.said.add(message)
            print(message, file=sys.stderr, flush=True)


def type_of(value: Any) -> object:
    """All that Numba tells arguments apart by."""
    if isinstance(value, np.ndarray):
        flags = value.flags
        layout = "C" if flags.c_contiguous else "F" if flags.f_contiguous else "A"
        return value.dtype, value.ndim, layout, flags.writeable
    if isinstance(value, tuple):
        return type(value), *map(type_of, value)
    if value is None or isinstance(value, Enum):
        return type(value)
    if isinstance(value, (int, float, np.generic)):
        return np.asarray(value).dtype
    raise TypeError(f"A kernel cannot take a {type(value).__name__}.")
