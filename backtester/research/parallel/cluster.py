"""Dask. This is imported only for someone who has a cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from uuid import uuid4

from distributed import WorkerPlugin, get_worker

from backtester.research.parallel.serialization import run_serialized


class PayloadPlugin(WorkerPlugin):  # type: ignore[misc]
    """Unlike scattered data, a plug-in outlives any worker, and reaches those that join later."""

    def __init__(self, payload: bytes) -> None:
        self.payload = payload


@contextmanager
def sent_once(client: Any, payload: bytes) -> Iterator[Callable[[Any], Any]]:
    """Yields a function of a task, which finds the payload waiting on its worker."""
    name = f"backtester-{uuid4().hex}"
    client.register_plugin(PayloadPlugin(payload), name=name)
    try:
        yield partial(run_from_plugin, name)
    finally:
        client.unregister_worker_plugin(name)


def run_from_plugin(name: str, task: object) -> Any:
    return run_serialized(get_worker().plugins[name].payload, task)
