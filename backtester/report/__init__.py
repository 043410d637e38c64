"""Reports of a run: text, tables and charts."""
