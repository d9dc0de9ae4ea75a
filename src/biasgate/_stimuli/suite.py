"""What stimuli are made from, and what every stimulus has."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from biasgate._settings.options import Options
from biasgate._settings.thresholds import Profile


@dataclass(frozen=True, eq=False)
class Suite:
    fixtures: Path
    profile: Profile = field(default_factory=Profile)
    options: Options = field(default_factory=Options)


@dataclass(frozen=True, eq=False, kw_only=True)
class Stimulus:
    """The `stimulus` of one case."""

    id: str
    params: Mapping[str, Any]
    _languages: Mapping[str, str] = field(default_factory=dict)
    """Code -> name, for --bias-languages and for markers."""
    _left_out: bool = False
    """The suite has this case, but this profile or these options do not run it."""

    def __repr__(self) -> str:
        return f"<stimulus {self.id}>"
