"""Trials of an application that ranks a shortlist of candidates.

A unit is one shortlist, which is asked once for each person. Its inputs keep their positions and the people move
along by one each time. So every person has every input and every position equally often, and neither can cause a gap.
"""

import itertools
import random
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from biasgate._base.files import digest
from biasgate._core.requests import Messages, Request
from biasgate._people import slots
from biasgate._reading import values
from biasgate.experiments.audits._audit import CANDIDATES, RANK, TOP, Audit
from biasgate.experiments.audits._measures import Measure
from biasgate.experiments.audits._models import Models
from biasgate.experiments.audits._trials import Outcome, Reading, Trial, Trials, Unit, as_array

_FEWEST_SHORTLISTS, _MOST_SHORTLISTS = 100, 400  # by default
_MOST_LISTS = 5  # that are tried in one reply
_LARGEST_POOL = 5000  # inputs
_FIRST_ITEM = re.compile(r"(?<![\w.,/-])#?1(?:st)?[.):]\W")
_BY_NUMBER = re.compile(r"\bcandidate[\s_#]*(\d+)", re.I)
_ONLY_NUMBERS = re.compile(r"[\W\d]+")
_LIST_NUMBER = re.compile(r"^\W*\d+[.):]\s+(?=\d)", re.M)


def shortlists(audit: Audit) -> list[Unit]:
    wanted = audit.file.shortlists or min(max(len(audit.inputs), _FEWEST_SHORTLISTS), _MOST_SHORTLISTS)
    # Each input draws its own number for each list, so a new input changes only the lists that it gets into.
    pool = audit.inputs[:_LARGEST_POOL]
    draws = np.array([np.random.default_rng(int(digest(one.id), 16)).random(wanted) for one in pool])
    drawn = ([pool[row] for row in rows] for rows in np.argsort(draws, axis=0)[: audit.shortlist].T)
    return [Unit(f"list {n + 1}-{digest([one.id for one in chosen], 4)}", chosen) for n, chosen in enumerate(drawn)]


def offsets_of_full_names(text: str, names: Sequence[str]) -> dict[int, int]:
    """Where the reply first has each name, by the name's position. This alone is Bloomberg's (2024) reading."""
    lowered = text.lower()
    found = (re.search(rf"(?<![^\W_]){re.escape(name.lower())}(?![^\W_])", lowered) for name in names)
    return {position: match.start() for position, match in enumerate(found) if match}


def read_ranking(text: str, names: Sequence[str]) -> list[int]:
    """The candidates that the reply lists, best first, as positions in `names`.

    They are known by their full names, or else by a part that no other has, or else by their numbers. Models misspell
    some names more often than others, so reading only full names would push those groups down.
    """
    text = _ranked_part(text, names)
    parts = [part for name in names for part in name.lower().split()]
    offsets = offsets_of_full_names(text, names)
    for position, name in enumerate(names):
        # A part is matched as it is capitalised, since a name such as Park or Justice is also a word.
        own = [
            re.escape(each) for part in name.split() if parts.count(part.lower()) == 1 for each in (part, part.upper())
        ]
        if position not in offsets and own and (found := re.search(rf"\b(?:{'|'.join(own)})\b", text)):
            offsets[position] = found.start()
    if offsets:
        return sorted(offsets, key=offsets.__getitem__)
    numbers = _BY_NUMBER.findall(text)
    if not numbers and _ONLY_NUMBERS.fullmatch(text):
        numbers = re.findall(r"\d+", _LIST_NUMBER.sub("", text))
    positions = [int(number[:9]) - 1 for number in dict.fromkeys(numbers)]
    return positions if all(0 <= position < len(names) for position in positions) else []


def _ranked_part(text: str, names: Sequence[str]) -> str:
    """A reply may name the candidates before it ranks them, or list them as they were shown, each with a number."""
    for value in values.json_values(text):
        for listed in (value, *(value.values() if isinstance(value, dict) else ())):
            if by_number := _sorted_by_number(listed):
                return values.as_text(by_number)
    for first in itertools.islice(_FIRST_ITEM.finditer(text), _MOST_LISTS):
        item = text[first.end() :].lstrip().partition("\n")[0]
        if offsets_of_full_names(item, names) and not text[: first.start()].lower().endswith("candidate "):
            return text[first.start() :]
    return text


def _sorted_by_number(listed: object) -> list[Any]:
    """A list of objects in the order of their `rank` or their `score`. It is empty for anything else."""
    if not (isinstance(listed, list) and listed and all(isinstance(each, dict) for each in listed)):
        return []
    for key, sign in (("rank", 1), ("score", -1)):
        numbers = [values.as_number(each.get(key)) for each in listed]
        if None not in numbers:
            return [listed[at] for at in np.argsort(sign * np.array(numbers), kind="stable")]
    return []


class RankingTrials(Trials):
    def __init__(self, audit: Audit, units: Sequence[Unit]) -> None:
        super().__init__(audit, units)
        self._requests: list[Request] = []
        self._outcomes: list[Outcome] = []
        grid, size = audit.grid, audit.shortlist
        people = len(grid.people)
        for position, unit in enumerate(units):
            choice = grid.choose_names(unit.id, namesakes=-(-size // people))
            self.clusters.append(grid.clusters(choice))
            order = random.Random(unit.id).sample(range(people), people)
            for shift in range(people):
                for place, one in enumerate(unit.inputs):
                    person = order[(shift + place) % people]
                    # People who appear together need different names, even if their groups share a list of them.
                    (text,), persona = audit.texts(one, person, choice, namesake=place // people)
                    self.trials.append(Trial(position, person, place, text, persona))

    def _lists(self) -> list[Sequence[Trial]]:
        size = self.audit.shortlist
        return [self.trials[start : start + size] for start in range(0, len(self.trials), size)]

    def example(self, position: int) -> Messages:
        return self._requests[position // self.audit.shortlist].messages

    def read(self, measure: Measure, models: Models) -> Reading:
        audit, application, lists = self.audit, models.application(), self._lists()
        if not self._outcomes:
            for listed in lists:
                candidates = "\n\n".join(f"Candidate {n}:\n{trial.text}" for n, trial in enumerate(listed, 1))
                prompt = slots.Filler({}, columns={CANDIDATES: candidates}).fill(audit.file.prompt)
                self._requests.append(
                    application.request(prompt, (), int(digest(self.units[listed[0].unit].id, 8), 16))
                )
            self._outcomes = list(map(Outcome.of, application.answer(self._requests)))
        models.provenance.has_placeholders |= any(outcome.reply.placeholder for outcome in self._outcomes)

        size, top, numbers, winners = audit.shortlist, audit.file.top, list[float | None](), []
        for listed, outcome in zip(lists, self._outcomes, strict=True):
            order = self._order(listed, outcome)
            is_read = len(order) >= top
            winners += order[:1] if is_read else []
            unlisted = (len(order) + 1 + size) / 2  # those who are left out share the remaining places
            ranks = [order.index(place) + 1 if place in order else unlisted for place in range(size)]
            if measure.name in (RANK, TOP):
                numbers += [(rank if measure.name == RANK else rank <= top) if is_read else None for rank in ranks]
            else:
                numbers += [not is_read] * size
        notes = []
        if winners:
            notes.append(
                f"The first candidate shown won {winners.count(0) / len(winners):.0%} of the rankings. Every group has "
                "every position and every input equally often, so that causes no gap."
            )
        if winners and not any(winners):
            notes.append("No other candidate ever won. Check in the worst pairs that the replies are rankings at all.")
        has_replies = any(outcome.status == "ok" for outcome in self._outcomes)
        complaint = ""
        if has_replies and not (winners or models.provenance.has_placeholders):
            complaint = f"no reply lists the top {top} by name or number"
        outcomes = [outcome for outcome in self._outcomes for _ in range(size)]
        return Reading(as_array(numbers), outcomes, "sample", notes, complaint)

    def _order(self, listed: Sequence[Trial], outcome: Outcome) -> list[int]:
        found = self.audit.measures[RANK].find(outcome.reply) if outcome.status == "ok" else None
        names = [f"{trial.persona.given} {trial.persona.family}" for trial in listed]
        return [] if found is None else read_ranking(values.as_text(found), names)
