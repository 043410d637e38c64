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

from backtester.errors import ParameterError

PLAIN = {bool, int, float, str, type(None)}
REGISTRY = threading.RLock()  # cloudpickle keeps one list of the modules that go by value


class UserCodePickler(cloudpickle.Pickler):  # type: ignore[misc]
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
            if is_users_module(name) and name not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(sys.modules[name])
                self.registered.append(sys.modules[name])
        elif isinstance(thing, CodeType):  # cloudpickle forgets the file, which errors must name
            return rebuild_code, (thing.co_filename, *self.dispatch_table[CodeType](thing))
        return super().reducer_override(thing)


def rebuild_code(file: str, make: type[CodeType], fields: tuple[Any, ...]) -> CodeType:
    return make(*fields).replace(co_filename=file)


def is_users_module(name: str) -> bool:
    module = sys.modules.get(name)
    file = getattr(module, "__file__", None)
    is_named = module is not None and module.__name__ == name
    return bool(
        file and is_named and name.partition(".")[0] != "backtester" and is_uninstalled(file)
    )


@cache
def is_uninstalled(file: str) -> bool:
    """Whether this is source that no package installed."""
    homes = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    return file.endswith(".py") and not any(map(Path(file).is_relative_to, homes))


def fingerprint(thing: object) -> object:
    """A key of its code, its state, and the variables that it reads. None if it cannot pickle."""
    try:
        if type(thing).__module__.startswith("backtester."):  # our code reads nothing of a user's
            state = vars(thing)
            if PLAIN.issuperset(map(type, state.values())):
                return type(thing), state.copy()
        return UserCodePickler.dumps(thing)
    except Exception:
        return None


def serialize(work: Callable[[Any], Any]) -> bytes:
    """Every payload is unique, so a worker never reuses the state of an earlier job."""
    try:
        return UserCodePickler.dumps((uuid4().bytes, work))
    except Exception as error:
        raise ParameterError(
            f"The strategy cannot be sent to another process ({error}). "
            "Open files and connections on first use, and not ahead of it."
        ) from error


def deserialize(payload: bytes) -> Callable[[Any], Any]:
    return pickle.loads(payload)[1]  # type: ignore[no-any-return]


latest_work = lru_cache(maxsize=1)(deserialize)


def run_serialized(payload: bytes, task: object) -> Any:
    return latest_work(payload)(task)
