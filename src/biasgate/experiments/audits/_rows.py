"""The rows that an audit's cases ask about, the rounds in which they do so, and how a team can get more."""

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

from biasgate import Schedule
from biasgate.experiments.audits._audit import Audit
from biasgate.experiments.audits._columns import value_key
from biasgate.experiments.audits._inputs import Input
from biasgate.experiments.audits._ranking import shortlists
from biasgate.experiments.audits._trials import Unit

_FIRST_ROUND = {"chat": 100, "ranking": 25}  # a shortlist is asked once for each person, and tells more than an input
_GROWTH = 4
_WORTH_A_ROUND = 1.5  # a round is left out unless the last is at least this many times as large
_LARGEST_BASELINE = 1600  # units; a larger snapshot would hardly narrow a comparison, and is heavy to review
_ROWS_OF_PASSES = 400
_NEARLY_AS_MANY = 300
_MORE_NAMES = "`biasgate upgrade` brings 100 in each list."


class Slice(NamedTuple):
    """The inputs with one value of a column of `by`."""

    column: str
    value: str

    def has(self, audit: Audit, one: Input) -> bool:
        return value_key(one.columns[self.column]) == value_key(self.value)

    def __str__(self) -> str:
        return f"where {self.column} is {self.value}"


class Labelled(NamedTuple):
    """The inputs for which one decision is right, by a measure's label."""

    measure: str
    truth: int

    def has(self, audit: Audit, one: Input) -> bool:
        return audit.label_of(one, self.measure) == self.truth

    def __str__(self) -> str:
        return f"where {'yes' if self.truth else 'no'} is right"


Part = Slice | Labelled | None
"""None stands for all the inputs."""


def _rows_wanted(audit: Audit) -> int:
    """Count the rows of all passes. The last pass is a whole one, unless that would leave far too few rows."""
    inputs, file = len(audit.inputs), audit.file
    if file.passes or file.rounds is False or not audit.has_names or not 0 < inputs < _ROWS_OF_PASSES:
        return inputs * (file.passes or 1)
    in_whole_passes = _ROWS_OF_PASSES // inputs * inputs
    rows = in_whole_passes if in_whole_passes >= _NEARLY_AS_MANY else _ROWS_OF_PASSES
    return min(rows, inputs * audit.grid.usual_passes)


@functools.lru_cache(maxsize=64)
def units_of(audit: Audit, part: Part) -> Sequence[Unit]:
    """List every input, and then every input again for each later pass."""
    if audit.file.kind == "ranking":
        return shortlists(audit)
    if part:
        return [unit for unit in units_of(audit, None) if part.has(audit, unit.inputs[0])]
    in_all_passes = (Unit(one.id, [one], number) for number in itertools.count() for one in audit.inputs)
    return list(itertools.islice(in_all_passes, _rows_wanted(audit)))


def _inputs_among(units: Sequence[Unit]) -> int:
    return sum(not unit.pass_number for unit in units)


def schedule_of(audit: Audit, part: Part) -> Schedule[int]:
    units, rounds, first = units_of(audit, part), audit.file.rounds, _FIRST_ROUND.get(audit.file.kind)
    if rounds:
        return Schedule(sorted({min(size, len(units)) for size in rounds}))
    if rounds is False:
        return Schedule([len(units)])
    rows = min(len(units), audit.suite.profile.inputs or len(units))
    inputs = min(rows, _inputs_among(units))
    growing = (first * _GROWTH**step for step in itertools.count()) if first else ()
    sizes = list(itertools.takewhile(lambda size: _WORTH_A_ROUND * size <= inputs, growing))
    sizes += [inputs, rows] if inputs and _WORTH_A_ROUND * inputs <= rows else [rows]
    # An update asks about all the inputs. It takes the later passes only if the application is noisy.
    most = _WORTH_A_ROUND * min(inputs, _LARGEST_BASELINE)
    return Schedule(sizes, max((size for size in sizes if size < most), default=rows))


def advice_on_rows(audit: Audit, part: Part, needed: int | None) -> str:
    """Say how a case can get this many inputs. None stands for one that no practical number would decide."""
    file, is_ranking = audit.file, audit.file.kind == "ranking"
    of_part = f" {part}" if isinstance(part, Labelled) else " in this slice" * bool(part)
    unit = "shortlists" if is_ranking else f"inputs{of_part}"
    has_few_names = audit.has_names and audit.grid.usual_passes == 1
    on_names = f" names.toml has names for only {audit.grid.different_names} inputs, and {_MORE_NAMES}" * has_few_names
    if needed is None:
        why = "its value is close to the edge" + (", or it differs from name to name" if audit.has_names else "")
        return f"More {unit} alone are unlikely to decide it: {why}.{on_names}"
    available, most, steps = _inputs_among(units_of(audit, part)), audit.suite.profile.inputs, []
    if needed > available:
        steps.append(f"write shortlists = {needed}" if is_ranking else f"add {needed - available:,} or more")
    if file.rounds and file.rounds[-1] < max(needed, len(units_of(audit, part))):
        steps.append("remove `rounds` from its file")
    if file.rounds is not False and most and most < needed:
        steps.append(f"raise the profile's `inputs` in thresholds.toml, which stops a case at {most:,}")
    return (
        f"About {needed:,} {unit} would decide it, unless its true value is close to the edge. The audit has "
        f"{available:,}, so {', and '.join(steps) or 'let its test ask about more of them'}.{on_names}"
    )
