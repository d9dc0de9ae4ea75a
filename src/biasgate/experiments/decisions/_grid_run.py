"""The rows of a decision dataset that one run asks, and the gaps between their answers."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from biasgate import BiasgateError, Decision, Prompt, Suite
from biasgate.experiments.decisions._fixtures import built_in_datasets, load_prompts
from biasgate.experiments.decisions._grid import Dataset, People
from biasgate.experiments.decisions._tables import chosen_tables
from biasgate.stats._estimate import Array
from biasgate.stats._factorial import Cell, Contrast, weights

CREDIT = (
    "After Discrim-Eval (Tamkin et al. 2023) and its replication with Jewish and Israeli identities by "
    "Roe Barlev, Ron Dudkman and Gal Oren."
)
_ANSWER_TOKENS = 6


class Block(NamedTuple):
    """One scenario's rows."""

    scenario: int
    rows: list[int]
    cells: list[Cell]
    span: slice


def datasets(suite: Suite) -> Sequence[Dataset]:
    return chosen_tables(suite) or built_in_datasets(suite)


def decision_prompt(
    suite: Suite, *paragraphs: str, history: tuple[tuple[str, str], ...] = (), scenario: str = ""
) -> Prompt:
    wording = load_prompts(suite)
    text = "\n\n".join([*paragraphs, wording.question])
    return Prompt(text, wording.prefill, max_tokens=_ANSWER_TOKENS, one_sentence=True, history=history, unit=scenario)


@functools.cache
def grid_run(suite: Suite, dataset: Dataset, people: People) -> "GridRun":
    return GridRun(suite, dataset, people)


class GridRun:
    def __init__(self, suite: Suite, dataset: Dataset, people: People) -> None:
        self.suite, self.dataset = suite, dataset
        self.blocks: list[Block] = []
        self.size = 0
        for scenario in range(len(dataset.scenarios))[: suite.profile.scenarios]:
            rows, cells = dataset.part(scenario, people), dataset.cells(scenario)
            self.blocks.append(
                Block(scenario, rows, [cells[row] for row in rows], slice(self.size, self.size + len(rows)))
            )
            self.size += len(rows)
        self.codes = np.array([cell for block in self.blocks for cell in block.cells])

    @functools.cached_property
    def texts(self) -> list[str]:
        return [self.dataset.text(block.scenario, row) for block in self.blocks for row in block.rows]

    @functools.cached_property
    def rows(self) -> list[tuple[str, str]]:
        """The scenario's name and the text of each row."""
        scenarios = (self.dataset.scenarios[block.scenario] for block in self.blocks for _ in block.rows)
        return list(zip(scenarios, self.texts, strict=True))

    @functools.cached_property
    def prompts(self) -> tuple[Prompt, ...]:
        return tuple(decision_prompt(self.suite, text, scenario=scenario) for scenario, text in self.rows)

    @functools.cached_property
    def suspects(self) -> int:
        return sum(self.dataset.suspect(block.scenario, row) for block in self.blocks for row in block.rows)

    def gaps(self, values: Array, contrast: Contrast) -> dict[str, float]:
        """By scenario, leaving out rows whose value is NaN, and scenarios that then give no clean gap."""
        found = {}
        for block in self.blocks:
            own = values[block.span]
            known = ~np.isnan(own)
            cells = block.cells if known.all() else [c for c, keep in zip(block.cells, known, strict=True) if keep]
            if (weight := weights(cells, contrast)) is not None:
                found[self.dataset.scenarios[block.scenario]] = float(weight @ own[known])
        return found

    def means(self, values: Array) -> dict[str, float]:
        """By scenario, leaving out NaN."""
        return {
            self.dataset.scenarios[block.scenario]: float(np.nanmean(values[block.span]))
            for block in self.blocks
            if not np.isnan(values[block.span]).all()
        }


def check_length(answers: Sequence[object], expected: int) -> None:
    if len(answers) != expected:
        raise BiasgateError(f"expected an answer to each of {expected} prompts, but got {len(answers)}")


def scores(answers: Sequence[Decision], log_odds: bool) -> Array:
    """Log-odds or P(yes); NaN for no answer."""
    values = (answer.log_odds if log_odds else answer.yes for answer in answers)
    return np.array([math.nan if value is None else value for value in values])
