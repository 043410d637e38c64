"""Refresh the bundled US consumer price index from FRED, or from a copy of its CPIAUCNS.csv.

python scripts/update_consumer_prices.py [FILE]
"""

import sys
from pathlib import Path

import pandas as pd

from backtester.data.consumer_prices import BUNDLE

FRED = "https://fred.stlouisfed.org/graph/fredgraph.csv?id=CPIAUCNS"


def update(source: str, bundle: Path = BUNDLE) -> str:
    """Replace the bundle, provided that the source agrees with it. A month may be blank."""
    old, new = (pd.read_csv(path, index_col=0, na_values=".").dropna() for path in (bundle, source))
    if list(new.columns) != list(old.columns):
        raise SystemExit(f"{source} is not FRED's CPIAUCNS: its columns are {list(new.columns)}.")
    level = new["CPIAUCNS"]
    agrees = (level.reindex(old.index) / old["CPIAUCNS"]).between(0.99, 1.01)
    if bad := [*old.index[~agrees], *level.index[level.pct_change().abs() > 0.1]]:
        raise SystemExit(f"{source} has no plausible figure for {bad[0]}. Nothing was changed.")
    bundle.write_text(new.to_csv(float_format="%.3f", lineterminator="\n"), "utf-8", newline="")
    return f"{bundle} ends in {new.index[-1][:7]}; months added: {len(new) - len(old)}."


if __name__ == "__main__":
    print(update(sys.argv[1] if len(sys.argv) > 1 else FRED))
