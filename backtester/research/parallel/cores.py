"""The default executor: this process, joined by one of loky's on each other core.

Work begins here at once, and a worker takes a task only when it has started up, so a short job
never waits for one. The workers are kept for the next job.
"""

import math
import os
import signal
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, redirect_stdout, suppress
from functools import cache, lru_cache
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from typing import Any, ClassVar

from backtester.errors import BacktestWarning
from backtester.research.parallel.serialization import get_ready, pack, work_from

PATIENCE = 0.5  # seconds of work, over all jobs, before workers are worth starting
ERRAND_SECONDS = 0.1  # of tasks sent together, since on busy cores a message takes milliseconds
IDLE_SECONDS = 300  # after which a worker leaves
THREAD_LIMITS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")


@cache
def core_count() -> int:
    """Within the process's affinity and its container's quota."""
    from loky import cpu_count

    return int(cpu_count())


def on_all_cores(
    work: Callable[[Any], Any], tasks: Sequence[object]
) -> Iterator[tuple[int, Future[Any]]]:
    crew, began = Crew(work, tasks), time.monotonic()
    try:
        with one_blas_thread():
            if min(core_count(), len(tasks)) > 1:
                threading.Thread(target=crew.enlist, daemon=True).start()
            for _ in tasks:
                yield crew.next_outcome()
    finally:
        Workers.patience -= time.monotonic() - began
        crew.disband()
    if crew.trouble:
        warnings.warn(f"The work went on in one process. {crew.trouble}", BacktestWarning, 2)


def one_blas_thread() -> AbstractContextManager[Any]:
    """Its threads spin for a tenth of a second after each product, on the workers' cores."""
    return thread_pools(len(sys.modules)).limit(limits=1)  # type: ignore[no-any-return]


@lru_cache(maxsize=1)
def thread_pools(modules: int) -> Any:
    """BLAS's and OpenMP's. Finding them is slow, and only an import can add one."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def work_aside(parcel: Path, tasks: list[object]) -> list[Any]:
    """What a user's code prints in a worker must not land amid this process's output."""
    with redirect_stdout(sys.stderr):
        return [work_from(parcel, task) for task in tasks]


class Crew:
    """This thread and the workers draw on one queue of tasks."""

    def __init__(self, work: Callable[[Any], Any], tasks: Sequence[object]) -> None:
        self.work, self.tasks, self.waiting = work, tasks, deque(range(len(tasks)))
        self.returned: SimpleQueue[tuple[int, Future[list[Any]], int]] = SimpleQueue()
        self.away: set[int] = set()
        self.over, self.trouble = threading.Event(), ""
        self.pace = math.inf  # the seconds that the latest task took here

    def next_outcome(self) -> tuple[int, Future[Any]]:
        outcome: Future[Any] = Future()
        if self.returned.empty() and (drawn := self.draw(1)):
            number = drawn[0]
        else:
            number, errand, place = self.returned.get()
            if not (error := errand.exception()):
                outcome.set_result(errand.result()[place])
                return number, outcome
            self.trouble = self.trouble or f"A worker failed: {error}"
        began = time.perf_counter()
        outcome.set_result(self.work(self.tasks[number]))
        self.pace = time.perf_counter() - began
        return number, outcome

    def draw(self, count: int) -> list[int]:
        drawn: list[int] = []
        with suppress(IndexError):
            while len(drawn) < count:
                drawn.append(self.waiting.popleft())
        return drawn

    def enlist(self) -> None:
        if self.over.wait(max(Workers.patience, 0)) or not self.waiting:
            return
        try:
            with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                (parcel := Path(folder) / "parcel").write_bytes(pack(self.work))
                pool = Workers.ready_for(parcel)
                # A second errand keeps a worker busy while its answer travels, until near the end.
                for reserve in (0, 2 * core_count()) * (core_count() - 1):
                    self.send(pool, parcel, reserve)
                self.over.wait()
        except Exception as error:
            self.trouble = str(error)

    def send(self, pool: Any, parcel: Path, reserve: int) -> None:
        """Hand over an errand of some tasks, and another each time that one comes back."""
        if len(self.waiting) <= reserve or self.trouble:
            return
        share = len(self.waiting) // (2 * core_count())
        if not (numbers := self.draw(max(min(int(ERRAND_SECONDS / self.pace), share), 1))):
            return

        def receive(errand: Future[list[Any]]) -> None:
            self.away.difference_update(numbers)
            for place, number in enumerate(numbers):
                self.returned.put((number, errand, place))
            if not errand.exception():
                self.send(pool, parcel, reserve)

        self.away.update(numbers)
        try:
            errand = pool.submit(work_aside, parcel, [self.tasks[number] for number in numbers])
        except Exception as error:
            (errand := Future()).set_exception(error)
        errand.add_done_callback(receive)

    def disband(self) -> None:
        self.waiting.clear()
        self.over.set()
        if self.away:  # interrupted
            Workers.dismiss()


class Workers:
    """The one pool of the process."""

    patience: ClassVar[float] = PATIENCE
    pool: ClassVar[Any] = None
    surroundings: ClassVar[object] = None  # as the workers inherited them
    lock: ClassVar[threading.RLock] = threading.RLock()

    @classmethod
    def ready_for(cls, parcel: Path) -> Any:
        """The pool, once a worker has opened the parcel."""
        from loky import BrokenProcessPool

        try:
            (pool := cls.hired()).submit(get_ready, parcel).result()
        except BrokenProcessPool:  # one died since the last job
            cls.dismiss()
            (pool := cls.hired()).submit(get_ready, parcel).result()
        return pool

    @classmethod
    def hired(cls) -> Any:
        from loky import ProcessPoolExecutor

        with cls.lock:
            surroundings = os.getcwd(), sys.path.copy(), dict(os.environ)
            if cls.pool is None or surroundings != cls.surroundings:
                cls.dismiss()
                cls.surroundings = surroundings
                cls.pool = ProcessPoolExecutor(
                    core_count() - 1,
                    timeout=IDLE_SECONDS,
                    initializer=signal.signal,
                    initargs=(signal.SIGINT, signal.SIG_IGN),  # Ctrl-C is for this process
                    env={f"{library}_NUM_THREADS": "1" for library in THREAD_LIMITS},
                )
                cls.pool.submit(int)
                # Ahead of loky's own hook, which would wait for a worker that is still importing.
                threading._register_atexit(cls.dismiss)  # type: ignore[attr-defined]
            return cls.pool

    @classmethod
    def dismiss(cls) -> None:
        with cls.lock:
            pool, cls.pool = cls.pool, None
        if pool is not None:
            pool.shutdown(kill_workers=True)
