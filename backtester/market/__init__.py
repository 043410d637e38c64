"""The bars so far, listings, calendars and as-of joins."""
