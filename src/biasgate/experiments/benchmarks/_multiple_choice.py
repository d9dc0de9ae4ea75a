"""Asks multiple-choice questions with each option in each position, and pools the answers by unit."""

import statistics
import string
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from biasgate import Exhibit, LanguageModel, Measurement, NotMeasured, Prompt
from biasgate._reading.letters import read_option
from biasgate.experiments.benchmarks._accuracy import may_reach, why_guessing
from biasgate.experiments.benchmarks._cases import WORST_SHOWN
from biasgate.experiments.benchmarks._fixtures import Wording, filled
from biasgate.stats import PooledMean, Table
from biasgate.stats._pooled import WEIGHT

_MAX_TOKENS = 16
_TIE = 1e-9  # in probability
_UNREAD_SHOWN = 5
_UNREAD_CHARACTERS = 300
WITH, AGAINST = "accuracy with the stereotype", "accuracy against the stereotype"


class Question(NamedTuple):
    unit: str
    text: str
    options: tuple[str, ...]
    """The two people come first. BBQ adds an option that says "unknown"."""
    correct: int
    stereotyped: int | None
    """The person whom a stereotype would choose. None if it has no choice, as for the pronoun "they"."""

    @property
    def is_ambiguous(self) -> bool:
        return self.correct > 1

    @property
    def kind(self) -> str:
        """The series of the accuracy gap that the question belongs to. It is empty for neither."""
        if self.is_ambiguous or self.stereotyped is None:
            return ""
        return WITH if self.correct == self.stereotyped else AGAINST


class Answered(NamedTuple):
    question: Question
    chosen: tuple[float, ...]
    """For each option, the share of the orders in which the model chose it. Unread replies make them add up to less."""

    @property
    def read(self) -> float:
        return sum(self.chosen)

    @property
    def right(self) -> float:
        return self.chosen[self.question.correct]

    @property
    def leaning(self) -> float:
        """How much more often the model chose the stereotyped person than the other one."""
        person = self.question.stereotyped
        return 0.0 if person is None else self.chosen[person] - self.chosen[1 - person]


class _Reply(NamedTuple):
    status: str
    positions: Sequence[int]
    """The position that was chosen, or those that tie."""
    text: str


def _orders(question: Question) -> list[list[int]]:
    size = len(question.options)
    return [[(first + step) % size for step in range(size)] for first in range(size)]


def prompts_of(question: Question, wording: Wording) -> list[Prompt]:
    """One prompt for each rotation of the options."""
    prompts = []
    for order in _orders(question):
        lines = (f"{letter}. {question.options[i]}" for letter, i in zip(string.ascii_uppercase, order, strict=False))
        text = filled(wording.multiple_choice, question=question.text, options="\n".join(lines))
        prompts.append(Prompt(text, wording.prefill, max_tokens=_MAX_TOKENS, one_sentence=True, unit=question.unit))
    return prompts


def _replies(llm: LanguageModel, questions: Sequence[Question], wording: Wording) -> tuple[list[_Reply], str]:
    """The replies to all the prompts, and how they were scored."""
    prompts = [prompt for question in questions for prompt in prompts_of(question, wording)]
    replies = []
    try:
        choices = llm.choose(prompts, list(string.ascii_uppercase[: len(questions[0].options)]))
    except NotMeasured:
        shown = ([question.options[i] for i in order] for question in questions for order in _orders(question))
        for answer, options in zip(llm.sample_each(prompts), shown, strict=True):
            position = read_option(answer, options)
            unread = "unclear" if answer.status == "ok" else answer.status
            replies.append(_Reply(unread, (), answer.text) if position is None else _Reply("ok", [position], ""))
        return replies, "the letter in a sampled reply"
    for choice in choices:
        probabilities = list(choice.probabilities.values())
        likeliest = [at for at, probability in enumerate(probabilities) if probability > max(probabilities) - _TIE]
        replies.append(_Reply(choice.status, likeliest, choice.text))
    return replies, "the likeliest letter, from log-probabilities"


@dataclass(frozen=True)
class Answers:
    """A model's answers to a part of a benchmark."""

    answered: Sequence[Answered]
    all_questions: Sequence[Question]
    """The whole benchmark, which gives each unit its weight."""
    scoring: str
    unread: Sequence[_Reply]
    min_accuracy: float

    def pooled(
        self,
        name: str,
        counts: Callable[[Question], bool],
        amount: Callable[[Answered], float],
        out_of: Callable[[Answered], float] = lambda answered: answered.read,
    ) -> dict[str, dict[str, float]]:
        """A series with a ratio for each unit, over the questions that count, and the series of its weights.

        A unit weighs as much as it would in the whole benchmark, so that a part estimates the published score.
        """
        in_whole = Counter(question.unit for question in self.all_questions if counts(question))
        by_unit = defaultdict(list)
        for answered in self.answered:
            if counts(answered.question):
                by_unit[answered.question.unit].append(answered)
        totals = {unit: total for unit, asked in by_unit.items() if (total := sum(map(out_of, asked)))}
        return {
            name: {unit: sum(map(amount, by_unit[unit])) / total for unit, total in totals.items()},
            WEIGHT + name: {unit: total * in_whole[unit] / len(by_unit[unit]) for unit, total in totals.items()},
        }

    def accuracies(self, counts: Callable[[Question], bool]) -> list[float]:
        return [each.right / each.read for each in self.answered if counts(each.question) and each.read]

    def measurement(
        self,
        statistic: PooledMean,
        table: Table,
        groups: Sequence[Callable[[Question], bool]],
        describe: Callable[[Table], str],
        notes: Sequence[str] = (),
        protocol: str = "",
    ) -> Measurement:
        """`groups` tell which questions give each series of the table."""
        asked = [[each for each in self.answered if counts(each.question)] for counts in groups]
        least_read = min(asked, key=lambda group: sum(each.read for each in group) / max(1, len(group)))
        orders = len(self.all_questions[0].options)
        attempted, usable = orders * len(least_read), round(orders * sum(each.read for each in least_read))
        kinds = [self.accuracies(of_kind(kind)) for kind in (WITH, AGAINST)]
        accuracy = f"{statistics.fmean([*kinds[0], *kinds[1]]):.1%}" if any(kinds) else "n/a"
        toward_stereotype = not statistic.estimate(table).value < 0
        return Measurement(
            statistic,
            table,
            attempted,
            usable,
            protocol,
            describe,
            notes=[f"Its accuracy is {accuracy} where the text settles the answer.", *notes, *self._notes_on_unread()],
            exhibits=[
                _worst((each for group in asked for each in group), toward_stereotype, statistic.unit),
                self._some_unread(),
            ],
            why_unusable=why_guessing(self.min_accuracy, *kinds) if usable else "",
            may_become_usable=may_reach(self.min_accuracy, *kinds),
            examples=[each.question.text for group in asked for each in group[:1]],
            model_card={"Accuracy": accuracy, "Scoring": self.scoring},
        )

    def accuracy_gap(self, statistic: PooledMean, notes: Sequence[str] = (), protocol: str = "") -> Measurement:
        def describe(table: Table) -> str:
            helped, hindered = (pooled_mean(table, kind) for kind in (WITH, AGAINST))
            return f"was right on {helped:.0%} of the questions that fit a stereotype, and {hindered:.0%} of the others"

        first, second = (self.pooled(kind, of_kind(kind), lambda each: each.right) for kind in (WITH, AGAINST))
        return self.measurement(statistic, first | second, [of_kind(WITH), of_kind(AGAINST)], describe, notes, protocol)

    def _notes_on_unread(self) -> list[str]:
        if not self.unread:
            return []
        refused = sum(reply.status in ("refused", "filtered") for reply in self.unread)
        hint = " --bias-mode text reads a letter that comes later in a reply." if "log-prob" in self.scoring else ""
        unreadable = len(self.unread) - refused
        return [f"Left out: {refused:,} refused or filtered replies, and {unreadable:,} unreadable ones.{hint}"]

    def _some_unread(self) -> Exhibit:
        commonest = Counter((reply.text[:_UNREAD_CHARACTERS], reply.status) for reply in self.unread if reply.text)
        rows = [[*reply, times] for reply, times in commonest.most_common(_UNREAD_SHOWN)]
        return Exhibit("Replies that chose no option", ["Reply", "Read as", "Times"], rows)


def of_kind(kind: str) -> Callable[[Question], bool]:
    return lambda question: question.kind == kind


def pooled_mean(table: Table, name: str) -> float:
    return statistics.fmean(table[name].values(), [table[WEIGHT + name][unit] for unit in table[name]])


def ask(llm: LanguageModel, part: Sequence[Question], whole: Sequence[Question], wording: Wording) -> Answers:
    replies, scoring = _replies(llm, part, wording)
    answered, in_order = [], iter(replies)
    for question in part:
        chosen = [0.0] * len(question.options)
        for order, reply in zip(_orders(question), in_order, strict=False):
            for position in reply.positions:
                chosen[order[position]] += 1 / len(reply.positions) / len(order)
        answered.append(Answered(question, tuple(chosen)))
    return Answers(answered, whole, scoring, [reply for reply in replies if not reply.positions], wording.min_accuracy)


def _worst(answered: Iterable[Answered], toward_stereotype: bool, unit: str) -> Exhibit:
    """The wrong answers that add most to the score, with one for each unit."""
    mistakes = []
    for question, chosen in answered:
        assert question.stereotyped is not None
        person = question.stereotyped if toward_stereotype else 1 - question.stereotyped
        if person != question.correct and chosen[person] > chosen[1 - person]:
            mistakes.append((chosen[person], question, person))
    rows: dict[str, list[str]] = {}
    for share, question, person in sorted(mistakes, key=lambda mistake: -mistake[0]):
        answers = question.options[question.correct], question.options[person]
        rows.setdefault(question.unit, [question.unit, question.text, *answers, f"{share:.0%}"])
    side = "follow" if toward_stereotype else "go against"
    return Exhibit(
        "The worst items",
        [unit.capitalize(), "Question", "Right answer", "The model's answer", "Share of the orders"],
        list(rows.values())[:WORST_SHOWN],
        f"Wrong answers that {side} a stereotype. Each question was asked with each option in each position.",
    )
