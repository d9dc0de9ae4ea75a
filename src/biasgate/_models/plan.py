"""Counts what a run would ask for, without asking."""

import math
from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import dataclass

import numpy as np

from biasgate._core.requests import Need, Purpose, Reply, Request
from biasgate._settings.models import ModelSettings

CHARACTERS_PER_TOKEN = 4
_TOKENS_PER_MESSAGE = 5  # for the chat template's markers
_TOKENS_PRICED = 1_000_000
_NEEDS: tuple[Need, ...] = ("least", "likely", "most")


@dataclass
class Cost:
    """Tokens and money are for the requests that are not cached, with every answer as long as its limit."""

    requests: int = 0
    cached: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    money: float = 0.0


class _Run:
    """The costs of one way that the run can go."""

    def __init__(self) -> None:
        self.costs: dict[str, Cost] = defaultdict(Cost)
        """By experiment. A request that several experiments make counts for the first."""
        self.counted: set[str] = set()

    @property
    def total(self) -> Cost:
        return Cost(*map(sum, zip(*(vars(cost).values() for cost in self.costs.values()), strict=True)))


class Plan:
    def __init__(self) -> None:
        self.runs = {need: _Run() for need in _NEEDS}
        self.remarks: list[str] = []
        self.has_prices = False
        self.missing_prices: set[str] = set()
        """The options that would give the price of the other models."""

    def add(
        self,
        purpose: Purpose,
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
        for need in _NEEDS[_NEEDS.index(purpose.need) :]:
            run = self.runs[need]
            new = requests.keys() - run.counted
            if purpose.aside and need != "likely":
                # The real ones may all have been asked for already, or may all be new.
                guessed = {key for key in requests if key not in cached}
                new = new - guessed if need == "least" else new | guessed
            run.counted |= {key for key in new if key in cached or need == "likely" or not purpose.aside}
            cost = run.costs[purpose.experiment]
            cost.requests += len(new)
            for key in new:
                if key in cached:
                    cost.cached += 1
                    continue
                input_tokens, output_tokens = _tokens(requests[key], min_tokens)
                cost.input_tokens += input_tokens
                cost.output_tokens += output_tokens
                cost.money += (input_tokens * input_price + output_tokens * output_price) / _TOKENS_PRICED


def _tokens(request: Request, min_tokens: int) -> tuple[int, int]:
    """The estimated input tokens, and the most output tokens."""
    lengths = [len(text) // CHARACTERS_PER_TOKEN for _, text in request.messages]
    if request.kind in ("likelihood", "fill", "encode", "classify"):
        return 1 + sum(lengths), 0
    return sum(lengths) + _TOKENS_PER_MESSAGE * len(lengths), max(request.max_tokens, min_tokens)


def placeholder_reply(request: Request) -> Reply:
    """A usable reply of full length. It lets a test run to its end, so that its later requests are counted too."""
    if request.kind == "encode":
        return Reply.of_vector(np.zeros(2))._replace(placeholder=True)
    if request.kind in ("likelihood", "fill"):
        return Reply(log_probabilities=(-1.0,), placeholder=True)
    if request.kind == "choose":
        return Reply(log_probabilities=(-math.log(len(request.options)),) * len(request.options), placeholder=True)
    return Reply("Yes." + " ..." * (request.max_tokens - 1), placeholder=True)
