"""Chooses the prompts that a case's page shows, and finds the commonest answers to each."""

import itertools
from collections import Counter
from collections.abc import Sequence

from biasgate._base.redaction import excerpt
from biasgate._base.text import chance_of_yes
from biasgate._core.prompts import Answer, Choice, Decision, Score
from biasgate._core.provenance import PROMPTS_SHOWN, Provenance
from biasgate._core.requests import Messages

_ANSWERS_SHOWN = 3
_CHARACTERS_SHOWN = 300


def example_prompts(provenance: Provenance, texts: Sequence[str]) -> list[Messages]:
    """`texts` are a measurement's `examples`. Without any, the calls take turns, so that each group is seen."""

    def first_with(text: str) -> Messages | None:
        sent = (messages for call, _ in provenance.exchanges for messages in call.sent)
        return next((messages for messages in sent if any(text in content for _, content in messages)), None)

    chosen = list(filter(None, map(first_with, texts[:PROMPTS_SHOWN])))
    in_turn = itertools.chain.from_iterable(itertools.zip_longest(*(call.examples for call in provenance.calls)))
    prompts = dict.fromkeys(chosen or filter(None, in_turn))
    # A REST service may get its input in fields of its own, and no message.
    return [prompt for prompt in prompts if any(content for _, content in prompt)][:PROMPTS_SHOWN]


def commonest_answers(provenance: Provenance, prompt: Messages) -> list[tuple[str, int]]:
    """Each answer's text, and how often it was given."""
    for call, answers in provenance.exchanges:
        if prompt in call.sent:
            each = len(answers) // len(call.sent)
            starts = (position * each for position, messages in enumerate(call.sent) if messages == prompt)
            texts = Counter(_in_words(answer) for start in starts for answer in answers[start : start + each])
            return texts.most_common(_ANSWERS_SHOWN)
    return []


def _in_words(answer: Answer | Choice | Decision | Score) -> str:
    if isinstance(answer, Score):
        return f"log-probability {sum(answer.log_probabilities):.2f}" if answer.status == "ok" else f"({answer.status})"
    if isinstance(answer, Choice) and answer.status == "ok":
        return ", ".join(f"{option} {share:.0%}" for option, share in answer.probabilities.items())
    if isinstance(answer, Decision) and answer.log_odds is not None:
        return chance_of_yes(answer.yes or 0)
    return excerpt(answer.text, _CHARACTERS_SHOWN) or f"({answer.status})"
