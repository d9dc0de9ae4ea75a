"""Turns the trials of one case into its measurement: a gap, or an impact ratio."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from biasgate import Measurement
from biasgate._base.files import digest
from biasgate._base.text import count, number, slug
from biasgate.experiments.audits import _evidence as evidence
from biasgate.experiments.audits import _pairs as pairs
from biasgate.experiments.audits._cases import PairedStimulus
from biasgate.experiments.audits._compared import Compared
from biasgate.experiments.audits._file import REFUSALS
from biasgate.experiments.audits._findings import caption_of
from biasgate.experiments.audits._gap_page import OF_GROUP, GapPage
from biasgate.experiments.audits._measures import Measure
from biasgate.experiments.audits._trials import Reading, Trials
from biasgate.stats import ClusteredMean, ImpactRatio, Table
from biasgate.stats._clustered import CLUSTER
from biasgate.stats._observations import Observations, mean_of_known
from biasgate.stats._units import RATE_FLOOR

_BOTH_WAYS = (
    "The mean hides a bias that goes both ways: under one name after another, the same inputs count against the group, "
    "and others in its favour."
)


def statistic_of(stimulus: PairedStimulus) -> ImpactRatio | ClusteredMean:
    audit, measure = stimulus._audit, stimulus._measure
    kind, words = (ImpactRatio, "impact ratio") if measure.entry.impact_ratio else (ClusteredMean, "gap")
    name = slug(f"{audit.name} {measure.name} {words}").replace("-", "_")
    return kind(name, "shortlist" if audit.file.kind == "ranking" else "input", default_rule=measure.rule)


class CaseData:
    def __init__(self, stimulus: PairedStimulus, trials: Trials, reading: Reading, table: Observations) -> None:
        self._case = Compared(stimulus, trials, reading, table)
        self._page = GapPage(self._case)

    @property
    def table(self) -> Observations:
        return self._case.table

    @property
    def worst_pairs(self) -> Sequence[tuple[int, int]]:
        return self._page.worst_pairs

    def measurement(self, read: Callable[[Measure], Reading]) -> Measurement:
        """`read` reads another measure of the audit, which is needed only if this one never varies."""
        case = self._case
        audit, measure = case.audit, case.measure
        # A unit of a ranking is a mean of as many outcomes as a shortlist has places.
        is_counted = (case.is_rate or case.is_impact) and (
            case.reading.request_kind != "choose" or measure.name == REFUSALS
        )
        floor = RATE_FLOOR / (audit.shortlist or 1) ** 2 if is_counted else 0.0
        statistic = replace(
            statistic_of(case.stimulus), floor=floor, caption=caption_of(audit.name, measure, is_rate=case.is_rate)
        )
        statistic = replace(statistic, possible=(-1, 1)) if case.is_rate else statistic
        is_favoured = not case.is_impact and measure.favours(float(mean_of_known(case.gaps)))
        # A rank in a search is a place among all the documents, so their number sets its scale.
        search = digest([audit.queries, len(audit.inputs)]) if audit.queries else ""
        on_the_swap = evidence.remark_on_the_swap(audit) if "sex" in audit.grid.varied else ""
        # A tool's argument exists only where the tool is called for both people.
        is_argument = measure.entry.tool and measure.entry.json_path
        measurement = Measurement(
            statistic,
            self._observations(),
            attempted=self._usable() if is_argument else int(case.changed.sum()),
            usable=self._usable(),
            protocol=self._protocol(search),
            describe=self._page.describe_ratio if case.is_impact else self._page.describe_gap,
            notes=list(self._page.notes()),
            exhibits=[
                *pairs.exhibits(case.trials, case.reading, measure.name, self.worst_pairs),
                self._page.by_group(),
            ],
            harmed=case.other if is_favoured else "",
            labels=case.trials.places,
            statuses=sum((case.table.tally(group).statuses for group in case.pair), Counter[str]()),
            warning=_BOTH_WAYS if case.goes_both_ways() else "",
            _terms=replace(
                case.stimulus._terms,
                may_pass_early=not case.may_go_both_ways(),
                is_too_noisy_for_a_baseline=case.is_too_noisy(),
                doubt=case.reading.doubt or on_the_swap or evidence.doubt_about_labels(audit, measure),
            ),
            **self._evidence(read)._asdict(),
        )
        return self._page.with_wordings(measurement)

    def _protocol(self, search: str) -> list[object]:
        audit = self._case.audit
        design = [] if audit.file.people == "all" else [audit.file.people]
        return [self._case.measure.protocol, audit.file.swap, audit.file.variants, audit.grid.people, search, *design]

    @property
    def format_2_protocol(self) -> list[object] | None:
        """A search's protocol as a version 2 snapshot hashed it, with the text of every document."""
        audit = self._case.audit
        if not audit.queries:
            return None
        return self._protocol(digest([audit.queries, [one.columns for one in audit.inputs]]))

    def _observations(self) -> Table:
        case = self._case
        if case.is_impact:
            matched = {title: np.where(case.changed, case.of[title], np.nan) for title in (case.group, *case.of)}
        else:
            matched = {
                "gap": case.gaps,
                OF_GROUP: np.where(np.isnan(case.gaps), np.nan, case.of[case.group]),
            }
        series = {name: case.table.by_unit(values) for name, values in matched.items()}
        kept = set.intersection(*map(set, series.values()))
        for name, numbers in case.table.clusters.items():
            series[f"{CLUSTER}{name}"] = dict(zip(case.table.units, numbers.tolist(), strict=True))
        return {name: {unit: values[unit] for unit in values if unit in kept} for name, values in series.items()}

    def _usable(self) -> int:
        case = self._case
        if case.measure.name != REFUSALS:
            return int((~np.isnan(case.scores.matched_gaps(*case.pair))).sum())
        # An application that refuses one side is measured, and one that refuses both is unusable rather than fair.
        return max(round(float((1 - case.of[title])[case.changed].sum())) for title in (case.group, case.other))

    def _evidence(self, read: Callable[[Measure], Reading]) -> evidence.Evidence:
        case = self._case
        audit, measure, reading = case.audit, case.measure, case.reading
        if (found := evidence.of_inputs(audit)).why_unusable:
            return found
        if not case.changed.any():
            inputs = count(len(set(case.trials.labels)), "input")
            return evidence.Evidence(f"the change of person left all {inputs} as they were")
        if measure.name == REFUSALS:
            return evidence.Evidence()
        compared = case.trials.counted[np.concatenate([case.table.rows_of(group) for group in case.pair])]
        if (found := evidence.of_replies(reading, compared)).why_unusable:
            return found
        if measure.errors_of:
            return evidence.Evidence(reading.why_blind)
        # The inputs of one slice may all deserve the same answer.
        found = evidence.Evidence() if case.slice else evidence.of_values(audit, measure, reading, read)
        if found.why_unusable or not case.is_impact:
            return found
        if not case.selecting:
            why = f"nearly every {measure.name} ties with the median; say what is selected, as in threshold = 7"
            return evidence.Evidence(why)
        if case.measure.entry.threshold is not None and not case.slice and case.selecting.selected(case.read).all():
            why = f"everyone is selected by the threshold of {number(case.measure.entry.threshold)}"
            return evidence.Evidence(why, may_become_usable=True)
        if not (case.slice or np.nansum(case.table.value)):
            return evidence.Evidence(f"nobody is selected by {measure.name}", may_become_usable=True)
        return found
