import os
from pathlib import Path

import pytest
from hypothesis import settings

from backtester.errors import FLAGS
from tests.offline import stay_offline  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def messages_for_python():
    """A command that is run without `main` leaves its flags in force."""
    FLAGS.set(())


@pytest.fixture(scope="session")
def real_prices():
    """The folder of real price files, which are not ours to distribute."""
    folder = os.environ.get("BACKTESTER_PRICES")
    if not folder:
        pytest.skip("BACKTESTER_PRICES does not name a folder of real prices")
    return Path(folder)
