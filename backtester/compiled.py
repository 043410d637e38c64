"""How Python becomes machine code: `kernel` for what Python calls, `step` for what kernels call."""

import gc
import hashlib
import pickle
import re
import sys
import warnings
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import register_jitable

from backtester.errors import BacktestWarning

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba's runtime is turned off, since its reference counting costs more than the accounting.
# So kernels cannot allocate, and work in the arrays that they are given.
OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
STEP_OPTIONS = {"forceinline": True, "fastmath": {"contract", "nsz"}, **OPTIONS}
IMPORT = re.compile(r"\nfrom (backtester\S*) import (\([^)]*|.*)")


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and run free of the GIL."""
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


class KernelCache(FunctionCache):  # type: ignore[misc]
    """Numba's disk cache, quicker to load from, and never a reason for a run to fail."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = ChecksummedFiles(self._cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's own method first imports its whole compiler, and SciPy. That is a third of a
        # short process, and code that uses no runtime needs none of it.
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, code: Any) -> None:
        with suppress(OSError):  # a full or read-only disk only means compiling again next time
            self._save_overload(signature, code)


class ChecksummedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """A damaged file counts as missing, so its kernel is compiled and saved again.

    Unpickling damaged bytes can raise any exception, and damaged machine code can do anything.
    """

    def save(self, key: Any, code: Any) -> None:
        payload = self._dump((key, code))
        super().save(key, (zlib.crc32(payload), payload))

    def load(self, key: Any) -> Any:
        with suppress(Exception):
            checksum, payload = super().load(key)
            if zlib.crc32(payload) == checksum:
                saved_key, code = pickle.loads(payload)
                return code if saved_key == key else None
        return None

    def _load_index(self) -> Any:
        with suppress(Exception):
            return dict(super()._load_index())
        return {}


def cached(function: Function, **options: Any) -> Function:
    # Numba watches a kernel's own file, but not those of its steps and constants. It files the
    # machine code under the kernel's name, so a name that changes with them is never stale.
    function.__qualname__ += f"_{fingerprint(function.__module__)}"
    compiled = numba.njit(nogil=True, **OPTIONS, **options)(function)
    try:
        compiled._cache = KernelCache(function)
    except RuntimeError:
        warnings.warn(
            "Neither the package's folder nor your home can be written, so every run must compile "
            "the engine. Set NUMBA_CACHE_DIR to a folder that can keep it.",
            BacktestWarning,
            stacklevel=1,
        )
    return cast(Function, compiled)


@cache
def fingerprint(module: str) -> str:
    """A digest of a module's text and that of all of ours that it imports, however indirectly."""
    digests: dict[str, bytes] = {}
    waiting = {module}
    while waiting:
        name = waiting.pop()
        digests[name], imported = read_module(name)
        waiting |= imported - digests.keys()
    return hashlib.sha256(b"".join(sorted(digests.values()))).hexdigest()[:12]


@cache
def read_module(name: str) -> tuple[bytes, set[str]]:
    """The digest of a loaded module's text, and the modules of ours that it imports at its top."""
    text = Path(str(sys.modules[name].__file__)).read_bytes()
    imported = {
        f"{home}.{member}" if f"{home}.{member}" in sys.modules else home
        for home, members in IMPORT.findall(text.decode())
        for member in re.findall(r"\w+", members)
    }
    return hashlib.sha256(text).digest(), imported & sys.modules.keys()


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
