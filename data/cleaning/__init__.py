"""Checking each asset's bars, counting corporate actions once, and aligning them in time."""
