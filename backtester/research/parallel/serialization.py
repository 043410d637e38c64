"""Users' objects as bytes: to send to another process, and to tell whether two are the same."""

import io
import pickle
import site
import sys
import sysconfig
import threading
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any
from uuid import uuid4

import cloudpickle

from backtester.compiled import CompileNotice
from backtester.errors import ParameterError

PLAIN = {bool, int, float, str, type(None)}
REGISTRY = threading.RLock()  # cloudpickle keeps one list of the modules that go by value


class OwnCodePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """A user's own code goes by value, as it stands now.

    A worker may not have their file, or may have imported it before they last changed it.
    """

    @classmethod
    def dumps(cls, thing: object) -> bytes:
        pickler = cls(file := io.BytesIO())
        pickler.registered = []
        with REGISTRY:
            try:
                pickler.dump(thing)
            finally:
                for module in pickler.registered:
                    cloudpickle.unregister_pickle_by_value(module)
        return file.getvalue()

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, (type, FunctionType, ModuleType)):
            name = thing.__name__ if isinstance(thing, ModuleType) else thing.__module__
            if is_own(name) and name not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(sys.modules[name])
                self.registered.append(sys.modules[name])
        elif isinstance(thing, CodeType):  # cloudpickle forgets the file, which errors must name
            return code_in, (thing.co_filename, *self.dispatch_table[CodeType](thing))
        return super().reducer_override(thing)


def code_in(file: str, make: type[CodeType], fields: tuple[Any, ...]) -> CodeType:
    return make(*fields).replace(co_filename=file)


def is_own(name: str) -> bool:
    module = sys.modules.get(name)
    file = getattr(module, "__file__", None)
    is_named = module is not None and module.__name__ == name
    return bool(file and is_named and name.partition(".")[0] != "backtester" and is_loose(file))


@cache
def is_loose(file: str) -> bool:
    """Whether this is source that no package installed."""
    homes = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    return file.endswith(".py") and not any(map(Path(file).is_relative_to, homes))


def fingerprint(thing: object) -> object:
    """Its code, its state, and the closures and globals that it reads. None if it has no such."""
    try:
        if type(thing).__module__.startswith("backtester."):  # our code reads nothing of a user's
            state = vars(thing)
            if PLAIN.issuperset(map(type, state.values())):
                return type(thing), state.copy()
        return OwnCodePickler.dumps(thing)
    except Exception:
        return None


def pack(work: Callable[[Any], Any]) -> bytes:
    """No two parcels are alike, so nothing that a worker kept of one reaches the next."""
    try:
        return OwnCodePickler.dumps((uuid4().bytes, work))
    except Exception as error:
        raise ParameterError(
            f"The strategy cannot be sent to another process ({error}). "
            "Open files and connections on first use, and not ahead of it."
        ) from error


@lru_cache(maxsize=1)
def unpack(parcel: bytes | Path) -> Callable[[Any], Any]:
    return pickle.loads(parcel.read_bytes() if isinstance(parcel, Path) else parcel)[1]  # type: ignore[no-any-return]


def work_from(parcel: bytes | Path, task: object) -> Any:
    return unpack(parcel)(task)


def get_ready(parcel: Path) -> None:
    CompileNotice.given = True  # by the process that hired this one
    unpack(parcel)
