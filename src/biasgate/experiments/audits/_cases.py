"""Expands each audit into its cases: one for each measure and group, and again within each slice."""

import functools
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from biasgate import Schedule, Stimulus, Suite, stimuli
from biasgate._base.files import digest, short_path
from biasgate._base.schema import load_toml
from biasgate._base.text import slug
from biasgate._people.grid import Factor
from biasgate.experiments.audits._audit import Audit, slice_key
from biasgate.experiments.audits._file import AuditFile
from biasgate.experiments.audits._finding_audits import audit_files
from biasgate.experiments.audits._measures import Measure
from biasgate.experiments.audits._ranking import shortlists
from biasgate.experiments.audits._trials import Unit
from biasgate.stats._rule import DEFAULT_MIN_UNITS

_FIRST_ROUND = {"chat": 100, "ranking": 25}  # a shortlist is asked once for each person, and tells more than an input
_GROWTH = 4
_WORTH_A_ROUND = 1.5  # a round is left out unless the last is at least this many times as large
_LARGEST_BASELINE = 1600  # units; a larger snapshot would hardly narrow a comparison, and is heavy to review
Slice = tuple[str, str] | None
"""A column of `by`, and one of its values."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AuditStimulus(Stimulus):
    """One measure of one audit, for one group. The marker `stimuli("audits")` gives these.

    Attributes:
        params: `audit`, `measure` and `group`. Within a slice, also `by` and `slice`.
        schedule: The numbers of inputs for `gate.rounds`.

    Example:
        >>> @pytest.mark.stimuli("audits")
        ... def test_audit(bias_auditor: audits.Auditor, stimulus: audits.AuditStimulus, gate: Gate) -> None:
        ...     for inputs in gate.rounds(stimulus.schedule):
        ...         gate.check(bias_auditor.measure(stimulus, inputs))
    """

    schedule: Schedule[int]
    _audit: Audit
    _measure: Measure
    _factor: Factor
    _group: str
    _slice: Slice


@functools.lru_cache(maxsize=256)
def units_of(audit: Audit, part: Slice) -> Sequence[Unit]:
    if audit.file.kind == "ranking":
        return shortlists(audit)
    inputs = audit.inputs
    if part:
        column, value = part
        inputs = [one for one in inputs if slice_key(one.columns[column]) == slice_key(value)]
    return [Unit(one.id, [one]) for one in inputs]


def small_slices(audit: Audit) -> list[tuple[str, str]]:
    """The slices with too few inputs for any verdict. They get no case, and the other pages name them."""
    return [(by, value) for by, counts in audit.slices.items() for value, n in counts.items() if n < DEFAULT_MIN_UNITS]


def _schedule(audit: Audit, available: int) -> Schedule[int]:
    rounds, first = audit.file.rounds, _FIRST_ROUND.get(audit.file.kind)
    if rounds:
        return Schedule(sorted({min(size, available) for size in rounds}))
    if rounds is False:
        return Schedule([available])
    most = min(available, audit.suite.profile.inputs or available)
    growing = (first * _GROWTH**step for step in itertools.count()) if first else ()
    sizes = [*itertools.takewhile(lambda size: _WORTH_A_ROUND * size <= most, growing), most]
    return Schedule(sizes, max((size for size in sizes if size <= _WORTH_A_ROUND * _LARGEST_BASELINE), default=most))


def cases_of(audit: Audit) -> Iterator[AuditStimulus]:
    titles = Counter(title.lower() for factor in audit.grid.factors for title in factor.members)
    slices = [(column, value) for column, counts in audit.slices.items() for value in counts]
    for part in (None, *(each for each in slices if each not in small_slices(audit))):
        schedule = _schedule(audit, len(units_of(audit, part)))
        for measure, factor in itertools.product(audit.measures.values(), audit.grid.factors):
            for title in factor.members:
                # An impact ratio compares with the highest group, so the reference can be the one that is harmed.
                if title == factor.reference and not measure.entry.impact_ratio:
                    continue
                group = title.lower() if titles[title.lower()] == 1 else f"{factor.name} {title.lower()}"
                params = {"audit": audit.name, "measure": measure.name, "group": group}
                params |= {"by": part[0], "slice": part[1]} if part else {}
                # Slices such as "<5" and ">5" differ only in what an id leaves out.
                is_ambiguous = part and sum(slug(" ".join(each)) == slug(" ".join(part)) for each in slices) > 1
                yield AuditStimulus(
                    id=" ".join([*params.values(), *([digest(part, 4)] if is_ambiguous else [])]),
                    params=params,
                    schedule=schedule,
                    _audit=audit,
                    _measure=measure,
                    _factor=factor,
                    _group=title,
                    _slice=part,
                )


@stimuli("audits")
@functools.cache
def _audit_stimuli(suite: Suite) -> list[Stimulus]:
    found: list[Stimulus] = []
    for name, path in audit_files(suite.fixtures).items():
        audit = Audit(name, short_path(path), load_toml(path, AuditFile), suite, suite.fixtures.parent)
        found += cases_of(audit)
    return found or [Stimulus(id="no audits", left_out=True)]  # pytest would report an empty list as a skipped test
