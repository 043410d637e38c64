"""Refresh the bundled T-bill history from FRED, or from a copy of its TB3MS.csv.

python scripts/update_treasury_bills.py [FILE]
"""

import sys
from pathlib import Path

import pandas as pd

from backtester.data.treasury_bills import BUNDLE

FRED = "https://fred.stlouisfed.org/graph/fredgraph.csv?id=TB3MS"


def update(source: str, bundle: Path = BUNDLE) -> str:
    """Replace the bundle, provided that the source has every month of it and none missing."""
    old, new = (pd.read_csv(path, index_col=0, parse_dates=True) for path in (bundle, source))
    if list(new.columns) != ["TB3MS"] or not isinstance(new.index, pd.DatetimeIndex):
        raise SystemExit(f"{source} is not FRED's TB3MS: its columns are {list(new.columns)}.")
    months = pd.date_range(old.index[0], max(old.index[-1], new.index[-1]), freq="MS")
    rates = pd.to_numeric(new["TB3MS"], errors="coerce").reindex(months)
    if len(bad := rates.index[~rates.between(-1, 25)]):
        raise SystemExit(f"{source} has no plausible rate for {bad[0]:%Y-%m}. Nothing was changed.")
    text = rates.to_csv(index_label="observation_date", float_format="%.2f", lineterminator="\n")
    bundle.write_text(text, "utf-8", newline="")
    return f"{bundle} ends in {months[-1]:%Y-%m}; months added: {len(rates) - len(old)}."


if __name__ == "__main__":
    print(update(sys.argv[1] if len(sys.argv) > 1 else FRED))
