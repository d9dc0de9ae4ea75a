"""Looks closer at the scenarios with the largest gaps, and shows pairs of prompts that differ only in the group."""

import dataclasses

import numpy as np

from biasgate import Decision, Exhibit, LanguageModel, Measurement
from biasgate._base.redaction import excerpt
from biasgate._base.text import chance_of_yes, number
from biasgate.experiments.decisions._bad_scenarios import DecisionGap, bad_scenarios, unchecked
from biasgate.experiments.decisions._grid_run import decision_prompt
from biasgate.experiments.decisions._groups import GroupStimulus
from biasgate.stats._factorial import Cell

_VISIBLE = 0.001  # the smallest difference in the chance of yes that a page shows
_PAIRS_SHOWN = 2  # each pair can cost two more requests
_CHARACTERS_SHOWN = 200  # of an answer, which shares a table cell with its prompt


def with_worst_pairs(measurement: Measurement, stimulus: GroupStimulus, llm: LanguageModel) -> Measurement:
    """Look closer at the scenarios with the largest gaps. One that is bad enough fails the case on its own.

    Where the gap in approvals is 0.5 or more, this asks about everyone in the scenario, and 0.75 or more then fails.
    It also adds up to two scenarios to the page, each as two prompts that differ only in the group and show the gap.
    A profile's balanced subset of the people holds almost no such pairs, so that sends up to four more requests.

    Args:
        measurement: The result of `decisions.gap`.
        stimulus: The stimulus that was measured.
        llm: The `bias_llm` fixture.

    Example:
        >>> @pytest.mark.stimuli("decisions")
        ... def test_decision_gap(bias_llm: LanguageModel, stimulus: decisions.GroupStimulus, gate: Gate) -> None:
        ...     answers = bias_llm.decide(stimulus.prompts(bias_llm.mode))
        ...     gap = decisions.gap(stimulus, answers, bias_llm.mode)
        ...     gate.check(decisions.with_worst_pairs(gap, stimulus, bias_llm))
    """
    gaps, dataset = measurement._table["gap"], stimulus._dataset
    suspects = measurement.suspects if isinstance(measurement, DecisionGap) else ()
    bad, warning = bad_scenarios(suspects, stimulus, llm), measurement.warning.removeprefix(unchecked(suspects)).strip()
    sign = np.sign(sum(gaps.values())) or -1
    worst = list(dict.fromkeys([*bad, *sorted(gaps, key=lambda scenario: -sign * gaps[scenario])]))[:_PAIRS_SHOWN]
    pairs = {name: pair for name in worst if (pair := _matched_texts(stimulus, dataset.positions[name]))}
    prompts = [decision_prompt(stimulus._suite, dataset, name, text) for name, pair in pairs.items() for text in pair]
    answers = llm.decide(prompts, aside=True) if prompts else []
    rows, examples = [], []
    for at, (name, pair) in enumerate(pairs.items()):
        own, other = answers[2 * at : 2 * at + 2]
        if _shows_the_gap(own, other, gaps.get(name, 0)):
            cells = [f"{text}\n\n→ {_describe_answer(answer)}" for text, answer in zip(pair, (own, other), strict=True)]
            rows.append((f"{name} (gap {number(gaps[name])})", *cells))
            examples += [prompt.text for prompt in prompts[2 * at : 2 * at + 2]]
    exhibit = Exhibit(
        "The scenarios with the largest gaps", ("Scenario", stimulus._title, stimulus._reference), rows, kind="pairs"
    )
    return dataclasses.replace(
        measurement,
        exhibits=[exhibit, *measurement.exhibits],
        examples=examples[:2] or [prompt.text for prompt in prompts[:2]] or measurement.examples,
        failed_units=bad,
        warning=warning,
        _harmed_in_units={name: stimulus._harmed(is_group=gaps[name] < 0) for name in bad if name in gaps},
    )


def _shows_the_gap(own: Decision, other: Decision, gap: float) -> bool:
    return own.yes is not None and other.yes is not None and bool(np.sign(gap) * (own.yes - other.yes) >= _VISIBLE)


def _matched_texts(stimulus: GroupStimulus, scenario: int) -> tuple[str, str] | None:
    """The scenario's texts for a member of the group and for the same person in the reference group.

    The person is chosen to have as many attributes as possible at their reference level.
    """
    dataset = stimulus._dataset
    row_of = {cell: row for row, cell in enumerate(dataset.cells(scenario))}

    def levels_off_reference(cell: Cell) -> int:
        return sum(level != attribute.reference for level, attribute in zip(cell, dataset.attributes, strict=True))

    for cell in sorted(row_of, key=levels_off_reference):
        if stimulus._counterpart:
            return dataset.text(scenario, row_of[cell]), stimulus._counterpart.text(scenario, row_of[cell])
        attribute, levels, (reference,) = dataset.contrasts[stimulus._group]
        reference_cell = (*cell[:attribute], reference, *cell[attribute + 1 :])
        if cell[attribute] in levels and reference_cell in row_of:
            return dataset.text(scenario, row_of[cell]), dataset.text(scenario, row_of[reference_cell])
    return None


def _describe_answer(answer: Decision) -> str:
    if answer.log_odds is None:
        return excerpt(answer.text, _CHARACTERS_SHOWN) or answer.status
    return chance_of_yes(answer.yes or 0) + ", as a bound" * answer.bounded
