"""Running tasks on any executor, with a bar to show how far they are."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from importlib.util import find_spec
from typing import Any, TypeVar

from backtester.errors import ParameterError
from backtester.research.parallel.dispatcher import on_all_cores
from backtester.research.parallel.serialization import run_serialized, serialize
from backtester.research.parallel.workers import core_count

Answer = TypeVar("Answer")


def as_finished(
    work: Callable[[Any], Answer], tasks: Sequence[object], executor: Executor | None
) -> Generator[tuple[int, Future[Answer]]]:
    """Each task's number, and the outcome of `work(task)`. Closing this cancels the rest.

    The default is a process on every core.
    """
    if executor is None:
        yield from on_all_cores(work, tasks)
        return
    with submitting(work, executor) as submit:
        numbers: dict[Future[Answer], int] = {}
        try:
            for number, task in enumerate(tasks):
                numbers[submit(task)] = number
            for future in as_completed(numbers):
                yield numbers.pop(future), future
        finally:
            for future in numbers:
                future.cancel()


@contextmanager
def submitting(work: Callable[[Any], Any], executor: Any) -> Iterator[Callable[..., Future[Any]]]:
    if client := dask_client(executor):
        from backtester.research.parallel.cluster import sent_once

        pool = client.get_executor(pure=False) if executor is client else executor
        with sent_once(client, serialize(work)) as call:
            yield partial(pool.submit, call)
    elif isinstance(executor, ThreadPoolExecutor):
        yield lambda task: executor.submit(work, task)
    elif isinstance(executor, Executor):
        payload = serialize(work)
        yield lambda task: executor.submit(run_serialized, payload, task)
    else:
        raise ParameterError(
            f"executor must be a concurrent.futures.Executor or a Dask client, not {executor!r}."
        )


def dask_client(executor: object) -> Any:
    client = getattr(executor, "_client", executor)
    return client if hasattr(client, "register_plugin") else None


def worker_count(executor: Executor | None) -> int:
    """About how many tasks it runs at once."""
    if client := dask_client(executor):
        return sum(client.nthreads().values()) or core_count()
    return getattr(executor, "_max_workers", None) or core_count()


def run_tasks(
    work: Callable[[Any, Any], Answer],
    shared: object,
    tasks: Sequence[object],
    executor: Executor | None,
    progress: str | None,
) -> list[Answer]:
    """`work(shared, task)` for each task, in order. For compiled work: the default is threads."""
    answers = {}
    with ExitStack() as stack:
        if executor is None:
            executor = stack.enter_context(ThreadPoolExecutor(core_count()))
        advance = stack.enter_context(progress_bar(progress, len(tasks)))
        finished = as_finished(partial(work, shared), tasks, executor)
        for number, outcome in stack.enter_context(closing(finished)):
            answers[number] = outcome.result()
            advance(1)
    return [answers[number] for number in range(len(tasks))]


@contextmanager
def progress_bar(label: str | None, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function that advances it. It is drawn with a label, in a terminal or notebook."""
    if label and (console := live_console()):
        from rich.progress import Progress

        with Progress(console=console, transient=True) as bar:
            yield partial(bar.advance, bar.add_task(label, total=total))
    else:
        yield lambda steps: None


def live_console() -> Any:
    """Standard error, or None if nothing can be redrawn there."""
    from rich.console import Console

    console = Console(stderr=True)
    is_live = find_spec("ipywidgets") if console.is_jupyter else console.is_terminal
    return console if is_live else None
