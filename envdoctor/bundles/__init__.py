"""Packs a report and logs into one zip, for a bug report."""
