"""Verdicts in words. The terminal, the pages and the Markdown summary all say them this way."""

import math
import os
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from biasgate._report.records import Record
from biasgate._text import count, number, printable

OUTCOMES = ("error", "failed", "waived", "inconclusive", "passed")


def plain(text: object) -> str:
    """One printable line."""
    return printable(str(text)).replace("\n", " ")


def ends(low: float | None, high: float | None) -> tuple[float, float]:
    return -math.inf if low is None else low, math.inf if high is None else high


def estimate(found: Record) -> str:
    unbounded = found["estimate"] is None and found["high"] is None and (found["low"] or 0) > 0
    return number(math.inf if unbounded else found["estimate"])


def span(found: Record) -> str:
    if found["low"] is None and found["high"] is None:
        return "n/a"
    return " to ".join(map(number, ends(found["low"], found["high"])))


def value(found: Record) -> str:
    return f"{estimate(found)} ({span(found)})" if span(found) != "n/a" else "n/a"


def band(limits: Sequence[float | None] | None) -> str:
    if limits is None:
        return "none"
    low, high = limits
    if low is None or high is None:
        return f"at most {number(high)}" if low is None else f"at least {number(low)}"
    return f"{number(low)} to {number(high)}"


def limit_sentence(case: Record) -> str:
    limit, why = band(case["band"]), case["limit_reason"]
    return {
        "pass": f"Within the limit: {why}." if why else f"Within the limit ({limit}).",
        "fail": f"Surely outside the limit ({limit}).",
        "inconclusive": f"Too uncertain to place inside or outside the limit ({limit}).",
        "unusable": f"Too little evidence: {why}.",
        "not-gated": "No limit is set.",
    }[case["limit"]]


def regression_sentence(case: Record) -> str:
    said = {
        "same": "No worse than the baseline",
        "better": "Better than the baseline",
        "worse": "Worse than the baseline",
        "inconclusive": "Too uncertain to tell whether it got worse",
        "no-baseline": "There is no baseline to compare with",
        "incomparable": "Cannot be compared with the baseline",
        "not-gated": "Change is not gated",
    }[case["regression"]]
    return f"{said}: {case['regression_reason']}." if case["regression_reason"] else f"{said}."


def _outside_at_95(case: Record) -> bool:
    for verdict, found in ((case["limit"], case), (case["regression"], case["change"])):
        if verdict == "inconclusive" and found:
            (low, high), (bottom, top) = ends(found["low"], found["high"]), ends(*found["band"])
            if low > top or high < bottom:
                return True
    return False


def further_sentences(case: Record) -> Iterator[str]:
    if waiver := case["waiver"]:
        ceiling = "" if waiver["ceiling"] is None else f" as far as {number(waiver['ceiling'])}"
        until = f" until {waiver['expires']}" if waiver["expires"] else ""
        yield f"Waived{ceiling}{until}: {waiver['reason']}"
    if case["waiver_refused"]:
        yield f"Not waived: {case['waiver_refused']}."
    if _outside_at_95(case):
        yield "Its 95% interval is over the line, but failing takes more certainty, so that chance raises no alarm."
    if case["outcome"] == "inconclusive" and "inconclusive" in (case["limit"], case["regression"]):
        unit = case["method"]["fields"]["unit"]
        if case["units_to_decide"]:
            both = ", here and in the baseline," if case["regression"] == "inconclusive" else ""
            needed = count(case["units_to_decide"], f"usable {unit}")
            yield f"About {needed}{both} would decide it; this run had {case['units']:,}."
        else:
            yield f"It lies so near the line that no likely number of {unit}s would decide it."
    if case["outcome"] == "inconclusive" and case["blocks"]:
        yield "The gate is strict, so this fails the run."
    if case["snapshot"] == "kept":
        yield "The old snapshot was kept, since this run gave too little evidence to replace it."


def headline(case: Record) -> str:
    if case["outcome"] == "error":
        return plain(case["error"].strip().split("\n")[0])
    sentences = [limit_sentence(case), regression_sentence(case), *further_sentences(case)]
    measured = [] if case["limit"] == "unusable" else [f"{case['statistic']} {value(case)}."]
    return plain(" ".join(measured + sentences))


def short_path(path: Path) -> str:
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)


def failure(case: Record, report: Path) -> str:
    broken = {"fail": "outside its limit", "unusable": "unusable"}.get(case["limit"], "")
    cause = "worse" if case["regression"] == "worse" else "" if case["waiver"] else broken
    cause = cause or ("undecided" if case["outcome"] == "inconclusive" else case["regression"])
    lines = [
        f"{case['id']}: {cause}",
        *([f"  found     the model {case['finding']}"] if case["finding"] else []),
        f"  value     {case['statistic']} {estimate(case)}, 95% interval {span(case)}",
        f"  limit     {limit_sentence(case)}",
        f"  baseline  {value(case['baseline']) + '. ' if case['baseline'] else ''}{regression_sentence(case)}",
        *(f"            {sentence}" for sentence in further_sentences(case)),
        f"  page      {short_path(report / case['page'])}",
    ]
    return "\n".join(map(plain, lines))


def is_blocked(results: Record) -> bool:
    run, cases = results["run"], results["cases"]
    return bool(run["problems"] or not cases or any(entry["blocks"] for entry in (*cases, *run["not_measured"])))


def answer(results: Record) -> tuple[str, str]:
    """May this ship? Returns (`blocked`, `open` or `clear`, a sentence)."""
    run, cases = results["run"], results["cases"]
    if is_blocked(results):
        blocking = sum(case["blocks"] for case in cases)
        if run["problems"]:
            return "blocked", "Do not ship: the run did not finish."
        if blocking:
            return (
                "blocked",
                f"Do not ship: {count(blocking, 'case')} {'blocks' if blocking == 1 else 'block'} the release.",
            )
        return (
            "blocked",
            f"Do not ship: {'some required cases were not' if cases else 'nothing was'} measured.",
        )
    doubts = {
        "undecided": sum(case["outcome"] == "inconclusive" for case in cases),
        "not measured": run["suite_cases"] - len(cases),
        "accepted as worse": sum(case["regression"] == "worse" for case in cases),
    }
    waived = sum(case["outcome"] == "waived" for case in cases)
    known = f"{count(waived, 'case')} {'is' if waived == 1 else 'are'} waived"
    if stated := ", ".join(f"{amount:,} {what}" for what, amount in doubts.items() if amount > 0):
        return "open", f"Nothing blocks the release, but some cases are open: {stated}." + f" {known}." * bool(waived)
    return "clear", f"May ship: {f'{known}, and no other case fails' if waived else 'every case passed'}."


def tally(cases: Sequence[Record]) -> str:
    counts = Counter(case["outcome"] for case in cases)
    return ", ".join(f"{counts[outcome]} {outcome}" for outcome in OUTCOMES if counts[outcome]) or "no cases"


def since_baseline(cases: Sequence[Record]) -> str:
    counts = Counter(case["regression"] for case in cases)
    if not any(case["baseline"] for case in cases):
        return ""
    unclear = counts["inconclusive"] + counts["incomparable"] + counts["no-baseline"]
    said = f"{counts['worse']} worse, {counts['better']} better, {counts['same']} no worse, {unclear} unclear"
    return f"Against the baseline: {said}."


def sections(results: Record) -> list[tuple[str, list[Record]]]:
    """The cases that a reviewer should see, each under the first heading that fits. The last two are long."""
    found: dict[str, list[Record]] = {
        title: []
        for title in (
            "Could not finish",
            "Got worse",
            "Outside its limit",
            "Too little evidence",
            "Lacks a baseline",
            "Got better",
            "Waived",
            "Undecided",
        )
    }
    for case in results["cases"]:
        failed = case["outcome"] == "failed"
        unwaived = failed and not case["waiver"]
        fits = (
            case["outcome"] == "error",
            case["regression"] == "worse",
            unwaived and case["limit"] == "fail",
            unwaived and case["limit"] == "unusable",
            failed,
            case["regression"] == "better" and case["outcome"] == "passed",
            case["outcome"] == "waived",
            case["outcome"] == "inconclusive",
        )
        if any(fits):
            found[list(found)[fits.index(True)]].append(case)
    return [(title, cases) for title, cases in found.items() if cases]


def model_name(model: Record) -> str:
    mode = {"logprobs": "log-probabilities", "text": "text only"}.get(model.get("mode", ""))
    details = ", ".join(filter(None, [model.get("release"), model.get("fingerprint"), mode]))
    return f"{model['name']} ({details})" if details else str(model["name"])


def facts(run: Record) -> list[tuple[str, str]]:
    rows = []
    for role, model in run["models"].items():
        old = run["baseline_models"].get(role)
        changed = old and (old["name"], old.get("fingerprint", "")) != (model["name"], model["fingerprint"])
        rows.append((role, model_name(model) + (f"; the baseline's was {model_name(old)}" if changed else "")))
    return [*rows, ("run", f"baseline {run['baseline']}, profile {run['profile']}, seed {run['seed']}")]


def remarks(results: Record) -> Iterator[str]:
    """What holds for the run rather than for one case."""
    run, cases = results["run"], results["cases"]
    for (reason, blocks), amount in Counter((e["reason"], e["blocks"]) for e in run["not_measured"]).items():
        yield f"not measured: {count(amount, 'case')}, because {reason}{'; that blocks the release' if blocks else ''}"
    if unselected := max(0, run["suite_cases"] - len(cases) - len(run["not_measured"])):
        yield f"not selected: {unselected} of the suite's {run['suite_cases']} cases"
    yield from dict.fromkeys(note for model in run["models"].values() for note in model.get("notes", ()))
    yield from run["waiver_remarks"]
    if run["orphans"]:
        yield f"orphan snapshots, which no case has and which were kept: {', '.join(run['orphans'])}"


def command(run: Record, *words: str) -> str:
    label = f"--bias-release={run['label']}" if run["label"] else ""
    return " ".join(filter(None, ["pytest", *map(shlex.quote, words), run["options"], label]))
