"""Portfolio constraints, and the solvers that the optimising sizers share."""
