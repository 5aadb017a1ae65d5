"""Reads a job's scripts without running them. It runs in the job's Python, which knows the job's syntax."""
