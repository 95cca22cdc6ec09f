"""Readers for the files that users bring: one per source, all on one table loader."""
