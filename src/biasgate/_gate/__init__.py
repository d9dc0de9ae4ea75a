"""Measurement + baseline + rule -> verdict. Pure."""
