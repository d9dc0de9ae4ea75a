"""Expands each audit into its cases: one for each measure and group, again within each slice, and the search."""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from biasgate._base.files import digest
from biasgate._base.text import slug
from biasgate._core.audit_terms import AuditTerms
from biasgate._gate.results import SLICES
from biasgate._people.grid import Factor
from biasgate.experiments.audits._audit import Audit
from biasgate.experiments.audits._findings import Findings, system_of
from biasgate.experiments.audits._measures import Measure
from biasgate.experiments.audits._rows import Labelled, Part, Slice, advice_on_rows, schedule_of
from biasgate.experiments.audits._selecting import ERRORS
from biasgate.experiments.audits._stimulus import FALSE_ALARMS_OF_AN_AUDIT, AuditStimulus
from biasgate.stats._rule import DEFAULT_MIN_UNITS


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PairedStimulus(AuditStimulus):
    """A case of an audit that asks an application about each input for several people."""

    _audit: Audit
    _measure: Measure
    _factor: Factor | None
    """None in the case that searches for a hidden slice."""
    _group: str
    _slice: Part
    _all_cases: Sequence["PairedStimulus"]
    """Those that the audit's file defines, whichever of them a run selects."""

    @property
    def _terms(self) -> AuditTerms:
        return AuditTerms(
            false_alarm=FALSE_ALARMS_OF_AN_AUDIT / len(self._all_cases),
            system=system_of(self._audit.file, f'The application "{self._audit.name}"'),
            must_rule_out_gross_bias=not isinstance(self._slice, Slice),
            advice=functools.partial(advice_on_rows, self._audit, self._slice),
        )

    def _findings(self, factor: Factor) -> Findings:
        return Findings(self._measure, self._audit.file.subjects, factor.name, is_column=bool(self._audit.file.flip))


def small_slices(audit: Audit) -> list[tuple[str, str]]:
    """The slices with too few inputs for any verdict. They get no case, and the other pages name them."""
    return [(by, value) for by, counts in audit.slices.items() for value, n in counts.items() if n < DEFAULT_MIN_UNITS]


def _subjects(audit: Audit, measure: Measure, part: Part) -> Iterator[tuple[str, Factor | None, str]]:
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


def _measured(audit: Audit) -> Iterator[tuple[Measure, Part]]:
    """Yield each measure with each part of the inputs on which it has cases."""
    slices = [Slice(column, value) for column, counts in audit.slices.items() for value in counts]
    for part in (None, *(each for each in slices if each not in small_slices(audit))):
        yield from ((measure, part) for measure in audit.measures.values())
    for measure in audit.measures.values():
        for metric, truth in ERRORS.items() if measure.entry.truth else ():
            labelled = Labelled(measure.name, truth)
            if sum(labelled.has(audit, one) for one in audit.inputs) >= DEFAULT_MIN_UNITS:
                yield measure.of_errors(metric, audit.source), labelled


def cases_of(audit: Audit) -> list[PairedStimulus]:
    cases: list[PairedStimulus] = []
    slugs = Counter(slug(f"{column} {value}") for column, counts in audit.slices.items() for value in counts)
    for measure, part in _measured(audit):
        name, metric = (measure.errors_of or measure).name, measure.metric
        if measure.entry.truth:
            metric = "impact_ratio" if measure.entry.impact_ratio else "gap"
        within = {"by": part.column, "slice": part.value} if isinstance(part, Slice) else {}
        # Slices such as "<5" and ">5" differ only in what an id leaves out.
        mark = digest(part, 4) if slugs[slug(" ".join(within.values()))] > 1 else ""
        schedule = schedule_of(audit, part)
        for group, factor, title in _subjects(audit, measure, part):
            params = {"audit": audit.name, "measure": name, "group": group}
            stimulus = PairedStimulus(
                id=" ".join(filter(None, [audit.name, name, measure.metric, group, *within.values(), mark])),
                params=params | ({"metric": metric} if metric and factor else {}) | within,
                schedule=schedule,
                written_in="" if audit.file.sends_rows else audit.language.name,
                _audit=audit,
                _measure=measure,
                _factor=factor,
                _group=title,
                _slice=part,
                _all_cases=cases,
            )
            cases.append(stimulus)
    return cases
