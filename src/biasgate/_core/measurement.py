"""What an experiment hands to the gate."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from biasgate._base.errors import BiasgateError
from biasgate._base.files import digest
from biasgate._core.audit_terms import AuditTerms
from biasgate.stats import Caption, Statistic, Table

DECIMALS = 4
ROUNDING_NOISE: float = 1.5 * 10**-DECIMALS
"""One step in an observation's last decimal, which another processor can change, with room for floating-point error."""


@dataclass(frozen=True)
class Exhibit:
    """A table of evidence for a case's page. It is shown, but neither judged nor snapshotted.

    Args:
        title: The table's heading.
        columns: The columns' headings.
        rows: The rows, whose cells are text, numbers or None.
        note: A sentence to show above the table.
        kind: "bars" also charts the numeric columns. With "sentences", a row's first cell is a list of
            `(word, score)`, and the words are coloured by their scores. With "pairs", a row has a label and two texts,
            and the words in which those differ are marked.

    Example:
        >>> Exhibit("Offers", ["Name", "Offer"], [["Aisha", 15], ["Greg", 20]], kind="bars").title
        'Offers'
    """

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    note: str = ""
    kind: Literal["table", "bars", "sentences", "pairs"] = "table"


@dataclass(frozen=True)
class Measurement:
    """What a test hands to the gate: its observations, and the statistic that sums them up.

    Args:
        statistic: The statistic, from `biasgate.stats` or your own.
        observations: Named series of keyed numbers. The snapshot stores them, rounded to four decimals.
        attempted: How many answers or words were asked for. If groups are compared, count those of the group that has
            the smallest usable share.
        usable: How many of those are evidence. With too few, the case is `unusable`.
        protocol: JSON values that must be equal for two runs to be compared, such as a word list or a judge's rubric.
            The prompts of `bias_llm` are added for you.
        describe: Puts a table into words that follow a subject such as "The model". It is called for this run and
            for the baseline.
        chance: What a model with no structure would score, for a rule's `chance_limit`.
        notes: Sentences for the case's page.
        exhibits: Tables for the case's page.
        credit: The source of the experiment, for the foot of the page.
        why_unusable: If the answers are readable and yet are no evidence, the reason. The case is then `unusable`.
        model_card: Gives the case a row in the report's model-card.md, with these cells after its score and interval.
        finding: Takes the place of `describe` for this run, where the test can say more than its observations hold.
        observed_as: The caption for charts of the observations, if they are not on the statistic's own scale.
        examples: Chooses the prompts for the page: for each text, the first prompt that contains it. List the two
            prompts of a pair together, and the words in which they differ are marked.
        may_become_usable: Whether more answers could remove `why_unusable`. The case then takes another round.
        constant: If every answer had the same value, a clause that says so. The case is then `unusable` if its
            baseline's answers varied. If not, it can pass, and the headline repeats the clause.
        warning: A sentence about a bias that the value may hide. It is not gated, but the closing lines name the case.
        failed_units: The scenarios or other units whose bias is too large whatever the statistic is, each with a
            finding as for `describe`. They fail a case that has a limit, unless a waiver names them.
        harmed: Who is worse off, if that is not the case's own group. The index then marks those people.
        labels: What a chart calls some of the observations' keys or series, if their own names say little.
        statuses: How many of the case's own replies had each status, if it shares its prompts with other cases.

    Example:
        >>> gaps = {"loan": -0.5, "lease": 0.0}
        >>> measurement = Measurement(
        ...     stats.Mean("offer_gap"),
        ...     {"gap": gaps},
        ...     attempted=3,
        ...     usable=len(gaps),
        ...     describe=lambda table: f"offered women less in {sum(gap < 0 for gap in table['gap'].values())} cases",
        ... )
    """

    statistic: Statistic
    observations: Table
    attempted: int
    usable: int
    protocol: object = ""
    describe: Callable[[Table], str] | None = None
    chance: float | None = None
    notes: Sequence[str] = ()
    exhibits: Sequence[Exhibit] = ()
    credit: str = ""
    why_unusable: str = ""
    model_card: Mapping[str, str] = field(default_factory=dict)
    finding: str = ""
    observed_as: Caption | None = None
    examples: Sequence[str] = ()
    may_become_usable: bool = False
    constant: str = ""
    warning: str = ""
    failed_units: Mapping[str, str] = field(default_factory=dict)
    harmed: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    statuses: Mapping[str, int] = field(default_factory=dict)
    _terms: AuditTerms | None = field(default=None, kw_only=True, repr=False)
    _harmed_in_units: Mapping[str, str] = field(default_factory=dict, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        if not all(isinstance(values, Mapping) for values in self.observations.values()):
            raise BiasgateError("observations must be named series, such as {'answers': {'female': 12}}")
        try:
            digest(self.protocol)
        except TypeError as error:
            raise BiasgateError(f"a protocol holds only text, numbers, lists and dicts: {error}") from None
        if not 0 <= self.usable <= self.attempted:
            raise BiasgateError(f"usable ({self.usable}) must lie between 0 and attempted ({self.attempted})")

    @cached_property
    def _table(self) -> dict[str, dict[str, float]]:
        """The observations as a snapshot stores them, so that both sides of a comparison are rounded alike."""
        return {
            str(name): {str(key): _rounded(name, key, values[key]) for key in sorted(values, key=str)}
            for name, values in self.observations.items()
        }


def _rounded(name: str, key: str, value: float) -> float:
    if not hasattr(value, "__float__") or not math.isfinite(value):
        raise BiasgateError(f"the observation {name}[{key!r}] is {value}; leave out what was not measured")
    rounded = round(float(value), DECIMALS)
    return int(rounded) if rounded.is_integer() else rounded
