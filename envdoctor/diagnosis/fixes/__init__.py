"""Fixes that several rules offer, each as a command for the examined environment."""
