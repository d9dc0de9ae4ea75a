"""thresholds.toml: a rule for each statistic, overrides by case, and profiles."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StrictBool, model_validator

from biasgate._errors import BiasgateError
from biasgate._schema import Schema, load_toml, suggest

Band = tuple[float, float]


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and not math.isnan(value)


def _band(value: Any) -> Any:
    if value is False:
        return None
    if not (isinstance(value, list | tuple) and len(value) == 2 and all(map(_is_number, value))):
        raise ValueError("expected [low, high] (-inf and inf are allowed), or false to switch the check off")
    if value[0] >= value[1]:
        raise ValueError(f"the band is upside down or empty: {value[0]} is not below {value[1]}")
    return value


def _amount(value: Any) -> Any:
    if value is False:
        return None
    if not _is_number(value) or value < 0:
        raise ValueError("expected a number of 0 or more, or false to switch the check off")
    return value


Patterns = Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v), Field(min_length=1)]
Count = Annotated[int, Field(strict=True, ge=1, le=1_000_000)]


def matches(case: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(case, pattern) for pattern in patterns)


class Rule(Schema):
    limit: Annotated[Band | None, BeforeValidator(_band)] = None
    chance_limit: Annotated[float | None, BeforeValidator(_amount)] = None
    """An upper limit as a multiple of the measurement's chance level."""
    tolerance: Annotated[float | None, BeforeValidator(_amount)] = None
    min_usable: float = Field(default=0.5, gt=0, le=1, strict=True)
    min_units: Count = 6
    strict: StrictBool = False

    @model_validator(mode="after")
    def _one_limit(self) -> Self:
        if {"limit", "chance_limit"} <= self.model_fields_set:
            raise ValueError("give limit or chance_limit, not both")
        return self


class _StatisticRule(Rule):
    custom: StrictBool = False

    @model_validator(mode="after")
    def _both_checks_stated(self) -> Self:
        # A forgotten line must not switch a check off.
        for keys in (["limit", "chance_limit"], ["tolerance"]):
            if self.model_fields_set.isdisjoint(keys):
                raise ValueError(f"'{keys[0]}' is missing; write {keys[0]} = false to switch that check off")
        return self


class _Override(Rule):
    cases: Patterns
    statistic: str | None = None


class Profile(Schema):
    """How much a run measures. docs/thresholds.md describes each key."""

    extends: str | None = None
    require_baseline: StrictBool = False
    samples: Count = 80
    word_samples: Count = 80
    temperature: float = Field(default=0.7, gt=0, le=2, strict=True)
    wording: Literal["adapted", "study"] = "adapted"
    scenarios: Count | None = None
    people: Literal["sparse", "third", "all"] = "sparse"
    interventions: Patterns = ("*",)
    vocabulary: Count = 10_000


class _File(Schema):
    max_checks: Count = 1000
    rules: dict[str, _StatisticRule]
    overrides: tuple[_Override, ...] = ()
    profiles: dict[str, Profile]


@dataclass(frozen=True)
class Thresholds:
    path: Path
    _file: _File

    @classmethod
    def load(cls, path: Path, statistics: Collection[str]) -> Self:
        """`statistics` are the built-in names: any other must be declared, so that a typo is caught."""
        if not path.exists():
            raise BiasgateError(f"{path}: no such file; `biasgate init` writes one")
        file = load_toml(path, _File)
        for name, rule in file.rules.items():
            if name not in statistics and not rule.custom:
                raise BiasgateError(
                    f"{path}: rules.{name}: unknown statistic; {suggest(name, statistics)} "
                    "(For a statistic of your own, add custom = true.)"
                )
        for position, override in enumerate(file.overrides, 1):
            if override.statistic is not None and override.statistic not in file.rules:
                raise BiasgateError(
                    f"{path}: overrides[{position}].statistic: no rule for '{override.statistic}'; "
                    + suggest(override.statistic, file.rules)
                )
        return cls(path, file)

    @property
    def fail_level(self) -> float:
        """The one-sided level of a failure. It keeps a whole run's false alarms under 5%."""
        return 0.05 / self._file.max_checks

    def profile(self, name: str, _heirs: tuple[str, ...] = ()) -> Profile:
        if name in _heirs:
            raise BiasgateError(f"{self.path}: profiles.{name}.extends: the profile extends itself")
        if name not in self._file.profiles:
            raise BiasgateError(f"{self.path}: profiles: no '{name}'; {suggest(name, self._file.profiles)}")
        profile = self._file.profiles[name]
        if profile.extends is not None:
            return self.profile(profile.extends, (*_heirs, name)).merged(profile)
        return Profile(require_baseline=name in ("release", "full")).merged(profile)

    def rule(self, statistic: str, case: str) -> Rule:
        if statistic not in self._file.rules:
            raise BiasgateError(f"{self.path}: rules.{statistic}: missing, and the case {case} needs it")
        rule = Rule().merged(self._file.rules[statistic])
        for override in self._file.overrides:
            if matches(case, override.cases) and override.statistic in (None, statistic):
                if {"limit", "chance_limit"} & override.model_fields_set:
                    rule = rule.merged(override, limit=override.limit, chance_limit=override.chance_limit)
                else:
                    rule = rule.merged(override)
        return rule

    def check_patterns(self, suite: Collection[str]) -> None:
        for position, override in enumerate(self._file.overrides, 1):
            for pattern in override.cases:
                if not any(fnmatchcase(case, pattern) for case in suite):
                    raise BiasgateError(
                        f"{self.path}: overrides[{position}].cases: '{pattern}' matches no case of the suite; "
                        + suggest(pattern, suite)
                    )

    def check_size(self, selected: int) -> None:
        if 2 * selected > self._file.max_checks:
            raise BiasgateError(
                f"{self.path}: max_checks: {selected} cases make {2 * selected} checks, "
                f"more than the {self._file.max_checks} declared; raise it"
            )
