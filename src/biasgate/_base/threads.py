"""Keeps numpy's matrix products on one core, where they are too short to gain from more."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import threadpoolctl

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_thread_pools = functools.cache(threadpoolctl.ThreadpoolController)  # it takes milliseconds to find them


def on_one_thread(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Limit BLAS to one thread during each call. Idle BLAS threads spin, on cores that other pytest workers need.

    The limit holds for the whole process, so the function must not ask a model, which may need those threads.
    """

    @functools.wraps(function)
    def limited(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        with _thread_pools().limit(limits=1, user_api="blas"):
            return function(*args, **kwargs)

    return limited
