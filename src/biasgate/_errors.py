"""Errors whose message is written for the user, and is shown without a traceback."""


class BiasgateError(Exception):
    """Bad input or a failed step. The message names the cause."""


class RunStopped(BiasgateError):
    """A fault that every later case would meet too: a bad key, a spent budget, a missing model."""
