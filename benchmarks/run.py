"""The tables of docs/performance.md: python benchmarks/run.py [peers] [scale] [features].

It takes about a quarter of an hour, and needs the machine to itself.
"""

import subprocess
import sys

from timing import HERE, print_header

TABLES = {
    "peers": [
        "engine",
        "trades",
        "sizers",
        "sweeps",
        "pairs",
        "report",
        "games",
        "futures",
        "reading",
    ],
    "scale": ["scale"],
    "features": ["features"],
}


def main(tables):
    if not set(tables) <= TABLES.keys():
        sys.exit(__doc__)
    for table in tables or TABLES:
        if table == "peers":
            print_header("Work", "Ours", "Against", "Its time", "Ratio", "Target")
        for script in TABLES[table]:  # each in a process that no other has warmed or filled
            subprocess.run([sys.executable, HERE / f"{script}.py"], check=True)


if __name__ == "__main__":
    main(sys.argv[1:])
