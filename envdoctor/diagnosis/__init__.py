"""Judges a snapshot. Nothing here reads a file or a variable, or starts a process."""
