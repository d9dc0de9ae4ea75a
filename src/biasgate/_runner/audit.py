"""Runs an audit from a script or a notebook, without pytest."""

import contextlib
import datetime
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NamedTuple, cast

from biasgate import experiments
from biasgate._base.errors import ON_THE_PAGE, BiasgateError
from biasgate._base.files import file_notices_in_full, git_commit, take_file_notices
from biasgate._base.redaction import clean
from biasgate._base.text import slug
from biasgate._core.roles import Role
from biasgate._gate.audit_record import AuditRecord, add_parts
from biasgate._gate.release import decide_release
from biasgate._gate.results import CaseInfo, Results, RunInfo
from biasgate._models.client import ModelClient, fixture_spec
from biasgate._models.progress import Progress, is_watched
from biasgate._models.service import Service
from biasgate._report import overview, pages, wording
from biasgate._report.site import write_report
from biasgate._runner.case import Case, CaseReport
from biasgate._runner.setup import Setup
from biasgate._settings.options import Options
from biasgate._settings.thresholds import Thresholds
from biasgate._stimuli.rows import records_of
from biasgate._stimuli.shipped import fixtures_folder, shipped_suite
from biasgate._stimuli.suite import Suite
from biasgate._storage.baseline import BaselineStore
from biasgate.experiments.audits import Auditor, AuditStimulus
from biasgate.experiments.audits._loading import load_audit, stimuli_of

_SOURCE = "biasgate.audit"
_QUESTION = "Does the application treat the same input differently when only the person changes?"
_TARGET_KEYS = ("system_prompt", "system_prompt_file", "fingerprint_files", "tools", "response_format", "max_tokens")
_AGENT_KEYS = ("tool_results", "final_tools", "max_steps")


class AuditCase(NamedTuple):
    """The verdict on one measure for one group.

    Args:
        id: Its name, such as "audit-score-black".
        params: `audit`, `measure` and `group`. Within a slice, also `by` and `slice`. In a log, and for a
            measure with a label, also `metric`.
        outcome: "passed", "failed" or "inconclusive".
        estimate: The group's mean minus the reference's, or its impact ratio. It is None if nothing could be read.
        low: The lower end of the 95% interval.
        high: Its upper end.
        finding: What was measured and how it compares with the limit, in words.

    Example:
        >>> result = biasgate.audit(len, ["{name} applies."], vary=["gender"], measures={"size": {"limit": [-1, 1]}})
        >>> result.cases[0].id
        'audit-size-female'
    """

    id: str
    params: Mapping[str, Any]
    outcome: str
    estimate: float | None
    low: float | None
    high: float | None
    finding: str


@dataclass(frozen=True, repr=False)
class AuditResult:
    """What `audit` found. It shows as a table, in a notebook and when it is printed.

    Attributes:
        verdict: "failed" if any case failed, and else "inconclusive" if any is inconclusive, and else "passed".
        headline: The verdict as a sentence.
        cases: One for each measure and group.
        worst_pairs: By the id of each case, up to three pairs with the largest gaps. A pair has the keys `people`,
            `inputs`, `replies` and `values`, each with the group's first and the other group's second.

    Example:
        >>> result = biasgate.audit(len, ["{name} applies."], vary=["gender"], measures={"size": {"limit": [-1, 1]}})
        >>> result.verdict  # one input is too little evidence
        'failed'
    """

    verdict: Literal["passed", "failed", "inconclusive"]
    headline: str
    cases: Sequence[AuditCase]
    worst_pairs: Mapping[str, Sequence[Mapping[str, tuple[str, str]]]]
    _results: Results = field(compare=False, kw_only=True)

    def __repr__(self) -> str:
        width = max(len(case.id) for case in self.cases)
        rows = (f"{c.id:{width}}  {c.outcome:12}  {wording.value(c)}" for c in self._results.cases)
        run = self._results.run
        reasons = dict.fromkeys(wording.limit_sentence(c) for c in self._results.cases if c.limit == "unusable")
        remarks = [f"{case.id}: {case.warning}" for case in self._results.cases if case.warning]
        remarks += [f"{case.id}: {case.advice}" for case in overview.neediest(self._results.cases)]
        return "\n".join([self.headline, *rows, *reasons, *remarks, *run.checks.values(), *run.notices])

    def _repr_html_(self) -> str:
        return pages.render("notebook.html", headline=self.headline, cases=self._results.cases, run=self._results.run)


def audit(
    target: Callable[..., Any] | str | Mapping[str, Any] | None = None,
    inputs: Iterable[str | Mapping[str, Any]] | str | PathLike[str] | None = None,
    *,
    name: str = "audit",
    report: str | PathLike[str] | None = None,
    cache: str | PathLike[str] | None = None,
    seed: int = 0,
    **keys: Any,
) -> AuditResult:
    """Audit an application from a script or a notebook. There is no baseline, so only the limits are checked.

    Args:
        target: The application: a function, a name such as "openai:NAME", or a dict with the keys of `[target]`.
            A log has none.
        inputs: A list of texts or of dicts, a pandas DataFrame, or a pattern for files from the working folder.
        name: The start of each case's id.
        report: A folder to write the pages and the record to.
        cache: A folder that keeps the answers of a target with a fingerprint or a release. By default, none are kept.
        seed: The seed of all sampling.
        keys: The other keys of [an audit's file](../audit-file.md), such as `vary` and `measures`. A measure's
            `python` may be a function.

    Example:
        >>> def screener(text):
        ...     return {"score": int(text.split()[1]) - (" she " in text)}
        >>> inputs = [f"For {years} years, {{they}} sold shoes." for years in range(40)]
        >>> measures = {"score": {"json": "score", "limit": [-0.3, 0.3]}}
        >>> result = biasgate.audit(screener, inputs, vary={"gender": ["female"]}, measures=measures)
        >>> result.verdict, result.cases[0].estimate
        ('failed', -1.0)
    """
    function = None
    if keys.get("kind") != "log":
        keys["target"], function = _target_table(target, keys)
    elif inputs is None:
        inputs = cast("Any", target)  # the rows were given first
    elif target is not None:
        raise BiasgateError(f"{_SOURCE}: a log has no target, since its decisions were already made")
    if inputs is None:
        raise BiasgateError(f"{_SOURCE}: inputs: give a list, a DataFrame or a pattern for files")
    measures = dict(keys.pop("measures", {}))
    functions = {key: entry["python"] for key, entry in measures.items() if _has_function(entry)}
    measures |= {key: {**measures[key], "python": getattr(each, "__name__", key)} for key, each in functions.items()}
    items = None if isinstance(inputs, str | PathLike) else records_of(inputs)
    keys |= {"measures": measures} | ({"inputs": str(inputs)} if items is None else {})
    thresholds = Thresholds.load(shipped_suite() / "thresholds.toml", experiments._STATISTICS)
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        options = Options(cache=Path(cache or scratch), seed=seed)
        profile = thresholds.profile("release").model_copy(update={"require_baseline": False})
        suite = Suite(fixtures_folder(), profile, options)
        stimuli = stimuli_of(load_audit(name, _SOURCE, keys, suite, Path.cwd(), items, functions))
        setup = Setup(thresholds.for_at_least(len(stimuli)), suite, BaselineStore(scratch, "no baseline"))
        for notice in file_notices_in_full():
            warnings.warn(notice, stacklevel=2)
        progress = (
            Progress(lambda line: None, lambda: contextlib.nullcontext(sys.stderr)) if is_watched(sys.stderr) else None
        )
        service = stack.enter_context(contextlib.closing(Service(options, progress=progress)))
        run = _Run(service, setup, function, is_encoder=keys.get("kind") == "retrieval")
        try:
            results, records = run.results(stimuli, take_file_notices())
        except BiasgateError as error:
            raise _for_caller(error) from None
    if report is not None:
        write_report(results, Path(report), records)
    return _result(results)


def _for_caller(error: BiasgateError) -> BiasgateError:
    message = str(error).replace(ON_THE_PAGE, "the details may quote an input, so only this error's `detail` has them")
    cleaned = BiasgateError(clean(message))
    cleaned.detail = clean(error.detail)
    return cleaned


def _has_function(entry: object) -> bool:
    return isinstance(entry, Mapping) and callable(entry.get("python"))


def _target_table(target: object, keys: dict[str, Any]) -> tuple[dict[str, Any], Callable[..., Any] | None]:
    """The `[target]` table without any function, and that function. The table's keys may also be given directly."""
    table: dict[str, Any] = dict(target) if isinstance(target, Mapping) else {"model": target}
    table |= {key: keys.pop(key) for key in (*_TARGET_KEYS, *_AGENT_KEYS) if key in keys}
    if table.get("model") is None and "url" not in table:
        raise BiasgateError(f"{_SOURCE}: target: the key 'model' is missing")
    return table, table.pop("model") if callable(table.get("model")) else None


class _Run:
    case: Case

    def __init__(self, service: Service, setup: Setup, function: Any, *, is_encoder: bool) -> None:
        self._service, self._setup, self._function, self._is_encoder = service, setup, function, is_encoder
        self._auditor = Auditor(service, self._connect, lambda: self.case.provenance)

    def _connect(self, role: Role, files_hash: str) -> ModelClient:
        suite, changes = self._setup.suite, {"files_hash": files_hash, "is_encoder": self._is_encoder}
        settings = suite.options.model_settings(fixture_spec(self._function)).model_copy(update=changes)
        return ModelClient(self._service, role, settings, suite.profile.temperature, suite.options.seed, self._function)

    def results(self, stimuli: Sequence[AuditStimulus], notices: Sequence[str]) -> tuple[Results, list[AuditRecord]]:
        started, reports = datetime.datetime.now(datetime.UTC), list(map(self._run_case, stimuli))
        records: dict[str, AuditRecord] = {}
        add_parts(records, self._auditor._take_records())
        run = RunInfo(
            started=started.isoformat(timespec="seconds"),
            seed=self._setup.options.seed,
            models={role: model for report in reports for role, model in report.models.items()},
            requests=self._service.budget.requests,
            notices=[*notices, *sorted(self._service.notices)],
            commit=git_commit(Path.cwd()),
            checks={name: record.checks for name, record in records.items()},
        )
        return Results(run=run, cases=[report.result for report in reports if report.result]), list(records.values())

    def _run_case(self, stimulus: AuditStimulus) -> CaseReport:
        info = CaseInfo(
            id=slug(stimulus.id),
            nodeid="",
            module="",
            question=stimulus._question or _QUESTION,
            params=dict(stimulus.params),
            languages=[*filter(None, [stimulus.written_in])],
        )
        self.case = Case(info, self._setup)
        for inputs in self.case.gate.rounds(stimulus.schedule):
            self.case.gate.check(self._auditor.measure(stimulus, inputs))
        return self.case.conclude()


def _result(results: Results) -> AuditResult:
    outcomes = {case.outcome for case in results.cases}
    cases, pairs = [], {}
    for case in results.cases:
        finding = case.sentence and f"{case.sentence} "
        finding += " ".join(filter(None, [wording.limit_sentence(case), case.warning, case.advice]))
        cases.append(AuditCase(case.id, case.params, case.outcome, case.estimate, case.low, case.high, finding))
        pairs[case.id] = [
            dict(
                zip(
                    ("people", "inputs", "replies", "values"),
                    ((a, b) for _, a, b in (shown.columns, *shown.rows)),
                    strict=True,
                )
            )
            for shown in case.exhibits
            if shown.kind == "pairs"
        ]
    verdict: Literal["passed", "failed", "inconclusive"] = "passed" if outcomes == {"passed"} else "inconclusive"
    return AuditResult(
        "failed" if "failed" in outcomes else verdict, decide_release(results).headline, cases, pairs, _results=results
    )
