"""Chooses and builds container images."""
