"""Tests of a user's signal for look-ahead."""
