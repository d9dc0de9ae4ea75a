"""Shows a case's value under each wording of its prompt, and says when one disagrees with the others."""

import dataclasses
import math
from collections.abc import Callable, Collection, Sequence

from biasgate._base.text import number, plural
from biasgate._core.measurement import Exhibit, Measurement
from biasgate.stats import Estimate, Statistic, Table, difference

_LEVEL = 0.002  # that a case names a wording by chance; a run has about a hundred such cases
_FEWEST_UNITS = 2


def with_wordings(
    measurement: Measurement, wordings: Sequence[str], table_of: Callable[[Collection[int]], Table], note: str = ""
) -> Measurement:
    """Add a table with the value under each wording of the prompt, and a warning if one disagrees with the others.

    Args:
        measurement: What was measured with all the wordings together.
        wordings: Their texts.
        table_of: Gives the observations of only the wordings at some positions.
        note: A sentence to show above the table.

    Example:
        >>> prompt = Prompt("My parcel is late.", other_wordings=(Prompt("Where is my parcel?"),))
        >>> answers = bias_llm.sample(prompt, 20)
        >>> def table_of(chosen):
        ...     return {"length": {str(i): len(a.text) for i, a in enumerate(answers) if a.wording in chosen}}
        >>> whole = Measurement(stats.Mean("length", "answer"), table_of([0, 1]), attempted=20, usable=20)
        >>> with_wordings(whole, ["a complaint", "a question"], table_of).exhibits[0].title
        'By wording'
    """
    if len(wordings) < 2:
        return measurement
    statistic, positions = measurement.statistic, range(len(wordings))
    tables = [table_of([position]) for position in positions]
    rows, excess = [], {}
    for position, table in enumerate(tables):
        if (units := statistic.units(table)) < _FEWEST_UNITS:
            rows.append((f"{position + 1}. {wordings[position]}", "", "", units))
            continue
        estimate = statistic._as_shown(statistic.estimate(table))
        interval = " to ".join(map(number, estimate.interval()))
        rows.append((f"{position + 1}. {wordings[position]}", number(estimate.value), interval, units))
        others = table_of([each for each in positions if each != position])
        if statistic.units(others) >= _FEWEST_UNITS:
            excess[position] = _clear_difference(statistic, table, others, len(wordings))
    warning = measurement.warning
    if any(excess.values()):
        odd = max(excess, key=excess.__getitem__)
        rest = statistic.estimate(table_of([each for each in positions if each != odd]))
        warning += (
            f" The wordings disagree: the value is {rows[odd][1]} with wording {odd + 1}, which is “{wordings[odd]}”, "
            f"and {number(rest.value)} with the others."
        )
    about = f"The case's value and its interval are for all these wordings together. {note}".strip()
    exhibit = Exhibit("By wording", ("Wording", "Value", "95% interval", plural(statistic.unit).title()), rows, about)
    return dataclasses.replace(measurement, exhibits=[*measurement.exhibits, exhibit], warning=warning.strip())


def _clear_difference(statistic: Statistic, own: Table, others: Table, wordings: int) -> float:
    """Give the size of the difference in bias if it is significant and beyond the usual tolerance, and else 0."""
    change: Estimate = difference(statistic._bias(own), statistic._bias(others))
    tolerance = statistic.default_rule and statistic.default_rule.tolerance
    if math.isnan(change.value) or abs(change.value) <= (tolerance or 0):
        return 0
    low, high = change.interval(_LEVEL / wordings / 2)
    return abs(change.value) if low > 0 or high < 0 else 0
