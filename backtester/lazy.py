"""Packages that import each of their names on first use, so that a run loads only what it needs."""

import gc
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module

DEFERRED_IMPORT = re.compile(r"\n    from (backtester\S*) import (\([^)]*|.*)")


def lazy_exports(package: str) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`, for the imports under its `if TYPE_CHECKING:`."""
    module = sys.modules[package]
    with open(str(module.__file__), encoding="utf-8") as file:
        imports = DEFERRED_IMPORT.findall(file.read())
    homes = {name: home for home, names in imports for name in re.findall(r"\w+", names)}

    def load(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        with collector_paused():
            setattr(module, name, getattr(import_module(homes[name]), name))
        return getattr(module, name)

    return load, lambda: sorted({*homes, *module.__all__})


@contextmanager
def collector_paused() -> Iterator[None]:
    """Importing and compiling make many objects that stay in use, and searching them is slow."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            if not gc.get_freeze_count():
                gc.freeze()  # and back, into the oldest generation, which is seldom searched
                gc.unfreeze()
            gc.enable()
