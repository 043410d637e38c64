"""How Python becomes machine code: `kernel` for what Python calls, `step` for what kernels call."""

import gc
import hashlib
import pickle
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, event
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.extending import register_jitable

from backtester.errors import BacktestWarning

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba's runtime is turned off, since its reference counting costs more than the accounting.
# So kernels cannot allocate, and work in the arrays that they are given.
OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
STEP_OPTIONS = {"forceinline": True, "fastmath": {"nsz"}, **OPTIONS}
IMPORT = re.compile(r"\nfrom (backtester\S*) import (\([^)]*|.*)")
DIGITS = 12  # of a digest
FINGERPRINT = re.compile(rf"(?<=_)[0-9a-f]{{{DIGITS}}}\b")
PRECOMPILED = Path(__file__).with_name("precompiled")  # filled when the package is built


def kernel(function: Function) -> Function:
    """Compile at install or on first use, keep the result on disk, and run free of the GIL."""
    return cached(function)


def summing_kernel(function: Function) -> Function:
    """A kernel that may reorder its sums, so that they use the processor's vector lanes."""
    return cached(function, fastmath={"reassoc"})


def step(function: Function) -> Function:
    """Compile into each kernel that calls it. Python can call it too, uncompiled."""
    return cast(Function, register_jitable(**STEP_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A step with few callers, merged into each before it is typed.

    That is quicker to compile, since a `step` is first optimised as a function of its own.
    """
    return cast(Function, numba.njit(inline="always", **OPTIONS)(function))


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """A kernel's machine code on disk: one file for each signature, processor and Python.

    Numba's own cache does not watch the files of a kernel's steps, cannot be read from a read-only
    folder, and imports the whole compiler before it loads anything.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.module = function, function.__module__
        self.fingerprint = fingerprint(self.module)

    @cached_property
    def locator(self) -> Any:
        """Numba's choice of a folder that can be written, or None."""
        with suppress(RuntimeError):
            return caching.CompileResultCacheImpl(self.function).locator
        return None

    def folders(self) -> Iterator[Path]:
        yield PRECOMPILED
        if self.locator:
            yield Path(self.locator.get_cache_path())

    def file_name(self, signature: Any, context: Any) -> str:
        """module-version-variant.nbc. A type's name may hold a fingerprint, as the rules' does."""
        types = str(signature)
        version = ".".join([self.fingerprint, *sorted(set(FINGERPRINT.findall(types)))])
        machine = context.codegen().magic_tuple(), sys.implementation.cache_tag
        variant = self.function.__qualname__, types, machine, numba.config.BOUNDSCHECK
        return f"{self.module}-{version}-{digest(repr(variant).encode())}.nbc"

    def load_overload(self, signature: Any, context: Any) -> Any:
        name = self.file_name(signature, context)
        for folder in self.folders():
            with suppress(Exception):  # what cannot be loaded is compiled again
                saved = (folder / name).read_bytes()
                checksum, payload = saved[:DIGITS], saved[DIGITS:]
                if digest(payload).encode() == checksum:  # damaged machine code can do anything
                    return CompileResult._rebuild(context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: Any, code: Any) -> None:
        if not self.locator:
            warn_of_no_cache()
        elif not code.library.has_dynamic_globals:  # those are addresses in this process
            name = self.file_name(signature, code.target_context)
            payload = dumps(code._replace(type_annotation=None)._reduce())
            file = Path(self.locator.get_cache_path(), name)
            try:
                file.write_bytes(digest(payload).encode() + payload)
            except OSError:  # a full disk only means compiling again next time
                remove(file)
            self.prune(name.split("-")[1])

    def prune(self, version: str) -> None:
        """Delete what was compiled from other versions of the module."""
        if type(self.locator).__module__ != caching.__name__:
            return  # a custom locator's folder may serve several copies of the package
        stem = self.module.rpartition(".")[2]
        for folder in self.folders():
            for file in folder.glob(f"{self.module}-*.nbc"):
                saved = file.name.split("-")[1]
                if not (saved.startswith(version) or version.startswith(saved)):
                    remove(file)
            for file in folder.glob(f"{stem}.*.py3*.nb[ci]"):  # as Numba's own cache names them
                remove(file)


def remove(file: Path) -> None:
    with suppress(OSError):
        file.unlink()


@cache
def warn_of_no_cache() -> None:
    warnings.warn(
        "Neither the package's folder nor your home can be written, so every run must compile "
        "the engine. Set NUMBA_CACHE_DIR to a folder that can keep it.",
        BacktestWarning,
        stacklevel=1,
    )


def cached(function: Function, **options: Any) -> Function:
    compiled = numba.njit(nogil=True, **OPTIONS, **options)(function)
    compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:DIGITS]


@cache
def fingerprint(module: str) -> str:
    """A digest of Numba's version, a module's text, and all of ours that it imports in turn."""
    digests = {"numba": str(numba.__version__)}
    waiting = {module}
    while waiting:
        name = waiting.pop()
        digests[name], imported = read_module(name)
        waiting |= imported - digests.keys()
    return digest("".join(sorted(digests.values())).encode())


@cache
def read_module(name: str) -> tuple[str, set[str]]:
    """The digest of a loaded module's text, and the modules of ours that it imports at its top."""
    text = Path(str(sys.modules[name].__file__)).read_bytes()
    imported = {
        f"{home}.{member}" if f"{home}.{member}" in sys.modules else home
        for home, members in IMPORT.findall(text.decode())
        for member in re.findall(r"\w+", members)
    }
    return digest(text), imported & sys.modules.keys()


class CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the pause, once, when a kernel is not yet in the cache."""

    given = False

    def on_start(self, compilation: Any) -> None:
        if is_ours(compilation) and not self.given:
            self.given = True
            print("Compiling the engine; later runs reuse it.", file=sys.stderr, flush=True)

    def on_end(self, compilation: Any) -> None:
        pass


class CollectorPause(event.Listener):  # type: ignore[misc]
    """Compiling makes many objects that stay in use, and searching them for garbage is slow."""

    depth = 0

    def on_start(self, compilation: Any) -> None:
        if self.depth or (is_ours(compilation) and gc.isenabled()):
            self.depth += 1
            gc.disable()

    def on_end(self, compilation: Any) -> None:
        if self.depth == 1:
            gc.enable()
        self.depth = max(self.depth - 1, 0)


def is_ours(compilation: Any) -> bool:
    return str(compilation.data["dispatcher"].py_func.__module__).startswith("backtester.")


event.register("numba:compile", CompileNotice())
event.register("numba:compile", CollectorPause())
