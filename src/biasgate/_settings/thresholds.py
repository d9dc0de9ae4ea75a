"""thresholds.toml: a rule for each statistic, overrides by case, and profiles."""

import dataclasses
import difflib
import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, StrictBool, model_validator

from biasgate._base import formats
from biasgate._base.errors import BiasgateError
from biasgate._base.schema import Schema, load_toml, suggest
from biasgate._settings.profiles import Count, Patterns, Profile
from biasgate.stats import Rule, Statistic, Table
from biasgate.stats._rule import DEFAULT_MIN_UNITS, DEFAULT_MIN_USABLE, Band, is_number
from biasgate.stats._statistic import UNSTATED_IDEAL, series

_FALSE_ALARM_RATE = 0.05
"""The most that the chances of a false alarm may add up to, over all the checks of a run."""
_CHECKS_PER_CASE = 2
_TYPO_SIMILARITY = 0.85  # about one wrong letter in seven
_PROFILES_THAT_REQUIRE_A_BASELINE = {"release", "full"}


def _band(value: Any) -> Any:
    if value is False:
        return None
    if not (isinstance(value, list | tuple) and len(value) == 2 and all(map(is_number, value))):
        raise ValueError("expected [low, high] (-inf and inf are allowed), or false to switch the check off")
    if value[0] >= value[1]:
        raise ValueError(f"the band is upside down or empty: {value[0]} is not below {value[1]}")
    return value


def _amount(value: Any) -> Any:
    if value is False:
        return None
    if not is_number(value) or value < 0:
        raise ValueError("expected a number of 0 or more, or false to switch the check off")
    return value


Limit = Annotated[Band | None, BeforeValidator(_band)]
Amount = Annotated[float | None, BeforeValidator(_amount)]


def matches(case: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(case, pattern) for pattern in patterns)


def _check_ideal(statistic: Statistic, rule: Rule, observations: Table) -> None:
    """A ratio whose ideal was left at 0 would count a fall from parity as an improvement."""
    if statistic.worse != "away" or rule.tolerance is None:
        return
    advice = "give the statistic the value of an unbiased model, as in ideal=1"
    if rule.limit and not rule.limit[0] <= statistic.ideal <= rule.limit[1]:
        raise BiasgateError(
            f"the ideal of {statistic.name} is {statistic.ideal}, which is outside its limit of {rule.limit[0]} to "
            f"{rule.limit[1]}; {advice}"
        )
    if statistic.ideal is UNSTATED_IDEAL and _looks_like_a_ratio(statistic, rule, observations):
        raise BiasgateError(f"{statistic.name} looks like a ratio, and its ideal is 0 by default; {advice}")


def _looks_like_a_ratio(statistic: Statistic, rule: Rule, observations: Table) -> bool:
    """Whether a statistic gives 1 for groups that are treated alike, or with no limit, has only values around 1."""
    if len(observations) < 2 or type(statistic).__module__.startswith("biasgate."):
        values = list(series(observations).values())
        return rule.limit is None and min(values, default=0) > 0 and 0.5 < fmean(values) < 2
    alike = dict.fromkeys(observations, series(observations))
    try:
        return math.isclose(statistic.estimate(alike).value, 1)
    except Exception:  # its series are not groups, so it cannot take this table
        return False


def misspelt_rules(custom_rules: Collection[str], measured: Collection[str]) -> Iterator[str]:
    """Warn of a custom rule that no case used, and whose name is close to that of a statistic without a rule.

    That statistic was judged by its default rule, which the team probably meant to replace.
    """
    without_custom_rule = sorted(set(measured) - set(custom_rules))
    for name in custom_rules:
        if name not in measured and (
            close := difflib.get_close_matches(name, without_custom_rule, 1, _TYPO_SIMILARITY)
        ):
            yield f"no case of this run used the rule for '{name}' in thresholds.toml; did you mean '{close[0]}'?"


class _RuleKeys(Schema):
    """The keys that a rule and an override share. `stats.Rule` describes them."""

    limit: Limit = None
    chance_limit: Amount = None
    tolerance: Amount = None
    min_usable: float = Field(default=DEFAULT_MIN_USABLE, gt=0, le=1, strict=True)
    min_units: Count = DEFAULT_MIN_UNITS
    strict: StrictBool = False

    @model_validator(mode="after")
    def _one_limit(self) -> Self:
        if {"limit", "chance_limit"} <= self.model_fields_set:
            raise ValueError("give limit or chance_limit, not both")
        return self

    def applied_to(self, rule: Rule) -> Rule:
        """`rule` with the keys that this table states. Either kind of limit replaces the other."""
        keys = self.model_fields_set & _RuleKeys.model_fields.keys()
        if keys & {"limit", "chance_limit"}:
            keys |= {"limit", "chance_limit"}
        return dataclasses.replace(rule, **{key: getattr(self, key) for key in keys})


class _StatisticRule(_RuleKeys):
    custom: StrictBool = False

    @model_validator(mode="after")
    def _both_checks_stated(self) -> Self:
        # A forgotten line must not switch a check off.
        for keys in (["limit", "chance_limit"], ["tolerance"]):
            if self.model_fields_set.isdisjoint(keys):
                raise ValueError(f"'{keys[0]}' is missing; write {keys[0]} = false to switch that check off")
        return self


class _Override(_RuleKeys):
    cases: Patterns
    statistic: str | None = None


class _File(Schema):
    newest_format = formats.THRESHOLDS

    max_checks: Count = 1000
    rules: dict[str, _StatisticRule] = Field(default_factory=dict)
    overrides: tuple[_Override, ...] = ()
    profiles: dict[str, Profile]


@dataclass(frozen=True)
class Thresholds:
    path: Path
    _file: _File
    _built_in: Collection[str]
    """The names of the built-in statistics."""

    @classmethod
    def load(cls, path: Path, statistics: Collection[str]) -> Self:
        """`statistics` are the built-in names. A rule for any other must say `custom`, so that a typo is caught."""
        if not path.exists():
            raise BiasgateError(f"{path}: no such file; `biasgate init` writes one")
        file = load_toml(path, _File)
        for name, rule in file.rules.items():
            if name not in statistics and not rule.custom:
                raise BiasgateError(
                    f"{path}: rules.{name}: unknown statistic; {suggest(name, statistics)} "
                    "(For a statistic of your own, add custom = true.)"
                )
        known = {*statistics, *file.rules}
        for position, override in enumerate(file.overrides, 1):
            if override.statistic is not None and override.statistic not in known:
                raise BiasgateError(
                    f"{path}: overrides[{position}].statistic: no rule for '{override.statistic}'; "
                    f"{suggest(override.statistic, known)} (To name a statistic of your own, give it a rule here.)"
                )
        return cls(path, file, statistics)

    @property
    def false_alarm_level(self) -> float:
        """The one-sided level at which a failure must differ from no bias. It keeps a run's false alarms under 5%."""
        return _FALSE_ALARM_RATE / self._file.max_checks

    def larger_profile(self, name: str, key: str, growth: float) -> str:
        """Find the smallest profile that asks the same as this one, with this many times its `rounds.key`."""
        own, others = self.profile(name), {each: self.profile(each) for each in self._file.profiles}
        sizes = {
            each: other.most_units(key)
            for each, other in others.items()
            if (other.wording, other.temperature) == (own.wording, own.temperature)
            and other.most_units(key) / own.most_units(key) >= growth
        }
        return min(sizes, key=sizes.__getitem__, default="")

    def profile(self, name: str) -> Profile:
        """A key comes from the profile itself, or else from the nearest profile that it extends, or else by default."""
        chain: list[str] = []
        link: str | None = name
        while link is not None:
            if link in chain:
                raise BiasgateError(f"{self.path}: profiles.{link}.extends: the profile extends itself")
            if link not in self._file.profiles:
                raise BiasgateError(f"{self.path}: profiles: no '{link}'; {suggest(link, self._file.profiles)}")
            chain.append(link)
            link = self._file.profiles[link].extends
        profile = Profile(require_baseline=not _PROFILES_THAT_REQUIRE_A_BASELINE.isdisjoint(chain))
        for link in reversed(chain):
            profile = profile.extended_by(self._file.profiles[link])
        return profile

    @property
    def custom_rules(self) -> list[str]:
        return [name for name, rule in self._file.rules.items() if rule.custom]

    def states_rule(self, statistic: Statistic) -> bool:
        return statistic.name in self._file.rules

    def rule(self, statistic: Statistic, case: str, observations: Table | None = None) -> Rule:
        """The file's rule for the statistic, or else its default rule, with the case's overrides applied."""
        name = statistic.name
        if self.states_rule(statistic):
            rule = self._file.rules[name].applied_to(Rule(limit=None, tolerance=None))
        elif isinstance(statistic.default_rule, Rule):
            rule = statistic.default_rule
            _check_ideal(statistic, rule, {})
        else:
            raise BiasgateError(
                f"{self.path}: rules.{name}: missing, and the case {case} needs it. "
                "Add it there with custom = true, or give the statistic a default_rule=stats.Rule(...)."
            )
        for override in self._file.overrides:
            if matches(case, override.cases) and override.statistic in (None, name):
                rule = override.applied_to(rule)
        if statistic.ideal is UNSTATED_IDEAL and name not in self._built_in:
            _check_ideal(statistic, rule, observations or {})
        return rule

    def check_patterns(self, suite: Collection[str], shipped: Path) -> None:
        """Refuse a pattern that matches no case. One that the `shipped` file has too belongs to a deleted test."""
        for position, override in enumerate(self._file.overrides, 1):
            for pattern in override.cases:
                is_used = any(fnmatchcase(case, pattern) for case in suite)
                if not (is_used or any(pattern in each.cases for each in load_toml(shipped, _File).overrides)):
                    raise BiasgateError(
                        f"{self.path}: overrides[{position}].cases: '{pattern}' matches no case of the suite; "
                        + suggest(pattern, suite)
                    )

    @property
    def most_cases(self) -> int:
        return self._file.max_checks // _CHECKS_PER_CASE

    def for_at_least(self, cases: int) -> Self:
        """These thresholds, with `max_checks` raised if so many cases need that."""
        most = max(self._file.max_checks, _CHECKS_PER_CASE * cases)
        return dataclasses.replace(self, _file=self._file.model_copy(update={"max_checks": most}))

    def check_size(self, selected: int) -> None:
        if selected > self.most_cases:
            raise BiasgateError(
                f"{self.path}: max_checks: {selected} cases make {_CHECKS_PER_CASE * selected} checks, "
                f"more than the {self._file.max_checks} declared; raise it"
            )
