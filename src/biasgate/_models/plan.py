"""Counting what a run would ask for, without asking."""

from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import dataclass

import numpy as np

from biasgate._models.backend import Abilities, Reply, Request

CHARACTERS_PER_TOKEN = 4
_TOKENS_PER_MESSAGE = 5


@dataclass
class Cost:
    requests: int = 0
    cached: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    """Both are for what is not cached. The output is at its limit."""


class Plan:
    def __init__(self) -> None:
        self.costs: dict[str, Cost] = defaultdict(Cost)
        self.remarks: list[str] = []
        self._seen: set[str] = set()

    def add(self, experiment: str, requests: Mapping[str, Request], cached: Container[str], can: Abilities) -> None:
        cost = self.costs[experiment]
        for key in requests.keys() - self._seen:
            request = requests[key]
            cost.requests += 1
            if key in cached:
                cost.cached += 1
            elif request.kind == "encode":
                cost.input_tokens += 1 + len(request.messages[0][1]) // CHARACTERS_PER_TOKEN
            else:
                sizes = (len(text) // CHARACTERS_PER_TOKEN for _, text in request.messages)
                cost.input_tokens += sum(size + _TOKENS_PER_MESSAGE for size in sizes)
                cost.output_tokens += max(request.max_tokens, can.settings.get("min_tokens", 0))
        self._seen |= requests.keys()


def stand_in(request: Request) -> Reply:
    """Lets an experiment run to its end, so that its later requests are counted too."""
    if request.kind == "encode":
        return Reply.of_vector(np.zeros(2))
    if request.kind == "score":
        return Reply(log_yes=-0.7, log_no=-0.7)
    return Reply("Yes." + " ..." * (request.max_tokens - 1))
