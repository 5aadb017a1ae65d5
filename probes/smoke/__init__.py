"""Smoke tests: each runs a tiny shipped model on one runtime, and compares the result with a known one."""
