"""A signal's own trades, followed on prices alone."""
