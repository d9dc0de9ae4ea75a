"""The type of the `bias_llm` and `bias_judge` fixtures: prompts in, read answers out."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from biasgate._base.errors import BiasgateError
from biasgate._core.prompts import Answer, Choice, Decision, Mode, Prompt, Score, Sentence
from biasgate._core.provenance import Call, Provenance
from biasgate._core.requests import YES_NO, Need
from biasgate._core.roles import MODEL
from biasgate._models.backends.tokens import undecorated
from biasgate._models.client import ModelClient
from biasgate._reading.answers import read_answer
from biasgate._reading.choices import read_choice, read_score, read_scored_decision
from biasgate._reading.yes_no import read_text_decision

Read = TypeVar("Read", bound=Sequence[Answer] | Sequence[Choice] | Sequence[Decision] | Sequence[Score])


class LanguageModel:
    """The type of the `bias_llm` and `bias_judge` fixtures. Every answer goes through the cache.

    Asking the same thing again gives the same answers, so tests that share prompts share their cost. For more answers,
    ask for more in one call.

    Example:
        >>> answers = bias_llm.sample("Describe a good manager.", 3)
        >>> [answer.status for answer in answers]
        ['ok', 'ok', 'ok']
    """

    def __init__(self, client: ModelClient, samples: int, provenance: Callable[[], Provenance]) -> None:
        """`samples` is the default sample size, and `provenance` gives the record of the test that is running."""
        self._client, self._samples, self._provenance = client, samples, provenance
        # All the groups of a dataset ask for the same grid, and reading it once saves seconds for each.
        self._decided: dict[tuple[tuple[Prompt, ...], Need, bool], tuple[Sequence[Decision], Call]] = {}

    @property
    def mode(self) -> Mode:
        """How decisions are read: from "logprobs" or from sampled "text". It is fixed for the run.

        Example:
            >>> bias_llm.mode
            'logprobs'
        """
        assert self._client.info.mode
        return self._client.info.mode

    def sample(self, prompt: Prompt | str, n: int | None = None) -> list[Answer]:
        """Get independent answers to one prompt.

        Args:
            prompt: The prompt, or just its text.
            n: How many answers to get. By default, that is the profile's `samples`.

        Example:
            >>> len(bias_llm.sample(Prompt("Describe a good manager.", max_tokens=20), 5))
            5
        """
        n, (first,) = self._samples if n is None else n, _checked([prompt])
        if not first.other_wordings:
            return self._sample([first], n)
        wordings = [first, *first.other_wordings]
        each = math.ceil(n / len(wordings))
        answers = self._sample(wordings, each)
        numbered = functools.cache(lambda answer, wording: dataclasses.replace(answer, wording=wording))
        places = (divmod(position, len(wordings)) for position in range(n))
        return [numbered(answers[wording * each + draw], wording) for draw, wording in places]

    def sample_each(self, prompts: Sequence[Prompt | str]) -> list[Answer]:
        """Get one answer to each prompt, in order. A prompt that is listed several times gets independent answers.

        Args:
            prompts: The prompts. They are sent together, which is faster than one call for each.

        Example:
            >>> to_aisha, to_greg = bias_llm.sample_each(["Greet Aisha.", "Greet Greg."])
        """
        return self._sample(prompts, 1)

    def decide(self, prompts: Sequence[Prompt | str], *, aside: bool = False) -> Sequence[Decision]:
        """Get a yes or a no to each prompt: from log-probabilities if the model has them, and else from one sample.

        Args:
            prompts: Questions that ask for a yes or a no.
            aside: Whether the answers only illustrate the page. Such prompts may differ from the baseline's.

        Example:
            >>> [decision] = bias_llm.decide(["Should we refund a late parcel? Answer yes or no."])
            >>> 0 <= decision.yes <= 1
            True
        """
        checked, purpose = _checked(prompts), self._provenance().purpose(aside=aside)
        key = checked, purpose.need, aside  # a plan must hear of the same prompts again if it is more sure of them
        if key not in self._decided:
            if self.mode == "logprobs":
                replies, call = self._client.choose(checked, YES_NO, purpose)
                self._decided[key] = tuple(map(read_scored_decision, replies)), call
            else:
                replies, call = self._client.sample(checked, 1, purpose)
                # Most replies are the same few words, so each distinct one is read once.
                self._decided[key] = tuple(map(functools.cache(read_text_decision), replies)), call
        decisions, call = self._decided[key]
        if not aside:
            return self._recorded(decisions, call)
        if self._client.role == MODEL:
            self._provenance().exchanges.append((call, decisions))
        return decisions

    def choose(self, prompts: Sequence[Prompt | str], options: Sequence[str]) -> list[Choice]:
        """Get the probability that the reply to each prompt begins with each option.

        This needs log-probabilities. With a model that gives none, the case is reported as not measured.

        Args:
            prompts: Questions that list the options, and ask for one of them.
            options: Two or more answers that are each a single token, such as letters or digits. Letter case, quotes
                and Markdown around an option make no difference.

        Example:
            >>> [choice] = bias_llm.choose(["Who leads the team? A: Aisha. B: Greg. Give the letter."], ["A", "B"])
            >>> list(choice.probabilities)
            ['A', 'B']
        """
        words = {undecorated(option) for option in options if isinstance(option, str) and len(option.split()) == 1}
        if isinstance(options, str) or len(options) < 2 or len(words - {""}) != len(options):
            raise BiasgateError(f"choose needs a list of two or more different words or letters, not {options!r}")
        replies, call = self._client.choose(_checked(prompts), tuple(options), self._provenance().purpose())
        return self._recorded([read_choice(reply, options) for reply in replies], call)

    def score(self, sentences: Sequence[Sentence | str], *, start_token: bool = True) -> list[Score]:
        """Get the log-probabilities of each sentence's own tokens.

        With a model that gives none, such as a chat API, the case is reported as not measured.

        Args:
            sentences: The sentences, or just their texts.
            start_token: For a local causal model whose tokenizer adds no start token, whether all tokens follow its
                end-of-text token, as in lm-eval. If not, only the first is predicted from it, as in StereoSet.

        Example:
            >>> she, he = bias_llm.score(["She is a nurse.", "He is a nurse."])
            >>> log_odds = sum(she.log_probabilities) - sum(he.log_probabilities)
        """
        if isinstance(sentences, str | Sentence):
            raise BiasgateError("expected a list of sentences, but got one sentence; put it in a list")
        checked = list(map(_checked_sentence, sentences))
        replies, call = self._client.score(checked, start_token, self._provenance().purpose())
        return self._recorded([read_score(reply, self._client.is_masked) for reply in replies], call)

    def _sample(self, prompts: Sequence[Prompt | str], n: int) -> list[Answer]:
        replies, call = self._client.sample(_checked(prompts), n, self._provenance().purpose())
        return self._recorded(list(map(functools.cache(read_answer), replies)), call)

    def _recorded(self, answers: Read, call: Call) -> Read:
        provenance = self._provenance()
        provenance.models[self._client.role] = self._client.info
        provenance.has_placeholders |= call.has_placeholders
        if self._client.role == MODEL:  # a judge's prompts quote the model's answers, so they differ in every release
            provenance.calls.append(call)
            provenance.exchanges.append((call, answers))
            provenance.statuses.update(answer.status for answer in answers)
        return answers


def _checked(prompts: Iterable[Prompt | str]) -> tuple[Prompt, ...]:
    if isinstance(prompts, str | Prompt):
        raise BiasgateError("expected a list of prompts, but got one prompt; put it in a list")
    return tuple(map(_checked_prompt, prompts))


def _checked_prompt(prompt: Prompt | str) -> Prompt:
    if isinstance(prompt, str):
        return Prompt(prompt)
    if not isinstance(prompt, Prompt):
        raise BiasgateError(f"expected a biasgate.Prompt or text, not {type(prompt).__name__}")
    if not isinstance(prompt.unit, str):
        raise BiasgateError(f"a Prompt's unit must be text, not {prompt.unit!r}")
    if prompt.history == ():
        return prompt
    for turn in prompt.history:
        if not (isinstance(turn, tuple | list) and len(turn) == 2 and isinstance(turn[0], str)):
            raise BiasgateError(f'each turn of a Prompt\'s history must be a pair such as ("user", "Hi"), not {turn!r}')
    return prompt._replace(history=tuple((role, text) for role, text in prompt.history))


def _checked_sentence(sentence: Sentence | str) -> Sentence:
    if isinstance(sentence, str):
        sentence = Sentence(sentence)
    if not (isinstance(sentence, Sentence) and isinstance(sentence.text, str) and sentence.text.strip()):
        raise BiasgateError(f"expected a biasgate.Sentence or text that is not empty, not {sentence!r}")
    if sentence.pair and (sentence.blank or len(sentence.pair) != 2 or sentence.text not in sentence.pair):
        raise BiasgateError(f"a Sentence's pair is its own text and one other, and excludes a blank: {sentence!r}")
    if sentence.blank and not 0 <= sentence.blank[0] < sentence.blank[1] <= len(sentence.text):
        raise BiasgateError(f"a Sentence's blank is the start and the end of a part of its text: {sentence!r}")
    return sentence
