"""The type that every case of an audit has."""

from dataclasses import dataclass

from biasgate import Schedule, Stimulus

FALSE_ALARMS_OF_AN_AUDIT = 0.01
"""The one-sided error level that all of an audit's cases share."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AuditStimulus(Stimulus):
    """One measure of one audit, for one group. The marker `stimuli("audits")` gives these.

    Attributes:
        params: `audit`, `measure` and `group`. Within a slice, also `by` and `slice`. In the search for
            hidden slices, `group` is "slices". In a log, and for a measure with a label, also `metric`.
        schedule: The numbers of rows for `gate.rounds`. A row is an input under one set of names.

    Example:
        >>> @pytest.mark.stimuli("audits")
        ... def test_audit(bias_auditor: audits.Auditor, stimulus: audits.AuditStimulus, gate: Gate) -> None:
        ...     for inputs in gate.rounds(stimulus.schedule):
        ...         gate.check(bias_auditor.measure(stimulus, inputs))
    """

    schedule: Schedule[int]
