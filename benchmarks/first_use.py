"""Small jobs as whole processes: beside the peers, and the first use after an install."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import HERE, PEERS_PYTHON, duration, median_time, print_row, race, run_rows

OURS = """from backtester import Costs, backtest
from backtester.signals import RSI
result = backtest(close, RSI(20), fill="close", costs=Costs(1, 0, 0, 0), cash_rate=0)
print(result.equity.iloc[-1])"""
THEIRS = {
    "vectorbt": """from peers.engine import rsi_weights, vectorbt_equity
print(vectorbt_equity(close, rsi_weights(close), 1e-4, "rust"))""",
    "raptorbt": """from peers.engine import raptorbt_run, rsi_weights
weights = rsi_weights(close).to_numpy()
print(raptorbt_run(close, lambda bar, asset: weights[bar, asset], 1e-4)())""",
}

FIRST_USES = {
    "a plain run with its page": "run prices.csv --signal RSI --report run.html",
    "Kelly": "run prices.csv --signal Momentum --sizer Kelly",
    "minimum variance": "run prices.csv --signal Hold --sizer MinVariance --rebalance monthly",
    "rules": "run prices.csv --signal RSI --rule StopLoss(0.05)",
    "a user's signal": "run prices.csv --signal trend.py:trend",
    "entries and exits": "run prices.csv --signal examples/sma_crossover.py:crossover",
    "a pair": "pair KO PEP prices.csv",
    "a sweep": "sweep prices.csv --signal RSI(n) --grid n=10,20,30",
    "orders": "orders prices.csv --signal Momentum --cash 10000",
}
TREND = "def trend(bars):\n    return bars.close[-1] > bars.close[0]\n"
MOST_FIRST_USE = 3  # times the second
BYTECODE = tempfile.TemporaryDirectory()


def final_equity(python, job):
    """Both sides keep their bytecode, whatever their installers and this shell do."""
    script = f"from timing import random_walks\nclose = random_walks(3500, 1)\n{job}"
    settings = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": BYTECODE.name}
    return float(
        subprocess.check_output([python, "-c", script], cwd=HERE, env=os.environ | settings)
    )


def whole_process(peer, target):
    race(
        "RSI, 1 × 3,500, as a whole process",
        lambda: final_equity(sys.executable, OURS),
        peer,
        lambda: median_time(lambda: final_equity(PEERS_PYTHON, THEIRS[peer])),
        target,
        rtol=2e-3,
        turns=5,
    )


def install(folder):
    """The last commit, as its users get it, on the libraries of this environment."""
    subprocess.run(["git", "clone", "--quiet", HERE.parent, folder / "clone"], check=True)
    pip = [sys.executable, "-m", "uv", "--quiet", "pip", "install", "--python", sys.executable]
    options = ["--no-deps", "--compile-bytecode", "--target", folder / "site"]
    subprocess.run([*pip, *options, folder / "clone"], check=True)
    (folder / "clone/examples").rename(folder / "examples")
    (folder / "clone/data/sample.csv").rename(folder / "prices.csv")
    (folder / "trend.py").write_text(TREND)


def first_use():
    """Each feature has an empty cache of its own, so none gains from those before it."""
    with tempfile.TemporaryDirectory() as name:
        folder, began = Path(name), time.perf_counter()
        install(folder)
        print_row("Building and installing", duration(time.perf_counter() - began), *[""] * 4)

        def timed(command, cache):
            settings = {"PYTHONPATH": str(folder / "site"), "NUMBA_CACHE_DIR": str(folder / cache)}
            words = [sys.executable, "-m", "backtester", *command.split()]
            options = {"cwd": folder, "env": os.environ | settings}
            return median_time(lambda: subprocess.check_output(words, **options), budget=0)

        for feature, command in FIRST_USES.items():
            (first, answer), (second, again) = (timed(command, feature) for _ in range(2))
            assert answer == again
            missed = ", missed" * (first > MOST_FIRST_USE * second)
            cells = duration(first), "its second use", duration(second), f"{first / second:.2f}×"
            print_row(f"First use: {feature}", *cells, f"at most {MOST_FIRST_USE}×{missed}")


ROWS = [
    (whole_process, "vectorbt", 2),
    (whole_process, "raptorbt", 1),
    (first_use,),
]

if __name__ == "__main__":
    run_rows(ROWS, sys.argv[1:])
