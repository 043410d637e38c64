"""What the benchmarks share: inputs, a timer, a table, and calls into the peers' environment.

Peers' pins conflict with ours, so they live in the Python that PEERS_PYTHON names. Their side of
each benchmark is a function in benchmarks/peers/, which takes and returns arrays and plain values.
"""

import atexit
import gc
import os
import pickle
import subprocess
import sys
import tempfile
import time
import traceback
from functools import cache
from importlib import import_module
from pathlib import Path
from statistics import median

import numpy as np

HERE = Path(__file__).parent
PEERS_PYTHON = os.environ.get("PEERS_PYTHON", str(HERE.parent / ".venv-peers/bin/python"))
os.environ["RAPTORBT_NO_VERSION_CHECK"] = "1"  # or it goes online
os.environ["TQDM_DISABLE"] = "1"  # backtesting.py's progress bar
TURNS = int(os.environ.get("TURNS", "3"))


def random_walks(bars, assets, seed=0):
    """Closes of daily bars, or of minute bars where that many days would not fit a calendar."""
    import pandas as pd

    daily = bars <= 20_000
    steps = np.random.default_rng(seed).normal(0, 0.01 if daily else 0.0005, (bars, assets))
    index = pd.date_range("1990-01-01", periods=bars, freq="B" if daily else "min")
    return pd.DataFrame(100 * np.exp(steps.cumsum(axis=0)), index, [f"A{i}" for i in range(assets)])


def random_bars(bars):
    """One asset's open, high, low and close. Each bar opens at the last close.

    The peers' rules for a gap past a stop differ, and without gaps their answers can be compared.
    """
    close = random_walks(bars, 1)["A0"]
    opens, size = close.shift().fillna(close), close.pct_change().std()
    up, down = 1 + size * np.random.default_rng(1).random((2, bars)) / 2
    high, low = np.maximum(opens, close) * up, np.minimum(opens, close) / down
    return close.to_frame("close").assign(open=opens, high=high, low=low)


def crossings(close):
    """Where the close rises through its 20-bar average, and where it falls through it."""
    above = (close > close.rolling(20).mean()).astype(float).diff()
    return above > 0, above < 0


def random_weights(close):
    """Long, a little short of fully invested, and new on every bar."""
    return close * 0 + 0.99 * np.random.default_rng(1).dirichlet(
        np.ones(close.shape[1]), len(close)
    )


def rsi_weights(close, period=20):
    """1 − 2·RSI, as a peer's user would work it out."""
    moves = np.log(close).diff()
    return (-moves.rolling(period).sum() / moves.abs().rolling(period).sum()).fillna(0).clip(-1, 1)


def median_time(work, budget=0.4, clock=time.perf_counter):
    """The median seconds of as many runs as fit the budget, or of one, and the answer."""
    times, began = [], time.perf_counter()
    while not times or time.perf_counter() - began < budget:
        start = clock()
        answer = work()
        times.append(clock() - start)
    return median(times), answer


def warm_time(work, budget=0.4, clock=time.perf_counter):
    """The same, after a run that is not counted."""
    work()
    return median_time(work, budget, clock)


def in_turns(*sides, turns=TURNS):
    """Each side's median (seconds, answer), so that a slow spell of the machine favours none.

    A side's first turn may include its imports and compiling. The median leaves that out.
    """
    timings = zip(*([side() for side in sides] for _ in range(turns)), strict=True)
    return [(median(seconds for seconds, _ in each), each[-1][1]) for each in timings]


def race(work, ours, peer, theirs, target, *, rtol=0, atol=0, turns=TURNS):
    """Time two sides in turns, compare their answers, and print the row.

    `theirs` gives (seconds, answer). `ours` is a function to time, which gives the answer.
    """
    ours()
    (our_time, answer), (their_time, expected) = in_turns(
        lambda: median_time(ours), theirs, turns=turns
    )
    np.testing.assert_allclose(answer, expected, rtol=rtol, atol=atol)
    print_ratio(work, our_time, peer, their_time, target)


def run_rows(rows, wanted):
    """Call each (function, *arguments), or the `wanted` ones by name. One that fails stops none."""
    failed = False
    for function, *arguments in rows:
        if not wanted or function.__name__ in wanted:
            try:
                function(*arguments)
            except Exception as error:
                traceback.print_exc()
                reason = "The answers differ" if isinstance(error, AssertionError) else "Failed"
                print_row(function.__name__, reason, *[""] * 4)
                failed = True
    sys.exit(failed)


def peak_megabytes():
    """This process's peak resident memory on Linux, and what its workers hold of their own."""

    def kilobytes(process, name):
        return int(Path(f"/proc/{process}/status").read_text().split(name)[1].split()[0])

    workers = " ".join(file.read_text() for file in Path("/proc/self/task").glob("*/children"))
    held = sum(kilobytes(worker, "RssAnon:") for worker in workers.split())
    return (kilobytes("self", "VmHWM:") + held) / 1024


def in_fresh_process(function, *arguments, python=sys.executable):
    """The result of "module:function", from benchmarks/, and its process's peak MB."""
    with tempfile.TemporaryDirectory() as folder:
        parcel = Path(folder) / "parcel"
        parcel.write_bytes(pickle.dumps(arguments))
        subprocess.run([python, __file__, function, parcel], check=True)
        return pickle.loads(parcel.read_bytes())


@cache
def peers_process():
    """One for a whole script, so that the peers import and compile once."""
    if not Path(PEERS_PYTHON).exists():
        sys.exit("The peers are not installed. Run `make bench`, or set PEERS_PYTHON.")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = subprocess.Popen([PEERS_PYTHON, __file__], **pipes)
    atexit.register(process.communicate)
    return process


def in_peers(function, *arguments):
    """A function that calls "module:function" in the peers' environment, and gives its result."""

    def call():
        process = peers_process()
        pickle.dump((function, arguments), process.stdin)
        process.stdin.flush()
        try:
            return pickle.load(process.stdout)
        except EOFError:  # it has printed why
            peers_process.cache_clear()
            raise

    return call


def serve():
    """Answer `in_peers` until its script ends."""
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    while sys.stdin.buffer.peek():
        function, arguments = pickle.load(sys.stdin.buffer)
        gc.collect()
        gc.freeze()  # or one peer's imports would slow the next one's collections
        pickle.dump(named(function)(*arguments), answers)
        answers.flush()


def named(function):
    module, name = function.split(":")
    return getattr(import_module(module), name)


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def print_row(*cells):
    """One row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def print_ratio(work, ours, peer, theirs, target):
    """Work | ours | peer | the peer's time | ratio | target."""
    ratio = theirs / ours
    missed = "" if ratio >= target else ", missed"
    times = f"{ratio:,.0f}×" if ratio >= 100 else f"{ratio:.3g}×"
    print_row(work, duration(ours), peer, duration(theirs), times, f"{target:g}×{missed}")


if __name__ == "__main__" and sys.argv[1:]:
    parcel = Path(sys.argv[2])
    answer = named(sys.argv[1])(*pickle.loads(parcel.read_bytes()))
    parcel.write_bytes(pickle.dumps((answer, peak_megabytes())))
elif __name__ == "__main__":
    serve()
