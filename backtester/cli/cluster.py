"""--scheduler, which sends a command's work to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from backtester.errors import BacktestError

Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler. The default is all cores.")
]
SECONDS_TO_CONNECT = 10


@contextmanager
def cluster_at(address: str | None) -> Iterator[Any]:
    """A Dask client, or None without an address."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise BacktestError('--scheduler needs Dask: pip install "dask[distributed]".') from None
    try:
        client = Client(address, timeout=SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise BacktestError(f"There is no Dask scheduler at {address!r}: {error}") from None
    with client:
        if not client.nthreads():
            typer.echo(f"The scheduler at {address} has no workers yet. Waiting...", err=True)
        yield client
