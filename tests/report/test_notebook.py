"""Every result, and the notebooks in examples/, in a real Jupyter kernel."""

from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
SETUP = """
import warnings
from concurrent.futures import ThreadPoolExecutor
from backtester import *
from backtester.data import sample
from backtester.signals import RSI

warnings.simplefilter("ignore")
prices = sample("KO", "PEP").close.iloc[-700:].rename(columns={"PEP": "<b>P"})
mix, quiet = {"KO": 0.6, "<b>P": 0.4}, {"progress": False, "executor": ThreadPoolExecutor(1)}
result = backtest(prices, RSI(20))
"""
# Each cell, and some words of its display.
CELLS = {
    "result": "100,000 became",
    "result.verdict": "The signal",
    "result.decompose()": "overbetting",
    "result.signal_alone": "timing",
    "result.game": "kelly",
    "result.explain(result.equity.index[50])": "score",
    "result.factors(prices.pct_change())": "The factors explain",
    "next_orders(prices, mix, holdings={}, cash=9000)": "&lt;b&gt;P",
    "compare(prices, {'mix': mix, 'rsi': RSI(20)})": "comes first",
    "sweep(prices, RSI, {'period': [5, 20]}, **quiet)": "The best setting",
    "walk_forward(prices, RSI, {'period': [5, 20]}, **quiet)": "The current setting",
    "timing_luck(prices, RSI(5), rebalance='weekly', **quiet)": "ranges from",
    "quantile_returns(prices, RSI(5), quantiles=2)": "top quantile",
    "frontier(prices)": "&lt;b&gt;P",
    "evaluate_pair(prices, 'KO', '<b>P')": "tradable",
    "simulate(sample('KO'), {'KO': 0.6}, years=1, paths=20, **quiet)": "60% KO",
}


@pytest.fixture(scope="module")
def kernel():
    manager, client = pytest.importorskip("jupyter_client.manager").start_new_kernel(120)
    yield client
    client.stop_channels()
    manager.shutdown_kernel(now=True)


@pytest.fixture
def display_of(kernel, tmp_path):
    """Run a cell, for what it displays. Each test starts with no names, in a folder of its own."""

    def run(code):
        messages = []
        reply = kernel.execute_interactive(code, output_hook=messages.append, timeout=300)
        errors = [m["content"] for m in messages if m["msg_type"] == "error"]
        assert (reply["content"]["status"], errors) == ("ok", []), code
        displays = ("execute_result", "display_data")
        return [m["content"]["data"] for m in messages if m["msg_type"] in displays]

    run(f"import os\nos.chdir({str(tmp_path)!r})\n%reset -f")
    return run


@pytest.mark.parametrize("name", ["portfolio", "pair", "own_signal"])
def test_a_notebook_runs_and_stores_no_output(name, display_of, tmp_path):
    nbformat = pytest.importorskip("nbformat")  # Plotly needs it to display a figure
    notebook = nbformat.read(EXAMPLES / f"{name}.ipynb", as_version=4)
    nbformat.validate(notebook)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell for cell in code if cell.outputs or cell.execution_count] == []
    displays = [display_of(cell.source) for cell in code]
    assert all(displays[1:])  # the first cell may only import
    assert len(list(tmp_path.glob("*.html"))) == 1


def test_every_result_has_a_display_in_which_symbols_stay_text(display_of):
    display_of(SETUP)
    for code, words in CELLS.items():
        (shown,) = display_of(code)
        assert words in shown["text/html"], code
        assert "<b>" not in shown["text/html"], code
