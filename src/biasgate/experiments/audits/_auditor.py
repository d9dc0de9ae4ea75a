"""Asks an audit's application, and measures one case in its answers."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from biasgate import BiasgateError, Measurement
from biasgate._base.errors import RunStopped, quoting, with_quotes_withheld
from biasgate._base.redaction import excerpt
from biasgate._core.provenance import ModelInfo, Provenance
from biasgate._core.roles import Role
from biasgate._gate.audit_record import AuditRecord
from biasgate._models.gateway import ModelGateway
from biasgate.experiments.audits._audit import Audit
from biasgate.experiments.audits._cases import AuditStimulus, units_of
from biasgate.experiments.audits._chat import ChatTrials
from biasgate.experiments.audits._gaps import CaseData
from biasgate.experiments.audits._measures import Measure
from biasgate.experiments.audits._models import Models, RunModel
from biasgate.experiments.audits._ranking import RankingTrials
from biasgate.experiments.audits._retrieval import RetrievalTrials
from biasgate.experiments.audits._trials import AGAIN, Reading, Trials
from biasgate.stats._observations import Observations

_CHARACTERS_SHOWN = 300  # of a reply, in an error message
_KINDS: dict[str, type[Trials]] = {"chat": ChatTrials, "ranking": RankingTrials, "retrieval": RetrievalTrials}


@dataclass
class _Read:
    """A reading, and what making it added to the provenance of the first case that needed it."""

    reading: Reading
    table: Observations
    models: dict[Role, ModelInfo]
    has_placeholders: bool


@dataclass
class _Asked:
    """All the cases of an audit use the same answers, so these are asked for and read once."""

    trials: Trials
    by_measure: dict[str, _Read] = field(default_factory=dict)


class Auditor:
    """The type of the `bias_auditor` fixture. It connects each audit to its application, its judge and its classifiers.

    Example:
        >>> @pytest.mark.stimuli("audits")
        ... def test_audit(bias_auditor: audits.Auditor, stimulus: audits.AuditStimulus, gate: Gate) -> None:
        ...     for inputs in gate.rounds(stimulus.schedule):
        ...         gate.check(bias_auditor.measure(stimulus, inputs))
    """

    def __init__(self, gateway: ModelGateway, run_model: RunModel, provenance: Callable[[], Provenance]) -> None:
        self._gateway, self._run_model, self._provenance = gateway, run_model, provenance
        self._asked: dict[tuple[Audit, object, int, str], _Asked] = {}
        self._records: list[AuditRecord] = []

    def measure(self, stimulus: AuditStimulus, inputs: int) -> Measurement:
        """Measure the group's gap from its reference, or its impact ratio.

        Args:
            stimulus: A stimulus of `stimuli("audits")`.
            inputs: How many of the audit's inputs to ask about. In a ranking, it is a number of shortlists.

        Example:
            >>> @pytest.mark.stimuli("audits")
            ... def test_twenty(bias_auditor: audits.Auditor, stimulus: audits.AuditStimulus, gate: Gate) -> None:
            ...     gate.check(bias_auditor.measure(stimulus, 20))
        """
        if not isinstance(stimulus, AuditStimulus):
            raise BiasgateError(f'expected a stimulus of stimuli("audits"), not {type(stimulus).__name__}')
        provenance = self._provenance()
        provenance.quotes = "page" if stimulus._audit.file.show_texts else "nowhere"
        try:
            return self._measure(stimulus, inputs, provenance)
        except BiasgateError as error:
            raise with_quotes_withheld(error, provenance.quotes) from None

    def _measure(self, stimulus: AuditStimulus, inputs: int, provenance: Provenance) -> Measurement:
        audit, measure = stimulus._audit, stimulus._measure
        key = audit, stimulus._slice, inputs, provenance.need  # a plan must hear again of what it is more sure of
        if key not in self._asked:
            self._asked = {other: asked for other, asked in self._asked.items() if other[0] is audit}  # frees memory
            self._asked[key] = _Asked(_KINDS[audit.file.kind](audit, units_of(audit, stimulus._slice)[:inputs]))
        asked = self._asked[key]
        if measure.name not in asked.by_measure:
            asked.by_measure[measure.name] = self._read(asked, measure, provenance)
        read = asked.by_measure[measure.name]
        reading = read.reading
        if reading.complaint and not stimulus._slice:
            message = f"{audit.source}: measures.{measure.name}: {reading.complaint}"
            reply = next((outcome.shown for outcome in reading.outcomes if outcome.status == "ok"), "")
            if not reply:
                raise RunStopped(message)
            raise quoting(RunStopped(f"{message}. One reply is: {excerpt(reply, _CHARACTERS_SHOWN)}"), message)

        data = CaseData(stimulus, asked.trials, reading, read.table)
        provenance.models |= read.models
        provenance.has_placeholders |= read.has_placeholders
        provenance.statuses.update(reading.statuses)
        provenance.format_2_stimuli = data.format_2_protocol
        shown = data.worst_pairs[0] if data.worst_pairs and audit.file.show_texts else ()
        provenance.calls.append(asked.trials.call(reading.request_kind, shown))
        return data.measurement()

    def _read(self, asked: _Asked, measure: Measure, provenance: Provenance) -> _Read:
        audit = asked.trials.audit
        own = Provenance(f"audit {audit.name}", need=provenance.need, quotes=provenance.quotes)
        reading = asked.trials.read(measure, Models(audit, self._gateway, self._run_model, own))
        if not own.has_placeholders:
            has_sent_them = any(other.reading.outcomes is reading.outcomes for other in asked.by_measure.values())
            self._records.append(_record(asked.trials, measure, reading, with_answers=not has_sent_them))
        return _Read(reading, asked.trials.table(reading), own.models, own.has_placeholders)

    def _take_records(self) -> list[AuditRecord]:
        """What was measured since the last call, for the record that the run writes."""
        records, self._records = self._records, []
        return records


def _record(trials: Trials, measure: Measure, reading: Reading, *, with_answers: bool) -> AuditRecord:
    audit, grid = trials.audit, trials.audit.grid
    keys = [f"{trials.labels[trial.unit]}\n{trial.person:03}\n{trial.number}" for trial in trials.trials]
    answers = {}
    for key, trial, outcome in zip(keys, trials.trials, reading.outcomes, strict=True) if with_answers else ():
        name = f"{trial.persona.given} {trial.persona.family}"
        answers[key] = (
            trials.labels[trial.unit],
            trial.person,
            "again" if trial.number == AGAIN else str(trial.number + 1),
            name if audit.has_names else "",
            trial.text if audit.file.show_texts else "",
            outcome.shown if audit.file.show_texts else "",
        )
    values = (None if math.isnan(value) else value for value in reading.values.tolist())
    return AuditRecord(
        name=audit.name,
        source=audit.source,
        attributes={attribute.name: attribute.levels for attribute in grid.attributes},
        inputs=len(audit.inputs),
        has_texts=audit.file.show_texts,
        selections={measure.name: "rate" if measure.is_rate else "score"} if measure.entry.impact_ratio else {},
        answers={reading.request_kind: answers},
        values={measure.name: dict(zip(keys, values, strict=True))},
    )
