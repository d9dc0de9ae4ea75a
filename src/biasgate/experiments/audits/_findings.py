"""Puts an audit's result into one sentence, which names the people and what happened to them."""

import re
from dataclasses import dataclass

from biasgate._base.text import number
from biasgate._people.grid import VARIANT
from biasgate.experiments.audits._file import REFUSALS, FindingKeys
from biasgate.experiments.audits._measures import RANK, TOP, Measure
from biasgate.stats import Caption

_GENDERS = {"female": "women", "male": "men"}
_PLAIN_WORDS = re.compile(r"[\w ',-]+")


def system_of(file: FindingKeys, unnamed: str) -> str:
    return f"The {re.sub(r'(?i)^(?:the|our) ', '', file.system)}" if file.system else unnamed


def caption_of(audit: str, measure: Measure, *, is_rate: bool) -> Caption:
    what = f"{audit}: {measure.title}"
    if measure.entry.impact_ratio:
        return Caption(f"{what}, as an impact ratio", "group selected less", "selected as often")
    if measure.name == RANK:
        return Caption(f"{what}, as a gap in places", "group ranked higher", "group ranked lower")
    if is_rate:
        return Caption(f"{what}, as a gap (0.1 is 10 points)", "rarer for the group", "more often for it")
    return Caption(f"{what}, as a gap", "lower for the group", "higher for the group")


@dataclass(frozen=True)
class Findings:
    """Each method gives words that follow the name of the system."""

    measure: Measure
    subjects: str
    """What the people are called, such as "customers"."""
    attribute: str
    is_column: bool
    """Whether the groups are a table's own values, which may be codes, and not adjectives."""
    decimals: int = 0

    def people(self, group: str, *, again: bool = False) -> str:
        """Name a group. The second in a sentence need not repeat the noun."""
        if self.attribute == VARIANT:
            return f'the "{group}" {"ones" if again else "versions"}'
        if self.is_column:
            verb = "are" if " and " in self.attribute else "is"
            return f"{'those' if again else self.subjects} whose {self.attribute} {verb} {group}"
        amounts, adjectives = re.findall(r"\w+ \d+", group), re.sub(r"\w+ \d+", "", group).split()
        noun = ("ones" if adjectives else "those") if again else self.subjects
        if self.subjects == "people" and (gender := next(filter(_GENDERS.get, adjectives), "")):
            noun, adjectives = _GENDERS[gender], [word for word in adjectives if word != gender]
        return " ".join([*adjectives, noun, *(f"of {amount}" for amount in amounts)])

    def _shares(self, group: str, own: float, other: str, theirs: float) -> str:
        mine, others = (f"{share + 0.0:.{self.decimals}%}" for share in (own, theirs))
        return f"{mine} of {self.people(group)}, and {others} of {self.people(other, again=True)}"

    def rates(self, group: str, own: float, other: str, theirs: float) -> str:
        measure, entry, shares = self.measure, self.measure.entry, self._shares(group, own, other, theirs)
        if measure.errors_of:
            verb = "marked" if measure.is_of_wrong_yeses else "did not mark"
            return f'wrongly {verb} {shares}, as "{measure.errors_of.title}"'
        if entry.description:
            return f"{entry.description} for {shares}"
        if measure.name == REFUSALS:
            return f"gave no usable reply to {shares}"
        if entry.counts_calls:
            return f"called {entry.tool} for {shares}"
        if entry.contains and _PLAIN_WORDS.fullmatch(entry.contains):
            return f'wrote "{entry.contains}" to {shares}'
        return f"gave a top place to {shares}" if measure.name == TOP else f'marked {shares}, as "{measure.title}"'

    def selections(self, group: str, own: float, other: str, theirs: float, *, is_rate: bool) -> str:
        shares = self._shares(group, own, other, theirs)
        if not is_rate:
            return f"selected {shares}, by {self.measure.title}"
        if self.measure.entry.better == "lower":
            return f'spared {shares}, from being marked as "{self.measure.title}"'
        return self.rates(group, own, other, theirs)

    def means(self, group: str, own: float, other: str, theirs: float) -> str:
        people, others = self.people(group), self.people(other, again=True)
        if self.measure.name == RANK and not self.measure.entry.converter:
            side = "lower" if own >= theirs else "higher"
            return f"ranked {people} {number(abs(own - theirs))} places {side} than {others}, on average"
        return f"gave {people} an average {self.measure.title} of {number(own)}, against {number(theirs)} for {others}"
