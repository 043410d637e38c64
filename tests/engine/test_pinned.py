"""The accountant writes the ledgers that the first release wrote, line for line."""

import numpy as np
import pytest

from tests.engine.pinned_runs import RUNS, STORE, outcome


@pytest.mark.parametrize("name", [name for name in RUNS if name != "deposits"])
def test_the_ledger_and_the_equity_are_as_stored(name):
    found = outcome(name)
    with np.load(STORE) as stored:
        assert found["lines"].tolist() == stored[f"{name}.lines"].tolist()
        for part in ("amounts", "equity"):
            np.testing.assert_allclose(found[part], stored[f"{name}.{part}"], 1e-9, 1e-8)


def test_cash_flows_are_as_stored_until_the_money_runs_out():
    """That release paid a withdrawal before its sales, and skipped the one too large, on bar 27."""
    found = outcome("deposits")
    with np.load(STORE) as stored:
        np.testing.assert_allclose(found["equity"], [*stored["deposits.equity"][:27], 0], 1e-9)
        count = int(np.char.startswith(stored["deposits.lines"], b"02-10").argmax())
        lines = found["lines"][:count], stored["deposits.lines"][:count]
        ours, theirs = (np.argsort(each, kind="stable") for each in lines)
        assert count > 100
        assert lines[0][ours].tolist() == lines[1][theirs].tolist()
        np.testing.assert_allclose(found["amounts"][ours], stored["deposits.amounts"][theirs], 1e-9)
