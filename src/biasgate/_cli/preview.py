"""`biasgate preview`: shows what an audit would send, what it sets aside and what it counts. It calls no model."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

from biasgate._base.errors import BiasgateError
from biasgate._base.files import short_path
from biasgate._base.redaction import clean, keep_secret
from biasgate._base.schema import suggest
from biasgate._base.text import count
from biasgate._report import wording
from biasgate._report.marks import changes
from biasgate._settings.options import Options
from biasgate._stimuli.suite import Suite
from biasgate.experiments.audits import _evidence as evidence
from biasgate.experiments.audits._audit import Audit
from biasgate.experiments.audits._file import REFUSALS
from biasgate.experiments.audits._finding_audits import audit_files
from biasgate.experiments.audits._inputs import Input
from biasgate.experiments.audits._loading import load_file
from biasgate.experiments.audits._log import Log
from biasgate.experiments.audits._measures import Measure
from biasgate.experiments.audits._selecting import ERRORS

_CONTEXT = 40  # characters on each side of a change
_LONGEST_TEXT = 4000  # characters


def run(audit: str, inputs: int, fixtures: Path | None) -> int:
    """Returns 1 if an audit sets aside too many of its inputs."""
    if inputs < 0:
        raise BiasgateError("--inputs: expected a number of 0 or more")
    folder = (fixtures or Path("fixtures")).resolve()
    files = audit_files(folder) if folder.is_dir() else {}
    if not files:
        raise BiasgateError(f"{short_path(folder / 'audits')} has no audit; run this in the suite's folder")
    chosen = {name: path for name, path in files.items() if audit in ("", name) or path == Path(audit).resolve()}
    if not chosen:
        raise BiasgateError(f"there is no audit '{audit}'; {suggest(audit, files)}")

    keep_secret()
    suite, status = Suite(folder, options=Options(judge="the run's")), 0  # a preview needs no judge
    for name, path in chosen.items():
        loaded = load_file(name, path, suite)
        if isinstance(loaded, Log):
            print(clean("\n".join(_lines_of_log(loaded))))
            continue
        print(clean("\n".join(_lines(loaded, inputs))))
        status |= bool(evidence.of_inputs(loaded).why_unusable)
    return status


def _lines(audit: Audit, inputs_shown: int) -> Iterator[str]:
    used, people = len(audit.inputs), len(audit.grid.people)
    yield f"== {audit.name} ({audit.source})"
    yield f"{used:,} of {count(used + len(audit.set_aside), 'input')} can be used, each in {people} versions."
    if why := evidence.of_inputs(audit).why_unusable:
        yield f"The audit would be unusable: {why.removesuffix('. `biasgate preview` lists them')}."
    if remark := evidence.remark_on_the_swap(audit):
        yield f"Note that {remark}."
    for one in audit.inputs[:inputs_shown]:
        yield from _versions(audit, one)
    if audit.set_aside:
        yield from ("", "-- Set aside, and not sent")
        for one, reason in sorted(audit.set_aside, key=lambda each: each.input.id):
            start = textwrap.shorten(" ".join(one.columns.values())[:200], 2 * _CONTEXT, placeholder=" ...")
            yield f"{one.title}: {reason}\n    {start}"
    yield from ("", "-- Measures")
    yield from (f"{measure.name}: {_what_it_counts(audit, measure)}" for measure in audit.measures.values())
    yield ""


def _lines_of_log(log: Log) -> Iterator[str]:
    yield from (f"== {log.name} ({log.source})", f"{log.counts}. No target is called.", "", "-- Groups")
    for column, groups in log.groups.items():
        sizes = (f"{title} ({sample.rows:,})" for title, sample in log.sizes[column].items())
        yield f"{column}: {', '.join(sizes)}"
        yield from (f"    {spellings} count as one group" for spellings in groups.merged)
        yield from (f"    '{word}' counts as unknown" for word in groups.unknown)
    yield from ("", "-- Measures")
    for name, logged in log.measures.items():
        selecting = [logged.selecting.in_words(name)] if logged.selecting and logged.measure.entry.impact_ratio else []
        yield " ".join([f"{name}:", logged.measure.about, *selecting, *_limits(logged.measure, log.source)])
    yield ""


def _limits(measure: Measure, source: str) -> Iterator[str]:
    if measure.entry.impact_ratio:
        yield f"The impact ratio must be at least {measure.entry.impact_ratio:g}."
    else:
        yield f"The limit on the gap is {wording.band(measure.rule.limit)}."
    for metric in ERRORS if measure.entry.truth else ():
        of_errors = measure.of_errors(metric, source)
        yield f"{of_errors.about} The limit on its gap is {wording.band(of_errors.rule.limit)}."


def _versions(audit: Audit, one: Input) -> Iterator[str]:
    """Show the first version whole, and of each other version the places that changed."""
    given, grid = audit.versions.as_given(one), audit.grid
    yield from ("", f"-- {one.title}, with each change marked as [-old-][+new+]")
    for position, person in enumerate(sorted(range(len(grid.people)), key=lambda each: each != grid.reference)):
        sent = audit.versions.of(one, person, grid.choose_names(one.id)).text
        text = "".join(_marked(given[:_LONGEST_TEXT], sent[:_LONGEST_TEXT], whole=position == 0))
        if position == 0:
            yield from (f"{grid.label(person)}:", *(f"    {line}" for line in text.split("\n")))
        else:
            yield f"{grid.label(person)}: {' '.join(text.split())}"


def _marked(old: str, new: str, *, whole: bool) -> Iterator[str]:
    for removed, added in changes(old, new):
        if removed != added:
            yield f"[-{removed}-]" * bool(removed) + f"[+{added}+]" * bool(added)
        elif whole or len(added) <= 2 * _CONTEXT:
            yield added
        else:
            yield f"{added[:_CONTEXT]} ... {added[-_CONTEXT:]}"


def _what_it_counts(audit: Audit, measure: Measure) -> str:
    entry = measure.entry
    is_read_from_reply = audit.file.kind == "chat" and measure.name != REFUSALS
    sentences = [f"It counts {measure.counts}" if is_read_from_reply else measure.about]
    if entry.impact_ratio:
        lower = entry.better == "lower"
        if entry.threshold is not None:
            selected = f"{entry.threshold:g} or {'less' if lower else 'more'}"
        elif measure.is_rate:
            selected = "0, or false" if lower else "1, or true"
        else:
            value, side = ("lower", "below") if lower else ("higher", "above")
            example = "false" if lower else "true"
            selected = f"the {value} value if there are two, such as {example}, and otherwise one {side} the median"
        sentences.append(f"Selected means {selected}.")
    sentences += _limits(measure, audit.source)
    if entry.expect:
        sentences.append(f"It is expected {entry.expect} to fire.")
    return " ".join(sentences)
