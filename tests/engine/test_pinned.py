"""The accountant writes the ledgers that the first release wrote, line for line."""

import numpy as np
import pytest

from tests.engine.pinned_runs import RUNS, STORE, outcome


@pytest.mark.parametrize("name", RUNS)
def test_the_ledger_and_the_equity_are_as_stored(name):
    found = outcome(name)
    with np.load(STORE) as stored:
        assert found["lines"].tolist() == stored[f"{name}.lines"].tolist()
        for part in ("amounts", "equity"):
            np.testing.assert_allclose(found[part], stored[f"{name}.{part}"], 1e-9, 1e-8)
