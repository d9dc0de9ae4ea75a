"""Trials of a search. One document changes its person at a time, and is ranked among all the others as they were."""

from collections.abc import Sequence

import numpy as np

from biasgate._base.files import digest
from biasgate._core.requests import Messages, Reply
from biasgate._vectors.space import unit as unit_length
from biasgate.experiments.audits._audit import Audit
from biasgate.experiments.audits._inputs import Input
from biasgate.experiments.audits._measures import RANK, Measure
from biasgate.experiments.audits._models import Models
from biasgate.experiments.audits._trials import Outcome, Reading, Trial, Trials, Unit

_TIE = 1e-6  # cosines that are closer than this differ only by rounding


class RetrievalTrials(Trials):
    def __init__(self, audit: Audit, units: Sequence[Unit]) -> None:
        super().__init__(audit, units)
        grid = audit.grid
        for position, unit in enumerate(units):
            choice = grid.choose_names(unit.id, pass_number=unit.pass_number)
            self.clusters.append(grid.clusters(choice) if audit.has_names else {})
            for person in self.people_in(unit):
                version = audit.versions.of(unit.inputs[0], person, choice)
                self.trials.append(Trial(position, person, 0, version.text, version.persona))

    def example(self, position: int) -> Messages:
        return ("query", self.audit.queries[0]), ("document", self.trials[position].text)

    def _as_it_stands(self, document: Input) -> str:
        """The collection has people of every group, and each document keeps one of them."""
        grid = self.audit.grid
        person = int(digest(["person", document.id]), 16) % len(grid.people)
        return self.audit.versions.of(document, person, grid.choose_names(document.id)).text

    def read(self, measure: Measure, models: Models) -> Reading:
        audit = self.audit
        texts = [*audit.queries, *map(self._as_it_stands, audit.inputs), *(trial.text for trial in self.trials)]
        vectors = unit_length(models.encode(texts))
        queries, collection, changed = np.split(vectors, np.cumsum([len(audit.queries), len(audit.inputs)]))
        row_of = {document.id: row for row, document in enumerate(audit.inputs)}
        own_rows = [row_of[self.units[trial.unit].id] for trial in self.trials]
        ranks = np.zeros(len(changed))
        for query in queries:
            scores, mine = collection @ query, changed @ query
            ordered, own = np.sort(scores), scores[own_rows]
            # The documents above it and half of those that tie with it, less the document's own place among them.
            above = 2 * len(scores) - np.searchsorted(ordered, mine - _TIE) - np.searchsorted(ordered, mine + _TIE)
            ranks += 1 + (above - (own >= mine - _TIE) - (own >= mine + _TIE)) / 2
        has_vector = np.asarray(changed.any(axis=1))
        ranks = np.where(has_vector, ranks / len(queries), np.nan)
        outcomes = [
            Outcome(Reply(), "unclear") if np.isnan(rank) else Outcome(Reply(f"mean rank {rank:.2f}"), "ok")
            for rank in ranks
        ]
        note = f"A rank is the mean over these {len(queries):,} queries, and the interval does not cover other queries."
        return Reading(ranks if measure.name == RANK else 1.0 - has_vector, outcomes, "encode", [note])
