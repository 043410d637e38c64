"""How a part of a result shows itself."""

import pandas as pd


class ShownAsTable:
    """Prints as its `_table`, and displays as that in a notebook."""

    @property
    def _table(self) -> pd.DataFrame:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._table.to_string(float_format="{:.4f}".format, na_rep="n/a")

    def _repr_html_(self) -> str:
        return self._table.to_html(float_format="{:.4f}".format, na_rep="n/a")
