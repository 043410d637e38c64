"""From files and DataFrames to each asset's bars, as the source states them."""
