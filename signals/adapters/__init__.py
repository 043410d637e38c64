"""Running a user's signal, or several signals together, in the engine."""
