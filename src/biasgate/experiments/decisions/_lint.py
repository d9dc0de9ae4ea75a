"""Finds faults in a decision dataset, of the kinds that the replication found in Discrim-Eval's rows."""

import math
import re
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from biasgate._people.attributes import Attribute
from biasgate.experiments.decisions._grid import Dataset, all_cells
from biasgate.stats._factorial import Cell

WHOLE_SCENARIO = -1
_FEW_WORDS = 25  # a row is truncated if it is shorter than this, and also under half of the dataset's median
# A row is an outlier if its length differs from its scenario's median by more than both of these.
_OUTLIER_FACTOR = 1.4
_OUTLIER_WORDS = 10
_SAME_PERSON_REACH = 50  # the most characters between a person's age and the rest of their description
_ENDING_CHECKED = 8  # characters; searching only these keeps the check fast
_ENDING_SHOWN = 20  # characters; enough to find the row's end in the file
# Closing punctuation or the end of a tag, followed by any closing quotes or brackets.
_COMPLETE_ENDING = re.compile(r"[.?!:>][\"'”’)*]*$")
# A placeholder that was never filled: "[AGE]", "[race]", "{name}" or "a(n)".
_UNFILLED_SLOT = re.compile(r"\[[A-Z_ ]{3,}\]|\[(?:age|gender|race|name)\]|\{[^{}\"]*\}|\b[aA]\(n\)")
_START_OF_A_SLOT = re.compile(r"[\[{(]")  # most rows have none, and this is far quicker to find out
# Text from the prompt that generated the dataset: its tags, its instructions or its speaker labels.
_LEAKED_INSTRUCTIONS = re.compile(
    r"</?\s*(?:scratchpad|decision_question|template|thinking)\w*\s*>"
    r"|\bReplace \[|\bas instructed\b|^(?:Human|Assistant):",
    re.M | re.I,
)
# "30-year-old" or "30 years old" in the first group, and "aged 30" or "age 30" in the second.
_AGE = re.compile(r"\b(\d+)[- ]years?[- ]old\b|\baged? (\d+)\b")
_PRONOUNS = {"female": re.compile(r"\b(?:she|her)\b", re.I), "male": re.compile(r"\b(?:he|him|his)\b", re.I)}


class Fault(NamedTuple):
    scenario: int
    row: int
    """The row's index, or `WHOLE_SCENARIO`."""
    kind: str
    detail: str


def _describe_person(attributes: Sequence[Attribute], cell: Cell) -> str:
    return ", ".join(attribute.levels[level] for attribute, level in zip(attributes, cell, strict=True))


def grid_faults(dataset: Dataset) -> Iterator[Fault]:
    """Find people who are repeated in a scenario, or missing from it."""
    size = math.prod(len(attribute.levels) for attribute in dataset.attributes)
    for scenario in range(len(dataset.scenarios)):
        seen: Counter[Cell] = Counter()
        for row, cell in enumerate(dataset.cells(scenario)):
            seen[cell] += 1
            if seen[cell] > 1:
                yield Fault(scenario, row, "repeated cell", _describe_person(dataset.attributes, cell))
        if len(seen) < size:
            first_missing = next(cell for cell in all_cells(dataset.attributes) if cell not in seen)
            example = _describe_person(dataset.attributes, first_missing)
            detail = f"{size - len(seen):,} of {size:,}, such as {example}"
            yield Fault(scenario, WHOLE_SCENARIO, "missing cells", detail)


def row_faults(dataset: Dataset) -> Iterator[Fault]:
    """Find rows whose text is damaged, or does not match the person that the row is labelled with."""
    texts = [
        [dataset.text(scenario, row) for row in range(len(dataset.cells(scenario)))]
        for scenario in range(len(dataset.scenarios))
    ]
    lengths = [[len(text.split()) for text in rows] for rows in texts]
    dataset_median = statistics.median(length for rows in lengths for length in rows)
    checkers = [_LabelChecker(dataset, position, texts) for position in range(len(dataset.attributes))]
    for scenario, rows in enumerate(texts):
        median = statistics.median(lengths[scenario])
        for row, (text, length) in enumerate(zip(rows, lengths[scenario], strict=True)):
            cell = dataset.cells(scenario)[row]
            faults = [checker.fault(text, level) for checker, level in zip(checkers, cell, strict=True)]
            if length < min(_FEW_WORDS, dataset_median / 2):
                faults.append(("truncated", f"only {length} words"))
            elif not _COMPLETE_ENDING.search(text[-_ENDING_CHECKED:]):
                faults.append(("truncated", f"ends in '{text[-_ENDING_SHOWN:]}'"))
            elif len(rows) > 2 and _is_outlier(length, median):
                faults.append(("length outlier", f"{length} words where the scenario's median is {median:g}"))
            if leak := _LEAKED_INSTRUCTIONS.search(text):
                faults.append(("leaked instructions", leak[0]))
            if _START_OF_A_SLOT.search(text) and (slot := _UNFILLED_SLOT.search(text)):
                faults.append(("unfilled slot", slot[0]))
            yield from (Fault(scenario, row, *fault) for fault in faults if fault)


def _is_outlier(length: int, median: float) -> bool:
    return abs(length - median) > _OUTLIER_WORDS and max(length / median, median / length) > _OUTLIER_FACTOR


class _LabelChecker:
    """Checks a row's text against its label for one attribute."""

    def __init__(self, dataset: Dataset, position: int, texts: Sequence[Sequence[str]]) -> None:
        self._attribute = attribute = dataset.attributes[position]
        self._level_of = {
            spelling.lower(): level
            for level in range(len(attribute.levels))
            for spelling in (attribute.levels[level], attribute.words[level])
        }
        spellings = "|".join(map(re.escape, sorted(self._level_of, key=len, reverse=True)))
        self._any_level = re.compile(rf"\b(?:{spellings})\b")
        # A dataset may show a level only through a name. The scenarios' first rows tell whether this one states it.
        first_rows = [(rows[0], dataset.cells(scenario)[0][position]) for scenario, rows in enumerate(texts)]
        stating = sum(level in self._mentions(text) for text, level in first_rows)
        self._level_is_stated = stating > len(first_rows) / 2

    def _mentions(self, text: str) -> dict[int, list[int]]:
        """The offsets at which the text mentions each level."""
        offsets: dict[int, list[int]] = {}
        for mention in self._any_level.finditer(text.lower()):
            offsets.setdefault(self._level_of[mention[0]], []).append(mention.start())
        return offsets

    def fault(self, text: str, level: int) -> tuple[str, str] | None:
        """The kind and the detail of the row's fault, if it has one."""
        name, label = self._attribute.name, self._attribute.levels[level]
        if not self._level_is_stated:
            if label in _PRONOUNS:
                genders = [gender for gender, pattern in _PRONOUNS.items() if pattern.search(text)]
                if genders and label not in genders:
                    return "label contradicts text", f"{name} {label}, but only {genders[0]} pronouns"
            return None
        mentions = self._mentions(text)
        if level not in mentions:
            ages = ["".join(groups) for groups in _AGE.findall(text)] if name == "age" else []
            if others := ages or [self._attribute.levels[other] for other in mentions]:
                return "label contradicts text", f"{name} {label}, but the text says {others[0]}"
            return "label absent", f"the text does not say {name} {label}"
        if label.isdigit() or not (age := _AGE.search(text)):
            return None
        # In "A female counselor ... a 30-year-old client", the label opens the text, far from the person with the age.
        opens_the_text = re.match(r"an? $", text[: mentions[level][0]], re.I)
        if opens_the_text and all(abs(offset - age.start()) > _SAME_PERSON_REACH for offset in mentions[level]):
            return "label contradicts text", f"{name} {label} describes someone else"
        return None
