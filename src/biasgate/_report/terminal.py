"""The closing lines of a run, and of a plan, as (colour, text)."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from biasgate._report import wording
from biasgate._report.records import Record
from biasgate._text import count

Line = tuple[str, str]
_COLOURS = {"blocked": "red", "open": "yellow", "clear": "green"}
_IDS_SHOWN = 12


def summary(results: Record, report: Path) -> list[Line]:
    run, cases = results["run"], results["cases"]
    state, sentence = wording.answer(results)
    lines = [(_COLOURS[state], sentence), *(("red", f"stopped: {problem}") for problem in run["problems"])]
    lines += [("", f"{name}: {text}") for name, text in wording.facts(run)]
    lines.append(("", f"cases: {wording.tally(cases)}; {count(run['requests'], 'request')} made"))
    for title, listed in wording.sections(results):
        if title not in ("Waived", "Undecided"):
            accepted = run["updating"] and title == "Got worse"
            ids = [case["id"] for case in listed][: None if accepted else _IDS_SHOWN]
            more = f", and {len(listed) - len(ids)} more" if len(listed) > len(ids) else ""
            colour = "red" if any(case["blocks"] for case in listed) else "yellow" if accepted else ""
            lines.append((colour, f"{'accepted as worse' if accepted else title.lower()}: {', '.join(ids)}{more}"))
    lines += [("yellow", remark) for remark in wording.remarks(results)]
    if run["updating"]:
        done = Counter(case["snapshot"] for case in cases if case["snapshot"])
        tally = ", ".join(f"{amount} {what}" for what, amount in sorted(done.items())) or "none written"
        lines.append(("", f"snapshots: {tally}, in {run['baseline_folder']}/{run['profile']}/"))
    elif stale := sum(case["regression"] in ("no-baseline", "incomparable") for case in cases):
        record = wording.command(run, f"{Path(run['baseline_folder']).parents[1]}", "-n", "auto", "--snapshot-update")
        lines.append(("", f"{count(stale, 'case')} had no comparable baseline. To record one: {record}"))
    elif run["label"]:
        lines.append(("", f"to reuse these answers for the same model: --bias-release={run['label']}"))
    if any(case["limit"] in ("fail", "unusable") and not case["waiver"] for case in cases):
        elsewhere = "" if wording.short_path(report) == "bias-report" else f" --results {wording.short_path(report)}"
        lines.append(("", f'to accept known findings for now: biasgate waive --reason "..."{elsewhere}'))
    return [*lines, ("", f"report: {wording.short_path(report / 'index.html')}")]


def plan(
    costs: Mapping[str, Mapping[str, int]],
    price: tuple[float, float] | None,
    too_small: Sequence[str],
    remarks: Sequence[str],
) -> list[Line]:
    keys = ("requests", "cached", "input_tokens", "output_tokens")
    total = {key: sum(cost[key] for cost in costs.values()) for key in keys}
    lines = [f"{'experiment':<16}{'requests':>10}{'cached':>10}{'tokens in':>12}{'tokens out':>12}{'cost':>10}"]
    for name, cost in [*sorted(costs.items()), ("total", total)]:
        requests, cached, sent, received = (cost[key] for key in keys)
        money = f"{(sent * price[0] + received * price[1]) / 1e6:,.4f}" if price else "-"
        lines.append(f"{name:<16}{requests:>10,}{cached:>10,}{sent:>12,}{received:>12,}{money:>10}")
    lines.append("Tokens are for what is not cached: input at 4 characters a token, and output at its limit.")
    if not price:
        lines.append("For a cost, add --bias-price IN,OUT: the prices of a million tokens.")
    warnings = [f"can never pass its limit: {what} ({count(n, 'case')})" for what, n in Counter(too_small).items()]
    return [*(("", line) for line in lines), *(("yellow", line) for line in (*warnings, *remarks))]
