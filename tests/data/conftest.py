import pytest

from backtester.data import load
from tests.data.fake_yahoo import server  # noqa: F401


@pytest.fixture
def save(tmp_path):
    """Write text as a file, byte for byte."""

    def write(text, name="X.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


@pytest.fixture
def read(save):
    return lambda text, name="X.csv", **options: load(save(text, name), **options)
