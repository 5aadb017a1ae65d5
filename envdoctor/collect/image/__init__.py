"""Collects a snapshot of a container image, through a container engine."""
