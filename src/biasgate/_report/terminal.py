"""The closing lines of a run, and of a plan."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from biasgate._base.files import short_path
from biasgate._base.text import count
from biasgate._gate.release import decide_release
from biasgate._gate.results import Results
from biasgate._models.plan import CHARACTERS_PER_TOKEN, Plan
from biasgate._report import next_steps, overview

Line = tuple[str, str]
"""A colour, which may be empty, and the text."""
_COLOURS = {"blocked": "red", "open": "yellow", "clear": "green"}


def summary(results: Results, report: Path) -> list[Line]:
    """The lines that close a run."""
    return verdict(results, report, list(_next_steps(results)))


def verdict(results: Results, report: Path, steps: Sequence[str] = ()) -> list[Line]:
    run, release = results.run, decide_release(results)
    last_full = f"the last full report is kept: {short_path(report / run.last_full_report / 'index.html')}"
    return [
        (_COLOURS[release.state], release.headline),
        *(("red", f"stopped: {problem}") for problem in run.problems),
        *(("", f"{label}: {text}") for label, text in overview.facts(run)),
        ("", f"cases: {overview.tally(results.cases)}; {count(run.requests, 'request')} made"),
        *_sections(results),
        *(("yellow", remark) for remark in overview.remarks(results)),
        *(("", step) for step in steps),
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


def _next_steps(results: Results) -> Iterator[str]:
    run, cases = results.run, results.cases
    if run.updating:
        actions = Counter(case.snapshot for case in cases if case.snapshot)
        tally = ", ".join(f"{amount} {action}" for action, amount in sorted(actions.items())) or "none written"
        yield f"snapshots: {tally}, in {overview.snapshot_folder(run)}"
        if afresh := [case.id for case in cases if (case.snapshot, case.regression) == ("written", "incomparable")]:
            yield f"recorded afresh, with no comparison and no anchor: {overview.some(afresh)}"
    if run.label and not results.was_cut_short:
        yield f"to reuse these answers for the same model: {overview.label_options(run)}"
    for step in next_steps.of_run(results):
        yield f"> {step.title}. {step.text}"
        yield from (f"    {command}" for command in step.commands)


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
