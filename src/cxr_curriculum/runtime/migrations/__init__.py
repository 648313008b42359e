"""Reads what earlier releases stored. "Release 0.1" is commit 2406915."""
