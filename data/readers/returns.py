"""A table that the user says holds returns."""

from backtester.data.cleaning.history import PriceHistory
from backtester.data.cleaning.returns import compound
from backtester.data.options import LoadOptions
from backtester.data.readers.asset_bars import read_histories
from backtester.data.readers.columns import close_of
from backtester.data.readers.layout import TableLayout
from backtester.data.readers.table import RawTable
from backtester.data.readers.vocabulary import FACTOR_RETURNS, plain


def read_returns(table: RawTable, layout: TableLayout, options: LoadOptions) -> list[PriceHistory]:
    """Each asset's returns, compounded. They stand in the columns that `layout` calls closes."""
    columns = {s: close_of(own) for s, own in layout.assets.items()}
    unit = options.returns if isinstance(options.returns, str) else "fraction"
    if unit == "fraction" and all("%" in table.headers[column] for column in columns.values()):
        unit = "percent"
    if FACTOR_RETURNS in map(plain, columns):
        table.notes.append(
            "Mkt-RF and the other factors are returns beyond cash. Add RF to them for the return "
            "of a funded holding."
        )
    cells = "rate" if unit == "percent" else "fraction"  # what a percent sign in a cell means
    wanted = TableLayout(layout.labels, {symbol: {cells: i} for symbol, i in columns.items()})
    assets = read_histories(table, wanted, options)
    for bars in assets:
        bars.fields = {"return": bars.fields[cells]}
        bars.origin.headers = {"return": bars.origin.headers[cells]}
        bars.origin.includes_dividends = options.adjusted is not False
    return compound(assets, unit, options.accepts_jumps)
