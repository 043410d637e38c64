"""Percentages in the text of a signal, a rule or costs, and the help's own line."""

import pytest

from backtester import Costs, ParameterError
from backtester.cli.specs import build
from backtester.cli.strategy_file import call
from backtester.cli.sweep_options import filled
from backtester.cli.values import with_fractions
from backtester.rules import StopLoss, Taxes, Withdrawals


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Taxes(32%,15%)", Taxes(0.32, 0.15)),
        ("Withdrawals(percent=4%)", Withdrawals(percent=0.04)),
        ("StopLoss(7 %)", StopLoss(0.07)),
        (call("Taxes", {"short_term": "32%", "long_term": "15%"}), Taxes(0.32, 0.15)),
        (filled("Taxes(x, 15%)", {"x": 0.32}), Taxes(0.32, 0.15)),
    ],
)
def test_a_percentage_is_its_fraction(text, expected):
    assert repr(build(text, "rule")) == repr(expected)


def test_a_rate_of_costs_takes_a_percentage_and_quoted_text_keeps_its_sign():
    assert build("Costs(1, 2, 1.5%, borrow_fee=.3%)", "costs") == Costs(1, 2, 0.015, 0.003)
    assert with_fractions("""f('5%.csv', "60%", -5%)""") == """f('5%.csv', "60%", -5e-2)"""


@pytest.mark.parametrize(
    ("text", "role"),
    [
        ("Withdrawals(4%)", "rule"),
        ("Deposits(amount=4%)", "rule"),
        ("Costs(0.1%)", "costs"),
        ("Costs(1, 0.1%)", "costs"),
        ("Costs(slippage_bps=0.1%)", "costs"),
        ("Costs(min_commission=1%)", "costs"),
        ("Costs(commission_per_share=0.1%)", "costs"),
        ("Costs(per_asset={'A': {'slippage_bps': 0.1%}})", "costs"),
    ],
)
def test_money_and_basis_points_take_no_percentage(text, role):
    with pytest.raises(ParameterError, match="take no percent sign"):
        build(text, role)


@pytest.mark.parametrize("command", [[], ["run"]])
def test_the_help_lists_no_value_for_a_switch(cli, command):
    output = cli(*command, "--help")[1]
    assert "--help" in output
    assert "bool" not in output.lower()
