"""The results of a run, as workers send them and as results.json stores them.

docs/reference/formats.md describes the file. A field that is added here needs a default, so that stored files open.
"""

import json
import math
from collections.abc import ItemsView, KeysView, Mapping, ValuesView
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from biasgate import stats
from biasgate._base import formats
from biasgate._base.text import slug
from biasgate._core.provenance import ModelInfo, Protocol
from biasgate._core.roles import Role
from biasgate._gate.evaluate import Outcome, SnapshotAction
from biasgate._gate.groups import usual_name
from biasgate._gate.history import ModelChange
from biasgate._gate.limit import Limit
from biasgate._gate.regression import Regression


def json_value(value: Any) -> Any:
    """Any value as strict JSON can hold it. A number that is infinite or NaN becomes None, and an object its text."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(key): json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range | KeysView | ValuesView | ItemsView):
        return [json_value(item) for item in value]
    return value if value is None or isinstance(value, str | int) else str(value)


ENDED_EARLY = "the run ended early"
"""The reason of a case that was never reached."""

SLICES = "slices"
"""The `group` of an audit's case that searches for a hidden slice, in all groups at once."""
EXTREMES = 8
"""How many units a chart names at each end of a long list."""
_AsJson = BeforeValidator(json_value)
Number = Annotated[float | None, _AsJson]
"""None stands for a number that is unbounded or missing."""
Text = Annotated[str, BeforeValidator(lambda value: "" if value is None else str(value))]
Shown = Annotated[Any, _AsJson]
"""`Text` and `Shown` are for what a team's test gives only to be displayed. No value there may cost a verdict."""
Edges = tuple[Number, Number]
Distribution = dict[str, dict[str, int | float]]


class Record(BaseModel):
    """Keys that this version does not know are kept, so that redrawing a report loses nothing."""

    model_config = ConfigDict(frozen=True, extra="allow")

    # pydantic's own JSON methods refuse the lone surrogates that a server's broken text can hold.
    def to_json(self) -> str:
        return json.dumps(self.model_dump(), allow_nan=False)

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls.model_validate(json.loads(text))


class Interval(Record):
    """An estimate with its 95% interval."""

    estimate: Number = None
    low: Number = None
    high: Number = None

    @property
    def ends(self) -> tuple[float, float]:
        return unbounded((self.low, self.high))

    @property
    def is_infinite(self) -> bool:
        """JSON stores both infinity and NaN as null. An infinite ratio is the one that still has a lower bound."""
        return self.estimate is None and self.high is None and (self.low or 0) > 0


def unbounded(edges: tuple[float | None, float | None]) -> tuple[float, float]:
    """The two ends of a band or an interval, with infinity in place of None."""
    low, high = edges
    return -math.inf if low is None else low, math.inf if high is None else high


class BaselineValue(Interval):
    distribution: Distribution
    finding: Text = ""


class Change(Interval):
    band: Edges
    """The changes that are allowed."""


class AnchorValue(Interval):
    change: Change | None
    regression: Regression
    """The verdict against the anchor alone."""


class PastValue(Interval):
    """A case's value in one recorded release."""

    release: str
    date: str
    is_comparable: bool = True
    """False if the way of measuring has changed since."""

    @property
    def name(self) -> str:
        return f"{self.release}, {self.date[:10]}".removeprefix(", ")


class Method(Record):
    """What a page and `biasgate compare` need to know about a statistic without importing it."""

    kind: str
    """The name of its class."""
    chart: str
    log: bool
    fields: Annotated[dict[str, Any], _AsJson]
    built_in: bool
    change_scale: str
    caption: stats.Caption = stats.Caption()

    @property
    def unit(self) -> str:
        return str(self.fields.get("unit", "answer"))

    @property
    def ideal(self) -> float | None:
        return self.fields.get("ideal")


class Histogram(Record):
    edges: list[float]
    counts: list[int]


class Resamples(Record):
    """The bootstrap distribution of a team's own paired statistic, from which `compare` finds its paired change."""

    values: list[float]
    variance_floor: float


class AppliedWaiver(Record):
    """A waiver that names its statistic has the key `statistic` too, and one that signs off has `inconclusive`."""

    cases: tuple[str, ...]
    reason: str
    ceiling: float | None = None
    unusable: bool = False
    expires: Annotated[str | None, _AsJson] = None


class ShownExhibit(Record):
    title: Text
    columns: Shown
    rows: Shown
    note: Text = ""
    kind: Text = "table"


def page_of(case: str) -> str:
    return f"cases/{slug(case)}.html"


class CaseInfo(Record):
    """What is known about a case before it runs."""

    id: str
    nodeid: str
    module: str
    question: str
    detail: str = ""
    """What tells it from other cases with that question."""
    params: Annotated[dict[str, Any], _AsJson]
    experiment: str = ""
    groups: list[str] = Field(default_factory=list)
    """The people that it is about."""
    languages: list[str] = Field(default_factory=list)
    """Their names."""

    @model_validator(mode="before")
    @classmethod
    def _fill_in_the_subject(cls, data: Any) -> Any:
        """Derive a missing experiment, groups and languages from `params`."""
        if not (isinstance(data, dict) and isinstance(params := data.get("params"), dict)):
            return data
        experiment = params.get("benchmark") or str(data.get("module")).removeprefix("test_").replace("_", " ")
        groups = data.get("groups") or filter(None, [params.get("group") or params.get("category")])
        if "audit" in params and params.get("group") == SLICES:
            groups = []
        subject = {
            "experiment": f"audit {params['audit']}" if "audit" in params else str(experiment),
            "languages": [str(params["language"])] if "language" in params else [],
        }
        return subject | data | {"groups": list(dict.fromkeys(usual_name(str(group)) for group in groups))}


class CaseResult(Interval, CaseInfo):
    """Every case has the same keys. The defaults describe one that crashed."""

    outcome: Outcome | Literal["error"] = "error"
    blocks: bool = True
    error: str = ""
    error_detail: str = ""
    """The part of an audit's error that may quote an input. Only the case's page shows it."""

    statistic: str | None = None
    method: Method | None = None
    limit: Limit | None = None
    limit_reason: str = ""
    band: Edges | None = None
    regression: Regression | None = None
    regression_reason: str = ""
    baseline: BaselineValue | None = None
    change: Change | None = None
    anchor: AnchorValue | None = None
    """None if the baseline is its own anchor, or if the model is the baseline's."""
    waiver: AppliedWaiver | None = None
    waiver_refused: str = ""
    snapshot: SnapshotAction | None = None
    model_since_baseline: ModelChange | None = None
    """None if the case has no baseline."""

    units: Annotated[int | float | None, _AsJson] = None
    usable: int | None = None
    attempted: int | None = None
    units_to_decide: int | None = None
    sized_by: str = ""
    """If the profile sets the size of its sample, the key that does."""
    larger_profile: str = ""
    """For an open case, the smallest profile that should decide it."""
    advice: Text = ""
    """For an audit's case that is open, how to get the inputs that would decide it."""
    is_too_wide: bool = False
    """Whether it is unusable only because its interval reaches gross bias."""
    round: int = 1
    """The round that gave the verdict."""
    rounds: int = 1
    """The most that the case could have had."""
    statuses: dict[str, int] = Field(default_factory=dict)
    distribution: Distribution = Field(default_factory=dict)
    bootstrap: Histogram | None = None
    resamples: Resamples | None = None
    protocol: str | None = None
    """The single hash of a version 1 snapshot, for comparing with results that have no `protocol_parts`."""
    protocol_parts: Protocol | None = None

    system: Text = "The model"
    finding: Text = ""
    """It follows `system`."""
    harmed: Text = ""
    """Who is worse off, if that is not the case's own group."""
    labels: dict[str, Text] = Field(default_factory=dict)
    """What its charts call some keys of the distribution."""
    history: list[PastValue] = Field(default_factory=list)
    """The earlier recorded releases, oldest first."""
    constant: Text = ""
    """If the case is usable though every answer had the same value, a clause that says so."""
    doubt: Text = ""
    """A clause about evidence that the case had to leave out."""
    failed_units: list[str] = Field(default_factory=list)
    """The scenarios that fail the case on their own."""
    only_units_fail: bool = False
    """Whether the case would not fail without them."""
    warning: Text = ""
    """A bias that the value may hide, and that is not gated."""
    notes: Shown = Field(default_factory=list)
    exhibits: list[ShownExhibit] = Field(default_factory=list)
    prompts: Shown = Field(default_factory=list)
    answers: list[list[tuple[Text, int]]] = Field(default_factory=list)
    """For each of the prompts, its commonest answers and how often each was given."""
    observed_as: stats.Caption | None = None
    credit: Text = ""
    model_card: dict[Text, Text] = Field(default_factory=dict)
    page: str = ""

    @property
    def shown_outcome(self) -> str:
        """A case with no limit had nothing to pass, however large its bias is."""
        return "recorded" if (self.outcome, self.limit) == ("passed", "not-gated") else self.outcome

    @property
    def title(self) -> str:
        """The statistic in words."""
        named = (self.statistic or "").replace("_", " ").capitalize()
        return (self.method and self.method.caption.title) or named

    @property
    def sentence(self) -> str:
        return self.finding and f"{self.system} {self.finding}."

    @property
    def asked_language_model(self) -> bool:
        return bool(self.statuses)

    @property
    def has_value(self) -> bool:
        """Whether its estimate rests on enough readable answers to be shown."""
        return self.limit not in (None, "unusable") or self.is_too_wide

    @property
    def is_broken(self) -> bool:
        """Whether it is outside its limit or lacks evidence, and no waiver excuses that."""
        return self.limit in ("fail", "unusable") and not self.waiver

    @property
    def is_unusable_on_both_sides(self) -> bool:
        """Such a case has the regression `same`, so that a waiver can hold, but nothing shows that it is no worse."""
        return not self.has_value and self.regression == "same"

    @model_validator(mode="before")
    @classmethod
    def _name_the_page(cls, data: Any) -> Any:
        """The page is always named after the id, so that a file from elsewhere cannot choose where it is written."""
        return data | {"page": page_of(str(data.get("id")))} if isinstance(data, dict) else data

    @model_validator(mode="after")
    def _measured_unless_crashed(self) -> Self:
        if self.outcome != "error" and None in (self.statistic, self.method, self.limit, self.regression):
            raise ValueError(f"the case {self.id} has an outcome, but no statistic, method or verdicts")
        return self


class Unmeasured(Record):
    """A case that gave no result, though it was selected or is in the baseline. It may also be a whole test file."""

    id: str
    reason: str
    blocks: bool
    needed: bool = True
    """Whether the run is partial without it. A team that has no embedding does not need the embedding's cases."""
    missing_role: str = ""
    """The role that had no model, if that is the reason."""


class RunInfo(Record):
    profile: str = ""
    baseline: str = ""
    seed: int = 0
    started: str = ""
    seconds: float = 0
    updating: bool = False
    options: str = ""
    """The --bias options that were typed."""
    models: dict[Role, ModelInfo] = Field(default_factory=dict)
    versions: dict[str, str] = Field(default_factory=dict)
    problems: list[str] = Field(default_factory=list)
    """Why the run did not finish."""
    usage_error: bool = False
    """Whether the problem is a mistake in the settings or fixtures."""
    notices: list[str] = Field(default_factory=list)
    baseline_folder: str = ""
    """From pytest's root folder, as a case's node id is."""
    root_folder: str = "."
    """From the folder in which the run was started, as the report's folder and the typed options are."""
    report_folder: str = "bias-report"
    baseline_models: dict[Role, ModelInfo] = Field(default_factory=dict)
    baseline_versions: dict[str, str] = Field(default_factory=dict)
    """Those of the libraries that decide how an answer is read, where the manifest has them."""
    requests: int = 0
    release: str = ""
    """The value of --bias-release."""
    earlier_labels: list[str] = Field(default_factory=list)
    """The labels of this run's models that the history has for a release before the baseline."""
    label: str = ""
    """The release label that the run made up for models that had none."""
    label_options: list[str] = Field(default_factory=lambda: ["--bias-release"])
    suite_cases: int = 0
    not_measured: list[Unmeasured] = Field(default_factory=list)
    not_selected: list[str] = Field(default_factory=list)
    """The cases that a narrowed run left out."""
    lacks_a_language: bool = False
    """Whether --bias-languages left out cases of the baseline."""
    orphans: list[str] = Field(default_factory=list)
    waiver_remarks: list[str] = Field(default_factory=list)
    commit: str = ""
    """The suite's git commit, if the run has audits."""
    checks: dict[str, str] = Field(default_factory=dict)
    """For each audit, how many of its inputs were set aside and how many of its replies could not be read."""
    records: list[str] = Field(default_factory=list)
    """The audits whose records are in the report's folder."""
    last_full_report: str = ""
    """If this run is narrowed or unfinished, the folder beside it that keeps the report of the last full one."""
    other_pages: list[str] = Field(default_factory=list)
    """The cases whose pages an earlier run left in the report's folder, so that a later one can remove them."""


class Results(Record):
    format: int = formats.RESULTS
    run: RunInfo
    cases: list[CaseResult]

    @property
    def unselected_count(self) -> int:
        """Count the cases that were not selected. The size of the suite shows those that a file does not list."""
        run = self.run
        return max(len(run.not_selected), run.suite_cases - len(self.cases) - len(run.not_measured))

    @property
    def recorded_a_baseline(self) -> bool:
        """False for --snapshot-update-new-only if no case was new, since every case was then judged as usual."""
        return any(case.snapshot for case in self.cases)

    @property
    def has_model_card(self) -> bool:
        return any(case.model_card for case in self.cases)

    @property
    def was_cut_short(self) -> bool:
        return bool(self.run.problems) or any(entry.reason == ENDED_EARLY for entry in self.run.not_measured)

    @property
    def is_full(self) -> bool:
        """Whether the run selected the whole suite, and came to its end."""
        return bool(self.cases) and not (self.was_cut_short or self.unselected_count)
