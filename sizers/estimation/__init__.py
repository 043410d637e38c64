"""Estimates of expected return and risk, from the past alone."""
