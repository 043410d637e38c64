"""The default executor: this process and the workers take tasks from one queue.

Work begins here at once, and a worker takes a task only when it has started, so a short job never
waits for one. loky's executor alone leaves this process idle, and is slower: see
`benchmarks/sweeps.py`.
"""

import math
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import redirect_stdout, suppress
from queue import SimpleQueue
from typing import Any, ClassVar
from uuid import uuid4

from backtester.compiled import Kernel
from backtester.errors import BacktestWarning
from backtester.research.parallel.serialization import deserialize, serialize
from backtester.research.parallel.workers import POOL, core_count, one_blas_thread

CHUNK_SECONDS = 0.1  # of tasks sent together, since on busy cores a message takes milliseconds
JOBS: dict[str, Callable[[Any], Any]] = {}  # in a worker: the work that it has been sent


def on_all_cores(
    work: Callable[[Any], Any], tasks: Sequence[object]
) -> Iterator[tuple[int, Future[Any]]]:
    """Each task's number and the outcome of `work(task)`, in the order that they finish."""
    dispatcher, began = Dispatcher(work, tasks), time.monotonic()
    try:
        with one_blas_thread():
            if dispatcher.workers > 0:
                threading.Thread(target=dispatcher.start_workers, daemon=True).start()
            for _ in tasks:
                yield dispatcher.next_outcome()
    finally:
        Dispatcher.delay -= time.monotonic() - began
        dispatcher.close()
    if dispatcher.error:
        warnings.warn(f"The work went on in one process. {dispatcher.error}", BacktestWarning, 2)


def load_job(job: str, payload: bytes) -> None:
    Kernel.is_silent = True
    JOBS[job] = deserialize(payload)


def drop_job(job: str) -> None:
    del JOBS[job]


def run_chunk(job: str, tasks: list[object]) -> list[Any]:
    with redirect_stdout(sys.stderr):  # a user's prints must not land amid the parent's output
        return [JOBS[job](task) for task in tasks]


class Dispatcher:
    """One job's queue of tasks. A task that a worker fails at is run in this process."""

    delay: ClassVar[float] = 0.5  # seconds of work, over all jobs, before workers are started

    def __init__(self, work: Callable[[Any], Any], tasks: Sequence[object]) -> None:
        self.work, self.tasks, self.waiting = work, tasks, deque(range(len(tasks)))
        self.job, self.workers = uuid4().hex, min(core_count(), len(tasks)) - 1
        self.returned: SimpleQueue[tuple[int, Future[list[Any]], int]] = SimpleQueue()
        self.in_flight: set[int] = set()
        self.closed, self.error = threading.Event(), ""
        self.task_seconds = math.inf  # of the latest task in this process

    def next_outcome(self) -> tuple[int, Future[Any]]:
        outcome: Future[Any] = Future()
        if self.returned.empty() and (taken := self.take(1)):
            number = taken[0]
        else:
            number, chunk, place = self.returned.get()
            if not (error := chunk.exception()):
                outcome.set_result(chunk.result()[place])
                return number, outcome
            self.error = self.error or f"A worker failed: {error}"
        began = time.perf_counter()
        outcome.set_result(self.work(self.tasks[number]))
        self.task_seconds = time.perf_counter() - began
        return number, outcome

    def take(self, count: int) -> list[int]:
        taken: list[int] = []
        with suppress(IndexError):
            while len(taken) < count:
                taken.append(self.waiting.popleft())
        return taken

    def start_workers(self) -> None:
        if self.closed.wait(max(self.delay, 0)) or not self.waiting:
            return
        try:
            payload = serialize(self.work)
        except Exception as error:
            self.error = str(error)
            return
        for place in range(1, self.workers):
            threading.Thread(target=self.feed, args=(place, payload), daemon=True).start()
        self.feed(0, payload)

    def feed(self, place: int, payload: bytes) -> None:
        """Send one worker the job, then tasks until there are none."""
        try:
            worker = POOL.after(place, load_job, self.job, payload)
            # A second chunk keeps it busy while its answer travels, until near the end.
            for reserve in 0, 2 * core_count():
                self.send(worker, reserve)
            self.closed.wait()
            with suppress(RuntimeError):  # it may have been shut down
                worker.submit(drop_job, self.job)
        except Exception as error:
            self.error = str(error)

    def send(self, worker: Any, reserve: int) -> None:
        """Send a chunk, and another whenever one returns, while over `reserve` tasks wait."""
        if len(self.waiting) <= reserve or self.error:
            return
        share = len(self.waiting) // (2 * core_count())
        if not (numbers := self.take(max(min(int(CHUNK_SECONDS / self.task_seconds), share), 1))):
            return

        def receive(chunk: Future[list[Any]]) -> None:
            self.in_flight.difference_update(numbers)
            for place, number in enumerate(numbers):
                self.returned.put((number, chunk, place))
            if not chunk.exception():
                self.send(worker, reserve)

        self.in_flight.update(numbers)
        try:
            chunk = worker.submit(run_chunk, self.job, [self.tasks[number] for number in numbers])
        except Exception as error:
            (chunk := Future()).set_exception(error)
        chunk.add_done_callback(receive)

    def close(self) -> None:
        self.waiting.clear()
        self.closed.set()
        if self.in_flight:  # the job was interrupted
            POOL.shut_down()
