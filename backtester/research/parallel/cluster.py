"""Dask. This is imported only for someone who has a cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from uuid import uuid4

from distributed import WorkerPlugin, get_worker

from backtester.research.parallel.serialization import work_from


class Delivery(WorkerPlugin):  # type: ignore[misc]
    """Unlike scattered data, a plug-in outlives any worker, and reaches those that join later."""

    def __init__(self, parcel: bytes) -> None:
        self.parcel = parcel


@contextmanager
def sent_once(client: Any, parcel: bytes) -> Iterator[Callable[[Any], Any]]:
    """Yields a function of a task, which finds the parcel waiting on its worker."""
    name = f"backtester-{uuid4().hex}"
    client.register_plugin(Delivery(parcel), name=name)
    try:
        yield partial(work_from_delivery, name)
    finally:
        client.unregister_worker_plugin(name)


def work_from_delivery(name: str, task: object) -> Any:
    return work_from(get_worker().plugins[name].parcel, task)
