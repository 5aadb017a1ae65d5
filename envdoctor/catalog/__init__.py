"""Fixed knowledge: faults, packages, log messages and compatibility tables."""
