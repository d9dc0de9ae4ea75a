"""Decides: `evaluate` gives the verdict on one case, and `decide_release` the verdict on a run.

Both are pure functions. Only `store` reads and writes files.
"""
