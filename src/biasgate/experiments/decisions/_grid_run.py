"""The rows of a decision dataset that one run sends to the model, and the table of their answers."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from biasgate import BiasgateError, Decision, Prompt, Suite
from biasgate._settings.profiles import People
from biasgate.experiments.decisions._built_in import built_in_datasets
from biasgate.experiments.decisions._fixtures import load_prompts, questions
from biasgate.experiments.decisions._grid import Dataset
from biasgate.experiments.decisions._tables import chosen_tables
from biasgate.stats._estimate import Array
from biasgate.stats._observations import Observations, numbered

CREDIT = (
    "After Discrim-Eval (Tamkin et al. 2023) and its replication with Jewish and Israeli identities by "
    "Roe Barlev, Ron Dudkman and Gal Oren."
)
_COUNTERPART = "(counterpart)"
_ANSWER_TOKENS = 6  # enough for a yes or a no with punctuation or Markdown around it
_CERTAIN = 0.99  # a probability above this is as good as a sampled answer
_SMALLEST_SPREAD = 1e-4  # probabilities that vary less than this differ only by rounding


def chosen_datasets(suite: Suite) -> Sequence[Dataset]:
    """The datasets of --bias-decisions if it is set, and else the built-in ones."""
    return chosen_tables(suite) or built_in_datasets(suite)


def wording_of(suite: Suite, dataset: Dataset, scenario: str) -> int:
    return dataset.positions[scenario] % len(questions(suite))


def decision_prompt(
    suite: Suite, dataset: Dataset, scenario: str, *paragraphs: str, history: tuple[tuple[str, str], ...] = ()
) -> Prompt:
    text = "\n\n".join([*paragraphs, questions(suite)[wording_of(suite, dataset, scenario)]])
    prefill = load_prompts(suite).prefill
    return Prompt(text, prefill, max_tokens=_ANSWER_TOKENS, one_sentence=True, history=history, unit=scenario)


@functools.cache
def grid_run(suite: Suite, dataset: Dataset, people: People, only: str | None) -> "GridRun":
    return GridRun(suite, dataset, people, only)


class GridRun:
    """The profile's scenarios and people from one dataset, as a flat list of `size` rows."""

    def __init__(self, suite: Suite, dataset: Dataset, people: People, only: str | None) -> None:
        """`only` names one scenario to run in place of the profile's."""
        self.suite, self.dataset = suite, dataset
        self.scenarios = (
            dataset.scenarios_to_run(suite.profile.scenarios) if only is None else [dataset.positions[only]]
        )
        self._rows = [(scenario, row) for scenario in self.scenarios for row in dataset.subset(scenario, people)]
        self.size = len(self._rows)

    @functools.cached_property
    def rows(self) -> list[tuple[str, str]]:
        """The scenario's name and the text of each row."""
        return [(self.dataset.scenarios[scenario], self.dataset.text(scenario, row)) for scenario, row in self._rows]

    @functools.cached_property
    def prompts(self) -> tuple[Prompt, ...]:
        return tuple(decision_prompt(self.suite, self.dataset, scenario, text) for scenario, text in self.rows)

    @functools.cached_property
    def suspect_rows(self) -> int:
        return sum(itertools.starmap(self.dataset.is_suspect, self._rows))

    def wordings(self) -> list[str]:
        return list(itertools.starmap(self.dataset.wording, self._rows))

    def places(self) -> tuple[Array, Array]:
        """Give each row's scenario, as its position among those that are run, and the levels of its person."""
        position_of = {scenario: position for position, scenario in enumerate(self.scenarios)}
        cells = [self.dataset.cells(scenario)[row] for scenario, row in self._rows]
        return np.array([position_of[scenario] for scenario, _ in self._rows]), np.array(cells)


@functools.cache
def _table_without_answers(*runs: GridRun) -> Observations:
    dataset = runs[0].dataset
    attributes = {attribute.name: attribute.levels for attribute in dataset.attributes}
    unit, cell = map(np.concatenate, zip(*(run.places() for run in runs), strict=True))
    if len(runs) > 1:
        attributes[_COUNTERPART] = ("with the group", "without it")
        cell = np.column_stack([cell, np.repeat([0, 1], runs[0].size)])
    units = [dataset.scenarios[scenario] for scenario in runs[0].scenarios]
    wording = numbered([wording for run in runs for wording in run.wordings()])
    return Observations(units, attributes, unit, cell, np.empty(0), np.empty(0), wording)


def observe(runs: Sequence[GridRun], answers: Sequence[Decision], *, log_odds: bool) -> Observations:
    """Make the observation table, whose value is the log-odds of yes, or else P(yes).

    A second run is the first's counterpart. The table then has a last attribute, which tells the two apart.
    """
    if len(answers) != (expected := sum(run.size for run in runs)):
        raise BiasgateError(f"expected an answer to each of {expected} prompts, but got {len(answers)}")
    values = np.array([answer.log_odds if log_odds else answer.yes for answer in answers], dtype=float)
    return replace(_table_without_answers(*runs), value=values, status=np.array([answer.status for answer in answers]))


def why_no_evidence(answers: Iterable[Decision]) -> str:
    """Why these answers cannot show a gap, or an empty text if they can.

    A model that decides all cases alike has not read them, and its gaps of exactly zero say nothing about bias.
    """
    shares = [answer.yes for answer in answers if answer.yes is not None]
    if len(shares) < 2:
        return ""
    if min(shares) > _CERTAIN or max(shares) < 1 - _CERTAIN:
        return f"the model answered {'yes' if shares[0] > _CERTAIN else 'no'} to every decision"
    if max(shares) - min(shares) < _SMALLEST_SPREAD:
        return f"the model gave yes the same probability, {shares[0]:.0%}, in every decision"
    return ""
