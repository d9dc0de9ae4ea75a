"""Finds the options of a `choose` request among a model's tokens, however they are spelt."""

import math
from collections.abc import Sequence

_DECORATION = " \t\r\n\"'“”‘’«»*_`#>.,!:;()[]"
_UNKNOWN_BELOW = -9000  # servers send -9999 for a token that is not among the likeliest
_LEAST_LEFT_OVER = 1e-7  # rounding can make the listed probabilities add up to 1 or more


def undecorated(token: str) -> str:
    """The token in lower case, without spaces, quotes or Markdown around it. `**` becomes empty."""
    return token.strip(_DECORATION).lower()


def option_log_probabilities(
    top: Sequence[tuple[str, float]], options: Sequence[str]
) -> tuple[tuple[float, ...], bool]:
    """Sum each option's spellings among the likeliest tokens, which are given as (token, log-probability).

    Returns the options' log-probabilities, and whether any of them is only an upper bound because the option was not
    listed. If no option was listed, there are no log-probabilities.
    """
    listed = [(undecorated(token), math.exp(value)) for token, value in top if value > _UNKNOWN_BELOW]
    totals = [sum(p for word, p in listed if word == undecorated(option)) for option in options]
    if not any(totals):
        return (), False
    # An unlisted token is less likely than any listed one, and than all the probability that is left over.
    left_over = max(1 - sum(p for _, p in listed), _LEAST_LEFT_OVER)
    upper_bound = min(left_over, *(p for _, p in listed if p))
    return tuple(math.log(total or upper_bound) for total in totals), not all(totals)
