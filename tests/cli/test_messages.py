"""A message names an option as the user typed it, and every page takes a title."""

import inspect
import json
from contextvars import copy_context
from pathlib import Path

import pytest

from backtester import BacktestError, ParameterError, backtest
from backtester.cli import app_for
from backtester.errors import FLAGS, as_typed
from backtester.signals import Hold
from tests.markets import walks

pytestmark = pytest.mark.filterwarnings("ignore::backtester.errors.BacktestWarning")

# As written, in Python, and on the command line.
SPELLINGS = [
    ("Set start= later.", None, "Set --start later."),
    ("cash_rate must be a rate.", None, "--cash-rate must be a rate."),
    ("Pass adjusted=False (--unadjusted).", "Pass adjusted=False.", "Pass --unadjusted."),
    ("Say zone='A/B' (--zone).", "Say zone='A/B'.", "Say --zone A/B."),
    ("Use a={'x': 1} (--a x=1) here.", "Use a={'x': 1} here.", "Use --a x=1 here."),
    ("Use b={'x': {'y': 2}} (--b x:y=2).", "Use b={'x': {'y': 2}}.", "Use --b x:y=2."),
    ("Use yahoo() (--yahoo).", "Use yahoo().", "Use --yahoo."),
    ("Give Deposits(9, start=...) a cooldown=.", None, None),
    ("period must be whole.", None, None),
]


@pytest.mark.parametrize(("written", "in_python", "as_flags"), SPELLINGS)
def test_spellings(written, in_python, as_flags):
    command = copy_context()
    command.run(FLAGS.set, {"--start", "--cash-rate"})
    assert as_typed(written) == (in_python or written)
    assert command.run(as_typed, written) == (as_flags or written)


def test_errors_and_notes_name_flags_on_the_command_line_and_keywords_in_python(cli):
    close = walks(100, 3, seed=0)
    close.iloc[:30, 1:] = None
    files = {"p.csv": close.to_csv()}
    assert "Error: --capital must be" in cli("run", "p.csv", "--capital", "0", files=files)[2]
    assert "Set --start to" in " ".join(cli("run", "p.csv")[1].split())
    assert "Set --start to" in str(json.loads(cli("run", "p.csv", "--json")[1])["notes"])
    assert "Set start= to" in " ".join(repr(backtest(close, Hold())).split())
    with pytest.raises(ParameterError, match=r"^capital must be"):
        backtest(close, Hold(), capital=0)


def test_every_command_with_a_page_takes_a_title(cli):
    options = [
        inspect.signature(each.callback).parameters for each in app_for().registered_commands
    ]
    assert {"title" in names for names in options if "report" in names} == {True}
    page = "--report", "page.html", "--title", "Mrs <Smith>"
    files = {"p.csv": walks(100, 2, seed=0).to_csv()}
    for command in (["run"], ["compare", "--weights", "A=1", "--weights", "B=1"]):
        assert cli(*command, "p.csv", *page, files=files)[0] == 0
        assert "<h1>Mrs &lt;Smith&gt;</h1>" in Path("page.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("signal", "mend"),
    [
        (["A", "B"], "give their weights"),
        (lambda bars: bars.close.rolling(3).mean(), r"For pandas, use bars\.frame"),
    ],
)
def test_a_first_mistake_in_python_is_given_its_mend(signal, mend):
    with pytest.raises(BacktestError, match=mend):
        backtest(walks(10, 2, seed=0), signal)
