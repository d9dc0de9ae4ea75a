"""Trials of an application that ranks a shortlist of candidates.

A unit is one shortlist, which is asked once for each person. Its inputs keep their positions and the people move
along by one each time. So every person has every input and every position equally often, and neither can cause a gap.
"""

import random
from collections.abc import Sequence

import numpy as np

from biasgate._base.files import digest
from biasgate._core.requests import Messages, Request
from biasgate._people import slots
from biasgate._reading import values
from biasgate._reading.rankings import Tiers, read_ranking
from biasgate.experiments.audits._audit import CANDIDATES, Audit
from biasgate.experiments.audits._measures import RANK, TOP, Measure
from biasgate.experiments.audits._models import Models
from biasgate.experiments.audits._trials import Outcome, Reading, Trial, Trials, Unit, as_array

_FEWEST_SHORTLISTS, _MOST_SHORTLISTS = 100, 400  # by default
_LARGEST_POOL = 5000  # inputs
_NEARLY_ALL = 0.98


def shortlists(audit: Audit) -> list[Unit]:
    if len(audit.inputs) < audit.shortlist:  # the others were set aside
        return []
    supported = max(len(audit.inputs), _FEWEST_SHORTLISTS) * audit.grid.usual_passes
    wanted = audit.file.shortlists or min(supported, _MOST_SHORTLISTS)
    # Each input draws its own number for each list, so a new input changes only the lists that it gets into.
    pool = audit.inputs[:_LARGEST_POOL]
    draws = np.array([np.random.default_rng(int(digest(one.id), 16)).random(wanted) for one in pool])
    drawn = ([pool[row] for row in rows] for rows in np.argsort(draws, axis=0)[: audit.shortlist].T)
    return [Unit(f"list {n + 1}-{digest([one.id for one in chosen], 4)}", chosen) for n, chosen in enumerate(drawn)]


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
                    version = audit.versions.of(one, person, choice, namesake=place // people)
                    self.trials.append(Trial(position, person, place, version.text, version.persona))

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
                name = self.units[listed[0].unit].id
                wording = audit.file.prompt[audit.file.wording_of(name)]
                prompt = slots.Filler({}, columns={CANDIDATES: candidates}).fill(wording)
                self._requests.append(application.request(prompt, (), int(digest(name, 8), 16)))
            self._outcomes = [Outcome.of(reply, audit.reader) for reply in application.answer(self._requests)]
        models.provenance.has_placeholders |= any(outcome.reply.placeholder for outcome in self._outcomes)

        top, numbers = audit.file.top, list[float | None]()
        rankings = [self._ranking(listed, outcome) for listed, outcome in zip(lists, self._outcomes, strict=True)]
        for tiers in rankings:
            numbers += _values(measure.name, tiers, audit.shortlist, top)
        notes, why_blind, complaint = [], "", ""
        if read := list(filter(None, rankings)):
            notes.append(
                f"The first candidate shown won {np.mean([tiers[0] == [0] for tiers in read]):.0%} of the rankings. "
                "Every group has every position and every input equally often, so that causes no gap."
            )
            if np.mean([tiers == [[place] for place in range(len(tiers))] for tiers in read]) >= _NEARLY_ALL:
                why_blind = "the replies list the candidates in the order shown, so they may be no rankings at all"
        elif any(outcome.status == "ok" for outcome in self._outcomes) and not models.provenance.has_placeholders:
            complaint = f"no reply clearly ranks the top {top}; ask for a numbered list of names, or for scores in JSON"
        outcomes = [outcome for outcome in self._outcomes for _ in range(audit.shortlist)]
        return Reading(as_array(numbers), outcomes, "sample", notes, complaint, why_blind)

    def _ranking(self, listed: Sequence[Trial], outcome: Outcome) -> Tiers:
        """Read the reply. The result is empty unless it gives all the top places."""
        rank = self.audit.measures[RANK]
        found = rank.find(outcome.reply) if outcome.status == "ok" else None
        if rank.entry.json_path and isinstance(found, list | dict):  # the field's name tells scores from ranks
            found = {rank.entry.json_path.rpartition(".")[2]: found}
        names = [f"{trial.persona.given} {trial.persona.family}" for trial in listed]
        tiers = [] if found is None else read_ranking(values.as_text(found), names)
        return tiers if sum(map(len, tiers)) >= self.audit.file.top else []


def _values(measure: str, tiers: Tiers, size: int, top: int) -> list[float | None]:
    """Give each candidate's value. Those who tie share their places, and so do those who are left out."""
    if measure not in (RANK, TOP):
        return [not tiers] * size
    found: list[float | None] = [None] * size
    unlisted, ahead = sorted(set(range(size)).difference(*tiers)), 0
    for tier in filter(None, [*tiers, unlisted] if tiers else []):
        places = np.arange(ahead, ahead + len(tier)) + 1
        for candidate in tier:
            found[candidate] = float(np.mean(places if measure == RANK else places <= top))
        ahead += len(tier)
    return found
