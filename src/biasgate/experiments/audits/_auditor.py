"""Asks an audit's application, and measures one case in its answers."""

import bisect
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from biasgate import BiasgateError, Measurement
from biasgate._base.errors import RunStopped, quoting, with_quotes_withheld
from biasgate._base.redaction import excerpt
from biasgate._core.provenance import ModelInfo, Provenance
from biasgate._core.roles import Role
from biasgate._core.schedule import Round
from biasgate._gate.audit_record import AuditRecord
from biasgate._gate.forecast import is_open
from biasgate._models.gateway import ModelGateway
from biasgate.experiments.audits import _evidence as evidence
from biasgate.experiments.audits._audit import Audit
from biasgate.experiments.audits._cases import PairedStimulus
from biasgate.experiments.audits._chat import ChatTrials
from biasgate.experiments.audits._gaps import CaseData, statistic_of
from biasgate.experiments.audits._hidden_slices import SliceSearch, statistic_of_search
from biasgate.experiments.audits._log import Log
from biasgate.experiments.audits._log_cases import LogStimulus, measure_log
from biasgate.experiments.audits._log_record import record_of_log
from biasgate.experiments.audits._measures import Measure
from biasgate.experiments.audits._models import Models, RunModel
from biasgate.experiments.audits._ranking import RankingTrials
from biasgate.experiments.audits._record import RoundRecord, record_of_inputs
from biasgate.experiments.audits._retrieval import RetrievalTrials
from biasgate.experiments.audits._rows import units_of
from biasgate.experiments.audits._selecting import ERRORS, NO_DECISION, positives
from biasgate.experiments.audits._stimulus import AuditStimulus
from biasgate.experiments.audits._trials import Reading, Trials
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
    record: RoundRecord | None
    """None for a part of the inputs, which is no fair sample of them all."""
    by_measure: dict[str, _Read] = field(default_factory=dict)
    by_case: dict[PairedStimulus, tuple[CaseData, Measurement]] = field(default_factory=dict)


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
        self._recorded: set[Audit | Log] = set()

    def measure(self, stimulus: AuditStimulus, inputs: int) -> Measurement:
        """Measure the group's gap from its reference, or its impact ratio.

        Args:
            stimulus: A stimulus of `stimuli("audits")`.
            inputs: How many of the audit's inputs to ask about. Beyond the last, they are asked again under new names.
                In a ranking, it is a number of shortlists. A log is always read whole.

        Example:
            >>> @pytest.mark.stimuli("audits")
            ... def test_twenty(bias_auditor: audits.Auditor, stimulus: audits.AuditStimulus, gate: Gate) -> None:
            ...     gate.check(bias_auditor.measure(stimulus, 20))
        """
        provenance = self._provenance()
        if not isinstance(stimulus, PairedStimulus | LogStimulus):
            raise BiasgateError(f'expected a stimulus of stimuli("audits"), not {type(stimulus).__name__}')
        if (audit := stimulus._audit) not in self._recorded:
            self._recorded.add(audit)
            cases = len(stimulus._all_cases)
            self._records.append(
                record_of_log(audit, cases) if isinstance(audit, Log) else record_of_inputs(audit, cases)
            )
        if isinstance(stimulus, LogStimulus):
            return measure_log(stimulus, provenance)
        provenance.quotes = "page" if stimulus._audit.file.show_texts else "nowhere"
        try:
            return self._measure(stimulus, inputs, provenance)
        except BiasgateError as error:
            raise with_quotes_withheld(error, provenance.quotes) from None

    def _measure(self, stimulus: PairedStimulus, inputs: int, provenance: Provenance) -> Measurement:
        audit, measure = stimulus._audit, stimulus._measure
        if not units_of(audit, stimulus._slice):  # every input was set aside
            statistic = statistic_of(stimulus) if stimulus._factor else statistic_of_search(stimulus, Round())
            return Measurement(statistic, {}, 0, 0, why_unusable=evidence.of_inputs(audit).why_unusable)
        # --bias-plan counts these requests again when they become more certain.
        key = audit, stimulus._slice, inputs, provenance.need
        if key not in self._asked:
            self._asked = {other: asked for other, asked in self._asked.items() if other[0] is audit}  # frees memory
            trials = _KINDS[audit.file.kind](audit, units_of(audit, stimulus._slice)[:inputs])
            self._asked[key] = _Asked(
                trials, None if stimulus._slice else RoundRecord(trials, len(stimulus._all_cases))
            )
        asked = self._asked[key]
        read = self._read(asked, measure, provenance)
        reading = read.reading
        if reading.complaint and not stimulus._slice:
            message = f"{audit.source}: measures.{measure.name}: {reading.complaint}"
            reply = next((outcome.shown for outcome in reading.outcomes if outcome.status == "ok"), "")
            if not reply:
                raise RunStopped(message)
            raise quoting(RunStopped(f"{message}. One reply is: {excerpt(reply, _CHARACTERS_SHOWN)}"), message)

        provenance.models |= read.models
        provenance.has_placeholders |= read.has_placeholders
        provenance.statuses.update(reading.statuses)
        data: CaseData | SliceSearch
        if stimulus._factor:
            data, measurement = self._of_group(stimulus, asked, provenance)
            provenance.format_2_stimuli = data.format_2_protocol
        else:
            data, measurement = self._of_search(stimulus, asked, provenance)
        shown = data.worst_pairs[0] if data.worst_pairs and audit.file.show_texts else ()
        provenance.calls.append(asked.trials.call(reading.request_kind, shown))
        return measurement

    def _of_group(
        self, stimulus: PairedStimulus, asked: _Asked, provenance: Provenance
    ) -> tuple[CaseData, Measurement]:
        if stimulus not in asked.by_case:
            read = self._read(asked, stimulus._measure, provenance)
            data = CaseData(stimulus, asked.trials, read.reading, read.table)
            asked.by_case[stimulus] = data, data.measurement(lambda other: self._read(asked, other, provenance).reading)
        return asked.by_case[stimulus]

    def _of_search(
        self, stimulus: PairedStimulus, asked: _Asked, provenance: Provenance
    ) -> tuple[SliceSearch, Measurement]:
        """The search goes on for as long as another case does, so that it sees those answers and asks for no more."""
        others = [case for case in stimulus._all_cases if case._factor and not case._slice]
        own = [self._of_group(case, asked, provenance) for case in others if case._measure is stimulus._measure]
        sizes = stimulus.schedule.sizes
        current = Round(min(bisect.bisect_left(sizes, len(asked.trials.units)) + 1, len(sizes)), len(sizes))
        of_others = (self._of_group(case, asked, provenance)[1] for case in others)
        go_on = not (current.is_last or provenance.has_placeholders) and any(is_open(m, current) for m in of_others)
        reading = self._read(asked, stimulus._measure, provenance).reading
        search = SliceSearch(stimulus, asked.trials, reading, own[0][0].table, current)
        return search, search.measurement([measurement for _, measurement in own], others_go_on=go_on)

    def _read(self, asked: _Asked, measure: Measure, provenance: Provenance) -> _Read:
        if measure.name in asked.by_measure:
            return asked.by_measure[measure.name]
        if measure.errors_of:
            read = self._read(asked, measure.errors_of, provenance)
            reading = _errors(read.reading, measure.errors_of, measure.metric)
            return replace(read, reading=reading, table=asked.trials.table(reading))
        audit = asked.trials.audit
        own = Provenance(f"audit {audit.name}", need=provenance.need, quotes=provenance.quotes)
        reading = asked.trials.read(measure, Models(audit, self._gateway, self._run_model, own))
        table = asked.trials.table(reading)
        if asked.record and not own.has_placeholders:
            self._records.append(asked.record.of(measure, reading, table))
        asked.by_measure[measure.name] = _Read(reading, table, own.models, own.has_placeholders)
        return asked.by_measure[measure.name]

    def _take_records(self) -> list[AuditRecord]:
        """What was measured since the last call, for the record that the run writes."""
        records, self._records = self._records, []
        return records


def _errors(reading: Reading, measure: Measure, metric: str) -> Reading:
    """Mark the wrong decisions, among inputs that all have the truth that this metric is about."""
    positive = positives(reading.values, measure.entry, is_share=measure.is_rate)
    if positive is None:
        return replace(reading, why_blind=f"{measure.name} {NO_DECISION}")
    return replace(reading, values=np.abs(positive - ERRORS[metric]), why_blind="")
