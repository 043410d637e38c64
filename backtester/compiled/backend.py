"""All that leans on Numba's private parts. `make test-oldest` and `make test-newest` try them.

Numba compiles a kernel to an object file, with a wrapper that Python can call. Linking that file
again takes only LLVM and two of Numba's C modules, which load without the rest of Numba.
"""

import ctypes
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from importlib import import_module
from importlib.machinery import EXTENSION_SUFFIXES, PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any, NamedTuple

import llvmlite.binding as llvm

from backtester.lazy import collector_paused

SETTINGS = ("BOUNDSCHECK", "CPU_FEATURES", "CPU_NAME", "ENABLE_AVX", "OPT")  # that alter the code
REGISTRATIONS: list[Callable[[Any], object]] = []  # to be called with `numba.extending`

# Machine code also calls what LLVM chose for it, such as `pow`, and a symbol that is missing aborts
# the process. On Linux, Python's own libraries have them all. Elsewhere, Numba supplies them.
LINKS_WITHOUT_NUMBA = sys.platform == "linux" and sys.maxsize > 2**32


class ObjectCode(NamedTuple):
    """A compiled kernel, and the names of its symbols."""

    content: bytes
    wrapper: str
    environment: str  # the variable that the wrapper expects to point to an `Environment`
    undefined: list[str]


@cache
def start_numba() -> Any:
    """Numba, with its target context made, which tells LLVM of all its symbols.

    Making it takes a lock of its own and then the compiler's. To hold the compiler's first would
    deadlock with another thread that is making it.
    """
    with collector_paused():
        numba = import_module("numba")
        numba.core.registry.cpu_target.target_context  # noqa: B018 (it is made on first use)
    return numba


@contextmanager
def compiler() -> Iterator[Any]:
    """Numba, with all steps registered. NUMBA_DISABLE_JIT is left to the user's own functions."""
    numba = start_numba()
    with numba.core.compiler_lock.global_compiler_lock:
        is_disabled, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, False
        try:
            while REGISTRATIONS:
                REGISTRATIONS.pop()(numba.extending)
            yield numba
        finally:
            numba.config.DISABLE_JIT = is_disabled


class Jitted:
    """Stands for `numba.njit(**options)(function)`, with the attributes that the compiler reads."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        self.py_func, self.targetoptions = function, options

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.py_func(*arguments, **keywords)

    @cached_property
    def dispatcher(self) -> Any:
        with compiler() as numba:
            return numba.njit(**self.targetoptions)(self.py_func)

    @property
    def _numba_type_(self) -> Any:
        return self.dispatcher._numba_type_

    def compile_for(self, arguments: tuple[Any, ...]) -> tuple[Any, ObjectCode | None]:
        """The function for arguments like these, and its code if another process can use that."""
        with compiler() as numba:
            types = tuple(map(numba.typeof, arguments))
            function = self.dispatcher.compile(types)
        result = self.dispatcher.overloads[types]
        if result.library.has_dynamic_globals or result.environment.consts:
            return function, None
        module = result.library._final_module
        symbols = [*module.functions, *module.global_variables]
        undefined = [s.name for s in symbols if s.is_declaration and not s.name.startswith("llvm.")]
        names = result.fndesc.llvm_cpython_wrapper_name, result.fndesc.env_name
        return function, ObjectCode(result.library._get_compiled_object(), *names, undefined)


class Intrinsic:
    """Stands for `numba.extending.intrinsic(definition)`."""

    def __init__(self, definition: Callable[..., Any]) -> None:
        self.definition = definition

    @cached_property
    def _numba_type_(self) -> Any:
        with compiler() as numba:
            intrinsic = numba.extending.intrinsic(self.definition)
            context = numba.core.registry.cpu_target.typing_context
            context.refresh()
            return context.resolve_value_type(intrinsic)


def fast_dispatcher(function: Callable[..., Any], variant: Callable[..., Any]) -> Any:
    """Numba's dispatcher, which is in C. It asks `variant(*arguments)` for code that it lacks."""
    numba = start_numba()
    dispatcher = numba.core.registry.CPUDispatcher(function, targetoptions={"nopython": True})
    known: dict[object, object] = {}

    def learn(*arguments: Any) -> Any:
        code, types = variant(*arguments), tuple(map(numba.typeof, arguments))
        if known.setdefault(types, types) is types:  # once, though two threads may ask
            dispatcher._insert([each._code for each in types], code, False)
        return code

    dispatcher._compile_for_args = learn
    return dispatcher


def link(code: ObjectCode, function: Callable[..., Any]) -> Any:
    """The `function`'s machine code, for Python to call, or None if a symbol is not to be found."""
    if not LINKS_WITHOUT_NUMBA:
        start_numba()
    llvm.check_jit_execution()  # it raises where memory may not be executed
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    if not all(map(is_found, code.undefined)):
        start_numba()  # for symbols such as Intel's vector mathematics
        if not all(map(is_found, code.undefined)):
            return None
    engine.add_object_file(llvm.ObjectFileRef.from_data(code.content))
    engine.finalize_object()
    variable = engine.get_global_value_address(code.environment)
    wrapper = engine.get_function_address(code.wrapper)
    if not (variable and wrapper):
        return None
    dynfunc = numba_part("_dynfunc")
    module, environment = sys.modules[function.__module__], dynfunc.Environment({})
    ctypes.c_void_p.from_address(variable).value = id(environment)
    return dynfunc.make_function(module, function.__name__, "", wrapper, environment, (engine,))


def is_found(symbol: str) -> bool:
    """Whether LLVM knows its address, having been told it if it is one of Numba's helpers."""
    if address := numba_part("_helperlib").c_helpers.get(symbol.removeprefix("numba_")):
        llvm.add_symbol(symbol, address)
    return bool(address or llvm.address_of_symbol(symbol))


@cache
def numba_part(name: str) -> Any:
    """One of Numba's modules that import nothing else of it."""
    name, package = f"numba.{name}", find_spec("numba")
    spec = package and PathFinder.find_spec(name, package.submodule_search_locations)
    if "numba" in sys.modules or not (spec and spec.loader):
        return import_module(name)
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    sys.modules.pop(name, None)  # a C module enters itself, which would mislead `import numba`
    return module


@cache
def numba_version() -> str:
    return str(numba_part("_version").get_versions()["version"])


@cache
def target() -> tuple[object, ...]:
    """What the machine code depends on, beside its source and Numba's version."""
    processor = [llvm.get_process_triple(), llvm.get_host_cpu_name()]
    with suppress(RuntimeError):  # LLVM cannot list the features of some
        processor.append(llvm.get_host_cpu_features().flatten())
    settings = (os.environ.get(f"NUMBA_{name}") for name in SETTINGS)
    return *processor, sys.implementation.cache_tag, EXTENSION_SUFFIXES[0], *settings
