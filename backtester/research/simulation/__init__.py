"""A strategy through many futures: `simulate` and `safe_withdrawal_rate`."""
