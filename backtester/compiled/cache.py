"""Machine code on disk: one file for each kernel, argument types, processor and Python.

Numba's own cache does not watch the files of a kernel's steps, cannot be read from a read-only
folder, and imports the whole compiler before it loads anything.
"""

import hashlib
import os
import pickle
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from backtester.compiled.backend import ObjectCode, link, numba_version, target

IMPORT = re.compile(r"\nfrom (backtester\S*) import (\([^)]*|.*)")
DIGITS = 12  # of a digest
FINGERPRINT = re.compile(rf"(?<=_)[0-9a-f]{{{DIGITS}}}\b")
PRECOMPILED = Path(__file__).parent.with_name("precompiled")  # filled when the package is built
STARTED = time.time()


class KernelCache:
    """One kernel's files, named module-version-variant.nbc."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.module = function, function.__module__
        self.fingerprint = fingerprint(self.module)  # at import, since the text may then be edited

    def file_name(self, types: str) -> str:
        """The name of a field in the `types` may hold a fingerprint too, as the rules' does."""
        version = ".".join([self.fingerprint, *sorted(set(FINGERPRINT.findall(types)))])
        variant = self.function.__qualname__, types, target()
        return f"{self.module}-{version}-{digest(repr(variant).encode())}.nbc"

    def folders(self) -> Iterator[Path]:
        """Where code that is compiled on first use may be kept, in order of preference."""
        own = digest(bytes(PRECOMPILED))  # a shared folder serves each install apart
        if chosen := os.environ.get("NUMBA_CACHE_DIR"):
            yield Path(chosen, f"backtester_{own}")
        else:
            yield Path(str(sys.modules[self.module].__file__)).with_name("__pycache__")
            from platformdirs import user_cache_path

            yield user_cache_path("kelly-backtester") / "kernels" / own

    def load(self, name: str) -> Any:
        for folder in chain([PRECOMPILED], self.folders()):
            with suppress(Exception):  # what cannot be loaded is compiled again
                saved = (folder / name).read_bytes()
                checksum, payload = saved[:DIGITS], saved[DIGITS:]
                if digest(payload).encode() == checksum:  # damaged machine code can do anything
                    return link(pickle.loads(payload), self.function)
        return None

    def save(self, name: str, code: ObjectCode) -> bool:
        """Whether any folder took it. A file that is read half written fails its checksum."""
        self.prune(name.split("-")[1])
        payload = pickle.dumps(code)
        for folder in self.folders():
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(digest(payload).encode() + payload)
                return True
            remove(folder / name)  # as much as a full disk took
        return False

    def prune(self, version: str) -> None:
        """Delete what was compiled from other versions of the module."""
        stem = self.module.rpartition(".")[2]
        for folder in (PRECOMPILED, *self.folders()):
            with suppress(OSError):
                for file in folder.glob(f"{self.module}-*.nbc"):
                    saved = file.name.split("-")[1]
                    if not (saved.startswith(version) or version.startswith(saved)):
                        remove(file)
                for file in folder.glob(f"{stem}.*.py3*.nb[ci]"):  # as Numba's cache names them
                    remove(file)


def remove(file: Path) -> None:
    with suppress(OSError):
        file.unlink()


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:DIGITS]


@cache
def fingerprint(module: str) -> str:
    """A digest of Numba's version, a module's text, and all of ours that it imports in turn."""
    digests = {"numba": numba_version()}
    waiting = {module}
    while waiting:
        name = waiting.pop()
        digests[name], imported = read_module(name)
        waiting |= imported.difference(digests)
    return digest("".join(sorted(digests.values())).encode())


@cache
def read_module(name: str) -> tuple[str, set[str]]:
    """The digest of a loaded module's text, and the modules of ours that it imports at its top."""
    with open(str(sys.modules[name].__file__), "rb") as file:
        text = file.read()
        if STARTED < os.fstat(file.fileno()).st_mtime <= time.time():
            text += f"\n{STARTED}".encode()  # it may have been loaded before the edit
    imported: set[str] = set()
    for home, members in IMPORT.findall(text.decode()):
        if hasattr(sys.modules.get(home), "__path__"):  # a package's members may be modules
            paths = [f"{home}.{member}" for member in re.findall(r"\w+", members)]
            imported.update(path if path in sys.modules else home for path in paths)
        elif home in sys.modules:
            imported.add(home)
    return digest(text), imported
