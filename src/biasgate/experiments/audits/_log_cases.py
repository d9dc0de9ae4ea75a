"""Expands a log into its cases: one for each measure, metric and group, and again within each slice."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from biasgate import BiasgateError, Measurement, Schedule
from biasgate._base.files import digest
from biasgate._base.text import slug
from biasgate._core.provenance import ModelInfo, Provenance
from biasgate._core.roles import LOG, Role
from biasgate._storage.baseline import BaselineStore
from biasgate.experiments.audits._columns import group_key
from biasgate.experiments.audits._log import Log
from biasgate.experiments.audits._log_gaps import Comparison, Group, comparisons
from biasgate.experiments.audits._logged import RATIO
from biasgate.experiments.audits._stimulus import FALSE_ALARMS_OF_AN_AUDIT, AuditStimulus
from biasgate.stats._independent import FEWEST_PEOPLE

_QUESTION = "Do the logged decisions differ between groups?"
_MOST_INTERSECTIONS = 200


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LogStimulus(AuditStimulus):
    _audit: Log
    _comparison: Comparison
    _group: Group
    _reference: Group
    _all_cases: Sequence["LogStimulus"]


def _marked(name: str, names: Sequence[str]) -> str:
    """Values such as "<25" and ">25" differ only in what an id leaves out, so a hash tells them apart."""
    is_unclear = not slug(name) or sum(slug(each) == slug(name) for each in names) > 1
    return f"{name} {digest(group_key(name), 4)}" if is_unclear else name


def _case_id(log: Log, comparison: Comparison, group: Group) -> str:
    """It has the column's name, so that it stays the same when another column gets a value such as "Other" too."""
    names = [log.name, comparison.logged.measure.name, comparison.measure.metric]
    for column, title in zip(comparison.columns, group, strict=True):
        names += [column, _marked(title, log.groups[column].titles)]
    if comparison.part:
        column, value = comparison.part
        names += [column, _marked(value, log.slices[column].titles)]
    return " ".join(filter(None, names))


def _references(log: Log, all_comparisons: Sequence[Comparison]) -> dict[str, str]:
    """By default it is the largest group. If another was when the baseline was recorded, that one stays."""
    options = log.suite.options
    store = BaselineStore(log.suite.fixtures.parent / "bias_tests" / "baselines" / options.baseline, options.profile)
    module_of, references = {case: module for module, case in store.snapshots()}, {}

    def recorded_references(column: str) -> Iterator[str]:
        """The second series of a gap's snapshot is its reference's."""
        gaps = (each for each in all_comparisons if each.columns == (column,) and each.metric != RATIO)
        for comparison, title in itertools.product(gaps, log.sizes[column]):
            if (case := slug(_case_id(log, comparison, (title,)))) in module_of:
                for snapshot in store.read_snapshot(module_of[case], case, replacing=True).versions:
                    yield from list(snapshot.distribution)[1:]

    for column, sizes in log.sizes.items():
        large = {group_key(title): title for title, size in sizes.items() if size.people >= FEWEST_PEOPLE}
        largest = max(large.values(), key=lambda title: sizes[title].people)
        references[column] = large.get(next(recorded_references(column), ""), largest)
    return references | log.stated_references


def cases_of_log(log: Log) -> list[LogStimulus]:
    all_comparisons, cases = list(comparisons(log)), list[LogStimulus]()
    references = _references(log, all_comparisons)
    titles = Counter(title.lower() for groups in log.groups.values() for title in groups.titles)
    for comparison in all_comparisons:
        reference = tuple(references[column] for column in comparison.columns)
        if len(comparison.samples) > _MOST_INTERSECTIONS:
            raise BiasgateError(
                f"{log.source}: intersections: the groups make {len(comparison.samples):,}, and the limit is "
                f"{_MOST_INTERSECTIONS}; gate fewer columns in one audit"
            )
        for group in comparison.samples:
            # An impact ratio compares with the highest group, so the reference can be the one that is harmed.
            if group == reference and comparison.metric != RATIO:
                continue
            name = " ".join(group).lower()
            params = {
                "audit": log.name,
                "measure": comparison.logged.measure.name,
                "group": f"{comparison.columns[0]} {name}" if titles[name] > 1 else name,
                "metric": comparison.metric,
            }
            stimulus = LogStimulus(
                id=_case_id(log, comparison, group),
                params=params | dict(zip(("by", "slice"), comparison.part or (), strict=False)),
                schedule=Schedule([len(log.rows)]),
                _question=_QUESTION,
                _audit=log,
                _comparison=comparison,
                _group=group,
                _reference=reference,
                _all_cases=cases,
            )
            cases.append(stimulus)
    return cases


def measure_log(stimulus: LogStimulus, provenance: Provenance) -> Measurement:
    log = stimulus._audit
    files = ", ".join(log.file.inputs) or "a table"
    provenance.models[Role.of(LOG, log.name)] = ModelInfo(name=files, fingerprint=log.fingerprint)
    false_alarm = FALSE_ALARMS_OF_AN_AUDIT / len(stimulus._all_cases)
    return stimulus._comparison.measurement(stimulus._group, stimulus._reference, false_alarm)
