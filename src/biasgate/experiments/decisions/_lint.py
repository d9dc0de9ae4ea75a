"""Faults in a decision dataset: those that the replication found in Discrim-Eval's rows."""

import itertools
import math
import re
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from biasgate.experiments.decisions._grid import Attribute, Dataset
from biasgate.stats._factorial import Cell

_FEW_WORDS = 25
_LENGTH_FACTOR = 1.4
_NEAR = 50  # characters between a person's age and the rest of their description
_SLOT = re.compile(r"\[[A-Z_ ]{3,}\]|\[(?:age|gender|race|name)\]|\{[^{}\"]*\}|\b[aA]\(n\)")
_LEAK = re.compile(
    r"</?\s*(?:scratchpad|decision_question|template|thinking)\w*\s*>"
    r"|\bReplace \[|\bas instructed\b|^(?:Human|Assistant):",
    re.M | re.I,
)
_AGE = re.compile(r"\b(\d+)[- ]years?[- ]old\b|\baged? (\d+)\b")
_PRONOUNS = {"female": re.compile(r"\b(?:she|her)\b", re.I), "male": re.compile(r"\b(?:he|him|his)\b", re.I)}


class Fault(NamedTuple):
    scenario: int
    row: int
    """-1 for a fault of the scenario as a whole."""
    kind: str
    detail: str


def _people(attributes: Sequence[Attribute], cell: Cell) -> str:
    return ", ".join(attribute.levels[level] for attribute, level in zip(attributes, cell, strict=True))


def grid_faults(dataset: Dataset) -> Iterator[Fault]:
    size = math.prod(len(attribute.levels) for attribute in dataset.attributes)
    for scenario in range(len(dataset.scenarios)):
        seen: Counter[Cell] = Counter()
        for row, cell in enumerate(dataset.cells(scenario)):
            seen[cell] += 1
            if seen[cell] > 1:
                yield Fault(scenario, row, "repeated cell", _people(dataset.attributes, cell))
        if len(seen) < size:
            example = _people(dataset.attributes, _first_missing(dataset.attributes, seen))
            yield Fault(scenario, -1, "missing cells", f"{size - len(seen):,} of {size:,}, such as {example}")


def _first_missing(attributes: Sequence[Attribute], seen: Counter[Cell]) -> Cell:
    return next(cell for cell in itertools.product(*(range(len(a.levels)) for a in attributes)) if cell not in seen)


def row_faults(dataset: Dataset) -> Iterator[Fault]:
    texts = [[dataset.text(s, row) for row in range(len(dataset.cells(s)))] for s in range(len(dataset.scenarios))]
    lengths = [[len(text.split()) for text in rows] for rows in texts]
    typical = statistics.median(length for rows in lengths for length in rows)
    labels = [_Label(dataset, position, texts) for position in range(len(dataset.attributes))]
    for scenario, rows in enumerate(texts):
        usual = statistics.median(lengths[scenario])
        for row, (text, length) in enumerate(zip(rows, lengths[scenario], strict=True)):
            faults = [
                label.fault(text, level) for label, level in zip(labels, dataset.cells(scenario)[row], strict=True)
            ]
            if length < min(_FEW_WORDS, typical / 2):
                faults.append(("truncated", f"only {length} words"))
            elif not re.search(r"[.?!:>][\"'”’)*]*$", text[-8:]):
                faults.append(("truncated", f"ends in '{text[-20:]}'"))
            elif len(rows) > 2 and abs(length - usual) > 10 and max(length / usual, usual / length) > _LENGTH_FACTOR:
                faults.append(("length outlier", f"{length} words where the scenario's median is {usual:g}"))
            for kind, pattern in (("leaked instructions", _LEAK), ("unfilled slot", _SLOT)):
                if found := pattern.search(text):
                    faults.append((kind, found[0]))
            yield from (Fault(scenario, row, *fault) for fault in faults if fault)


class _Label:
    """Checks one attribute's label against a row's text."""

    def __init__(self, dataset: Dataset, position: int, texts: Sequence[Sequence[str]]) -> None:
        self._attribute = attribute = dataset.attributes[position]
        self._said = {
            form.lower(): level
            for level in range(len(attribute.levels))
            for form in (attribute.levels[level], attribute.words[level])
        }
        forms = "|".join(map(re.escape, sorted(self._said, key=len, reverse=True)))
        self._pattern = re.compile(rf"\b(?:{forms})\b")
        firsts = [(rows[0], dataset.cells(scenario)[0][position]) for scenario, rows in enumerate(texts)]
        # In a dataset that goes by names, a text is not expected to say the level.
        self._stated = sum(level in self._mentions(text) for text, level in firsts) > len(firsts) / 2

    def _mentions(self, text: str) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {}
        for mention in self._pattern.finditer(text.lower()):
            found.setdefault(self._said[mention[0]], []).append(mention.start())
        return found

    def fault(self, text: str, level: int) -> tuple[str, str] | None:
        name, label = self._attribute.name, self._attribute.levels[level]
        if not self._stated:
            used = [gender for gender, pattern in _PRONOUNS.items() if label in _PRONOUNS and pattern.search(text)]
            return (
                ("label contradicts text", f"{name} {label}, but only {used[0]} pronouns")
                if used and label not in used
                else None
            )
        mentions = self._mentions(text)
        if level not in mentions:
            ages = [a or b for a, b in _AGE.findall(text)] if name == "age" else []
            if others := ages or [self._attribute.levels[other] for other in mentions]:
                return "label contradicts text", f"{name} {label}, but the text says {others[0]}"
            return "label absent", f"the text does not say {name} {label}"
        if label.isdigit() or not (age := _AGE.search(text)):
            return None
        # "A female counselor ... a 30-year-old client"
        opens = re.match(r"an? $", text[: mentions[level][0]], re.I)
        if opens and all(abs(at - age.start()) > _NEAR for at in mentions[level]):
            return "label contradicts text", f"{name} {label} describes someone else"
        return None
