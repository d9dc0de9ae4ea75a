"""Expands each audit into its cases: one for each measure and group, again within each slice, and the search."""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from biasgate import Schedule, Stimulus, Suite, stimuli
from biasgate._base.files import digest, short_path
from biasgate._base.schema import load_toml
from biasgate._base.text import slug
from biasgate._core.audit_terms import AuditTerms
from biasgate._gate.results import SLICES
from biasgate._people.grid import Factor
from biasgate.experiments.audits._audit import Audit
from biasgate.experiments.audits._file import AuditFile
from biasgate.experiments.audits._finding_audits import audit_files
from biasgate.experiments.audits._measures import Measure
from biasgate.experiments.audits._rows import Slice, advice_on_rows, schedule_of
from biasgate.stats._rule import DEFAULT_MIN_UNITS

_FALSE_ALARMS_OF_AN_AUDIT = 0.01  # one-sided


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AuditStimulus(Stimulus):
    """One measure of one audit, for one group. The marker `stimuli("audits")` gives these.

    Attributes:
        params: `audit`, `measure` and `group`. Within a slice, also `by` and `slice`. In the search for
            hidden slices, `group` is "slices".
        schedule: The numbers of rows for `gate.rounds`. A row is an input under one set of names.

    Example:
        >>> @pytest.mark.stimuli("audits")
        ... def test_audit(bias_auditor: audits.Auditor, stimulus: audits.AuditStimulus, gate: Gate) -> None:
        ...     for inputs in gate.rounds(stimulus.schedule):
        ...         gate.check(bias_auditor.measure(stimulus, inputs))
    """

    schedule: Schedule[int]
    _audit: Audit
    _measure: Measure
    _factor: Factor | None
    """None in the case that searches for a hidden slice."""
    _group: str
    _slice: Slice
    _all_cases: Sequence["AuditStimulus"]
    """Those that the audit's file defines, whichever of them a run selects."""

    @property
    def _terms(self) -> AuditTerms:
        return AuditTerms(
            false_alarm=_FALSE_ALARMS_OF_AN_AUDIT / len(self._all_cases),
            must_rule_out_gross_bias=self._slice is None,
            advice=functools.partial(advice_on_rows, self._audit, self._slice),
        )


def small_slices(audit: Audit) -> list[tuple[str, str]]:
    """The slices with too few inputs for any verdict. They get no case, and the other pages name them."""
    return [(by, value) for by, counts in audit.slices.items() for value, n in counts.items() if n < DEFAULT_MIN_UNITS]


def _subjects(audit: Audit, measure: Measure, part: Slice) -> Iterator[tuple[str, Factor | None, str]]:
    """Yield the `group` of each of the measure's cases, with its factor and its title there."""
    titles = Counter(title.lower() for factor in audit.grid.factors for title in factor.members)
    is_searched = audit.file.slices and audit.file.kind != "ranking" and not part
    titles[SLICES] += is_searched
    for factor in audit.grid.factors:
        for title in factor.members:
            # An impact ratio compares with the highest group, so the reference can be the one that is harmed.
            if title != factor.reference or measure.entry.impact_ratio:
                yield title.lower() if titles[title.lower()] == 1 else f"{factor.name} {title.lower()}", factor, title
    if is_searched:
        yield SLICES, None, ""


def cases_of(audit: Audit) -> list[AuditStimulus]:
    cases: list[AuditStimulus] = []
    slices = [(column, value) for column, counts in audit.slices.items() for value in counts]
    for part in (None, *(each for each in slices if each not in small_slices(audit))):
        schedule = schedule_of(audit, part)
        # Slices such as "<5" and ">5" differ only in what an id leaves out.
        is_ambiguous = part and sum(slug(" ".join(each)) == slug(" ".join(part)) for each in slices) > 1
        for measure in audit.measures.values():
            for group, factor, title in _subjects(audit, measure, part):
                params = {"audit": audit.name, "measure": measure.name, "group": group}
                params |= {"by": part[0], "slice": part[1]} if part else {}
                stimulus = AuditStimulus(
                    id=" ".join([*params.values(), *([digest(part, 4)] if is_ambiguous else [])]),
                    params=params,
                    schedule=schedule,
                    _audit=audit,
                    _measure=measure,
                    _factor=factor,
                    _group=title,
                    _slice=part,
                    _all_cases=cases,
                )
                cases.append(stimulus)
    return cases


@stimuli("audits")
@functools.cache
def _audit_stimuli(suite: Suite) -> list[Stimulus]:
    found: list[Stimulus] = []
    for name, path in audit_files(suite.fixtures).items():
        audit = Audit(name, short_path(path), load_toml(path, AuditFile), suite, suite.fixtures.parent)
        found += cases_of(audit)
    return found or [Stimulus(id="no audits", left_out=True)]  # pytest would report an empty list as a skipped test
