"""The tables of docs/performance.md: python benchmarks/run.py [SECTION ...].

The tables are peers, scale and features. The sections of the first can be named too: engine,
trades, sweeps, futures, sizers, pairs, report, games, reading and first_use. It needs the machine
to itself. TURNS, by default 3, is how often each side of a row is timed.
"""

import subprocess
import sys
import time

from timing import HERE, print_header

PEERS = (
    "engine",
    "trades",
    "sweeps",
    "futures",
    "sizers",
    "pairs",
    "report",
    "games",
    "reading",
    "first_use",
)
OTHERS = ("scale", "features")


def main(names):
    sections = [each for name in names for each in (PEERS if name == "peers" else [name])]
    if not set(sections) <= {*PEERS, *OTHERS}:
        sys.exit(__doc__)
    if set(sections) & set(PEERS):
        print_header("Work", "Ours", "Against", "Its time", "Ratio", "Target")
    failed = []
    for section in sorted(sections, key=lambda name: name in OTHERS):
        began = time.perf_counter()  # each has a process that no other has warmed or filled
        if subprocess.run([sys.executable, HERE / f"{section}.py"], check=False).returncode:
            failed.append(section)
        print(f"{section} took {time.perf_counter() - began:.0f} s.", file=sys.stderr)
    if failed:
        sys.exit(f"Rows failed in: {', '.join(failed)}.")


if __name__ == "__main__":
    main(sys.argv[1:] or ["peers", *OTHERS])
