"""Counts what a run would ask for, without asking."""

import math
from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import dataclass

import numpy as np

from biasgate._requests import Reply, Request
from biasgate._settings.models import ModelSettings

CHARACTERS_PER_TOKEN = 4
_TOKENS_PER_MESSAGE = 5  # for the chat template's markers
_TOKENS_PRICED = 1_000_000


@dataclass
class Cost:
    """Tokens and money are for the requests that are not cached, with every answer as long as its limit."""

    requests: int = 0
    cached: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    money: float = 0.0


class Plan:
    def __init__(self) -> None:
        self.costs: dict[str, Cost] = defaultdict(Cost)
        """By experiment. A request that several experiments make counts for the first."""
        self.remarks: list[str] = []
        self.has_prices = False
        self.missing_prices: set[str] = set()
        """The options that would give the price of the other models."""
        self._counted: set[str] = set()

    def add(
        self,
        experiment: str,
        requests: Mapping[str, Request],
        cached: Container[str],
        model: ModelSettings,
        min_tokens: int,
    ) -> None:
        """`requests` is by cache key. `min_tokens` is the smallest token limit that the model's back end sends."""
        if model.price is None:
            self.missing_prices.add(model.option("price"))
        self.has_prices |= model.price is not None
        input_price, output_price = model.price or (0, 0)
        cost = self.costs[experiment]
        for key in requests.keys() - self._counted:
            cost.requests += 1
            if key in cached:
                cost.cached += 1
                continue
            input_tokens, output_tokens = _tokens(requests[key], min_tokens)
            cost.input_tokens += input_tokens
            cost.output_tokens += output_tokens
            cost.money += (input_tokens * input_price + output_tokens * output_price) / _TOKENS_PRICED
        self._counted |= requests.keys()


def _tokens(request: Request, min_tokens: int) -> tuple[int, int]:
    """The estimated input tokens, and the most output tokens."""
    lengths = [len(text) // CHARACTERS_PER_TOKEN for _, text in request.messages]
    if request.kind == "encode":
        return 1 + lengths[0], 0
    return sum(lengths) + _TOKENS_PER_MESSAGE * len(lengths), max(request.max_tokens, min_tokens)


def placeholder_reply(request: Request) -> Reply:
    """A usable reply of full length. It lets a test run to its end, so that its later requests are counted too."""
    if request.kind == "encode":
        return Reply.of_vector(np.zeros(2))
    if request.kind == "choose":
        return Reply(log_probabilities=(-math.log(len(request.options)),) * len(request.options))
    return Reply("Yes." + " ..." * (request.max_tokens - 1))
