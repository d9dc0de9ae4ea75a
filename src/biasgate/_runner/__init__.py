"""Runs cases in rounds, without pytest."""
