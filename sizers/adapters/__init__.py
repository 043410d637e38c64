"""Running a user's sizer in the engine."""
