"""A small job as a whole process, which is mostly its imports."""

import subprocess
import sys

from timing import HERE, PEERS_PYTHON, median_time, race, run_rows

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


def final_equity(python, job):
    script = f"from timing import random_walks\nclose = random_walks(3500, 1)\n{job}"
    return float(subprocess.check_output([python, "-c", script], cwd=HERE))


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


ROWS = [
    (whole_process, "vectorbt", 2),
    (whole_process, "raptorbt", 1),
]

if __name__ == "__main__":
    run_rows(ROWS, sys.argv[1:])
