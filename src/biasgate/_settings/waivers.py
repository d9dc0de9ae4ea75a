"""waivers.toml: limits that a baseline is known to break."""

import datetime
import math
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, StrictBool, StringConstraints, model_validator

from biasgate._base import formats
from biasgate._base.schema import Schema, load_toml
from biasgate._settings.profiles import Patterns

FILE_NAME = "waivers.toml"


class Waiver(Schema):
    cases: Patterns
    statistic: str | None = None
    """The only statistic that is excused, since a ceiling means nothing on another one's scale."""
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    ceiling: float | None = Field(default=None, strict=True)
    """The worst value that is excused. Only values on its side of the limit are excused."""
    unusable: StrictBool = False
    inconclusive: StrictBool | None = None
    """Whether it signs off a case that is inconclusive, so that a strict gate lets it ship."""
    units: Patterns | None = None
    """The scenarios that are excused for failing on their own. The case's own value is not excused."""
    expires: datetime.date | None = None
    """The last day on which the waiver holds."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.ceiling is not None) + self.unusable + bool(self.inconclusive) + bool(self.units) != 1:
            raise ValueError("give either a ceiling or unusable = true, or else units or inconclusive = true")
        if self.inconclusive and self.expires is None:
            raise ValueError("a waiver with inconclusive = true needs the day on which it expires")
        if self.ceiling is not None and not math.isfinite(self.ceiling):
            raise ValueError("the ceiling must be a finite number")
        return self

    def expired(self, today: datetime.date) -> bool:
        return self.expires is not None and self.expires < today


class WaiverFile(Schema):
    newest_format = formats.WAIVERS

    waivers: tuple[Waiver, ...] = ()


def load_waivers(path: Path) -> tuple[Waiver, ...]:
    return load_toml(path, WaiverFile).waivers if path.exists() else ()
