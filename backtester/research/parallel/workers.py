"""The worker processes, from loky: one for each other core, kept from job to job."""

import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cache, lru_cache
from multiprocessing import Pipe
from typing import Any

IDLE_SECONDS = 300  # after which a worker exits
THREAD_LIMITS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")
WORKER_ENVIRONMENT = {
    **{f"{library}_NUM_THREADS": "1" for library in THREAD_LIMITS},
    # loky replaces a worker that has grown by 300 MB, which would lose the job that it holds.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",
}


@cache
def core_count() -> int:
    """The cores that the process's affinity and its container's quota allow."""
    from loky import cpu_count

    return int(cpu_count())


def one_blas_thread() -> AbstractContextManager[Any]:
    """Limit BLAS, whose threads spin on the workers' cores for 0.1 s after each product."""
    return thread_pools(len(sys.modules)).limit(limits=1)  # type: ignore[no-any-return]


@lru_cache(maxsize=1)
def thread_pools(modules: int) -> Any:
    """BLAS's and OpenMP's pools. Finding them is slow, and only an import can add one."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@cache
def parent_pipe() -> tuple[Any, Any]:
    """Nothing is written to it. The system closes the writing end however this process dies."""
    return Pipe(duplex=False)


def initializer() -> Callable[[], None]:
    """What a worker runs first. A closure is sent by value, so it runs before any slow import."""
    reader = parent_pipe()[0]

    def exit_with_parent() -> None:
        with suppress(EOFError, OSError):
            reader.recv_bytes()
        os._exit(1)

    def initialize() -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent
        threading.Thread(target=exit_with_parent, daemon=True).start()

    return initialize


class WorkerPool:
    """Each worker is an executor of its own, so that it can be sent a job's data once."""

    def __init__(self) -> None:
        self.executors: dict[int, Any] = {}
        self.environment: object = None  # as the workers inherited it
        self.lock = threading.RLock()

    def after(self, place: int, *call: Any) -> Any:
        """The executor of worker `place`, once it has made this call."""
        from loky import BrokenProcessPool

        try:
            (executor := self.executor(place)).submit(*call).result()
        except BrokenProcessPool:  # it has died since the last job
            self.executors.pop(place, None)
            (executor := self.executor(place)).submit(*call).result()
        return executor

    def executor(self, place: int) -> Any:
        from loky import ProcessPoolExecutor

        with self.lock:
            environment = os.getcwd(), sys.path.copy(), dict(os.environ)
            if environment != self.environment:
                self.shut_down()
                self.environment = environment
            if place not in self.executors:
                self.executors[place] = ProcessPoolExecutor(
                    1,
                    timeout=IDLE_SECONDS,
                    initializer=initializer(),
                    env=WORKER_ENVIRONMENT,
                )
                self.executors[place].submit(int)
                # This runs before loky's own hook, which waits for a worker that is importing.
                threading._register_atexit(self.shut_down)  # type: ignore[attr-defined]
            return self.executors[place]

    def shut_down(self) -> None:
        with self.lock:
            executors, self.executors = self.executors, {}
        for executor in executors.values():
            executor.shutdown(kill_workers=True)


POOL = WorkerPool()
