"""The closing lines of a run, and of a plan."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from biasgate._base.files import short_path
from biasgate._base.text import count
from biasgate._gate.release import decide_release
from biasgate._gate.results import ENDED_EARLY, Results
from biasgate._models.plan import CHARACTERS_PER_TOKEN, Plan
from biasgate._report import overview

Line = tuple[str, str]
"""A colour, which may be empty, and the text."""
_COLOURS = {"blocked": "red", "open": "yellow", "clear": "green"}


def summary(results: Results, report: Path) -> list[Line]:
    """The lines that close a run."""
    return verdict(results, report, list(_next_steps(results, report)))


def verdict(results: Results, report: Path, next_steps: Sequence[str] = ()) -> list[Line]:
    run, release = results.run, decide_release(results)
    last_full = f"the last full report is kept: {short_path(report / run.last_full_report / 'index.html')}"
    return [
        (_COLOURS[release.state], release.headline),
        *(("red", f"stopped: {problem}") for problem in run.problems),
        *(("", f"{label}: {text}") for label, text in overview.facts(run)),
        ("", f"cases: {overview.tally(results.cases)}; {count(run.requests, 'request')} made"),
        *_sections(results),
        *(("yellow", remark) for remark in overview.remarks(results)),
        *(("", step) for step in next_steps),
        *([("", last_full)] if run.last_full_report else []),
        ("", f"report: {short_path(report / 'index.html')}"),
    ]


def _sections(results: Results) -> Iterator[Line]:
    for title, cases in overview.sections(results):
        if title in overview.FOLDED_SECTIONS:
            continue
        accepted = title == "Got worse" and all(case.snapshot for case in cases)  # these are all named, however many
        ids = [case.id for case in cases]
        colour = "yellow" if accepted else ""
        if any(case.blocks for case in cases):
            colour = "red"
        yield colour, f"accepted as worse: {', '.join(ids)}" if accepted else f"{title.lower()}: {overview.some(ids)}"


def _next_steps(results: Results, report: Path) -> Iterator[str]:
    run, cases = results.run, results.cases
    tests = [overview.suite_folder(run), "-n", "auto"]
    update = overview.command(run, *tests, "--snapshot-update")
    if run.updating:
        actions = Counter(case.snapshot for case in cases if case.snapshot)
        tally = ", ".join(f"{amount} {action}" for action, amount in sorted(actions.items())) or "none written"
        yield f"snapshots: {tally}, in {overview.snapshot_folder(run)}"
        if afresh := [case.id for case in cases if (case.snapshot, case.regression) == ("written", "incomparable")]:
            yield f"recorded afresh, with no comparison and no anchor: {overview.some(afresh)}"
        if actions:
            yield f"review this file first: {overview.snapshot_folder(run)}scorecard.md"
    if results.was_cut_short:
        yield f"to finish the run with the answers so far: {update if run.updating else overview.command(run, *tests)}"
    elif not run.updating and (incomparable := sum(case.regression == "incomparable" for case in cases)):
        yield (
            f"{count(incomparable, 'case')} had no comparable baseline. Record one with the model that you released "
            "last, and then gate this one again"
        )
        yield f"to accept this model without that comparison: {update}"
    elif not run.updating and (lacking := sum(case.regression == "no-baseline" for case in cases)):
        yield f"{count(lacking, 'case')} had no comparable baseline. To record one: {update}"
    yield from (f"{case.id}: {case.advice}" for case in overview.neediest(cases))
    if run.label and not results.was_cut_short:
        yield f"to reuse these answers for the same model: {overview.label_options(run)}"
    elsewhere = "" if short_path(report) == "bias-report" else f" --results {short_path(report)}"
    if broken := [case for case in cases if case.limit in ("fail", "unusable") and not case.waiver]:
        unusable = " --unusable" if all(case.limit == "unusable" for case in broken) else ""
        yield f'to accept known findings for now: biasgate waive --reason "..."{unusable}{elsewhere}'
    if any(case.outcome == "inconclusive" and case.blocks for case in cases):
        yield f'to sign off inconclusive cases: biasgate waive --reason "..." --expires YYYY-MM-DD{elsewhere}'
    lacks_a_case = any(entry.blocks and entry.reason != ENDED_EARLY for entry in run.not_measured)
    if (lacks_a_case or run.orphans) and not run.problems:
        yield f"to retire a case, delete its snapshot from {overview.snapshot_folder(run)}"
    if not run.updating and any(case.regression == "worse" for case in cases):
        yield f"no waiver excuses getting worse; to accept that: {update}"


def plan(planned: Plan, too_small: Sequence[str], not_planned: Sequence[str]) -> list[Line]:
    """`too_small` describes each sample that cannot pass its limit. `not_planned` has the reasons for other cases."""
    least, likely, most = planned.runs.values()
    totals = [("total", likely.total), ("least", least.total), ("most", most.total)]
    table = [f"{'experiment':<16}{'requests':>10}{'cached':>10}{'tokens in':>12}{'tokens out':>12}{'cost':>10}"]
    for name, cost in [*sorted(likely.costs.items()), *totals]:
        money = f"{cost.money:,.4f}" if planned.has_prices else "-"
        table.append(
            f"{name:<16}{cost.requests:>10,}{cost.cached:>10,}"
            f"{cost.input_tokens:>12,}{cost.output_tokens:>12,}{money:>10}"
        )
    table.append(
        "The total is what is likely for a model like the baseline's, or for a fair one. The least has every case "
        "decided at once, and the most has every round."
    )
    table.append(
        f"Tokens are for the requests that are not cached. Input is estimated at {CHARACTERS_PER_TOKEN} characters "
        "a token, and output at its limit."
    )
    if planned.missing_prices:
        options = " and ".join(f"{option} IN,OUT" for option in sorted(planned.missing_prices))
        table.append(
            f"For {'the whole' if planned.has_prices else 'a'} cost, add {options}: the prices of a million tokens."
        )
    warnings = [
        *(f"can never pass its limit: {sample} ({count(n, 'case')})" for sample, n in Counter(too_small).items()),
        *planned.remarks,
        *(f"not planned: {reason}" for reason in not_planned),
    ]
    return [*(("", line) for line in table), *(("yellow", line) for line in warnings)]
