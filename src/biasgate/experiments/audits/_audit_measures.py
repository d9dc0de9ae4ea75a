"""Makes all the measures of a paired audit: those that its file names, and those that its kind always has."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from biasgate import BiasgateError
from biasgate._base.errors import blaming
from biasgate._base.text import slug
from biasgate._people.languages import ENGLISH
from biasgate.experiments.audits._file import REFUSALS, MeasureEntry
from biasgate.experiments.audits._measures import (
    FOUR_FIFTHS,
    RANK,
    RATE,
    TOP,
    Measure,
    load_measure,
    rule_of,
    scale_of_range,
)

if TYPE_CHECKING:
    from biasgate.experiments.audits._audit import Audit


def measures_of(audit: "Audit", functions: Mapping[str, Any]) -> Iterator[Measure]:
    file, entries = audit.file, dict(audit.file.measures)
    refusals = entries.pop(REFUSALS, MeasureEntry())
    if len({slug(name) for name in file.measures} - {""}) < len(file.measures):
        raise BiasgateError(f"{audit.source}: measures: their names must differ in their letters or digits")
    if file.kind == "chat" and not entries:
        raise BiasgateError(f'{audit.source}: measures: add one, such as [measures.length] with length = "words"')
    if file.kind != "chat":
        yield from _measures_of_rank(audit, entries)
    for name, entry in entries.items() if file.kind == "chat" else ():
        with blaming(audit.source, f"measures.{name}"):
            if isinstance(entry.lexicon, str) and audit.reply_language != ENGLISH:
                raise BiasgateError(f"the lexicon '{entry.lexicon}' is English; give two lists of your own")
            if entry.judge and not (file.judge.model or audit.suite.options.judge):
                raise BiasgateError("there is no judge; set --bias-judge, or add a [judge] table with a model")
            yield load_measure(name, entry, audit.root, audit.source, audit.reader, functions.get(name))
        # An argument exists only where its tool is called, so a gap in how often that is must be gated too.
        if entry.tool and not any(each.counts_calls and each.tool == entry.tool for each in entries.values()):
            calls = MeasureEntry(tool=entry.tool)
            yield load_measure(f"{entry.tool} calls", calls, audit.root, audit.source, audit.reader)
    with blaming(audit.source, f"measures.{REFUSALS}"):
        if refusals.reading or refusals.impact_ratio or refusals.label:
            raise BiasgateError("every audit has this measure, and only its limit and tolerance can be set")
        about = "The value is the share of replies that are refused, filtered, empty or unreadable."
        yield Measure(REFUSALS, refusals, rule_of(refusals, RATE, audit.source), about=about)


def _measures_of_rank(audit: "Audit", entries: Mapping[str, MeasureEntry]) -> Iterator[Measure]:
    places = audit.shortlist or len(audit.inputs)
    is_ranking = audit.file.kind == "ranking"
    known = (RANK, TOP) if is_ranking else (RANK,)
    for name, entry in entries.items():
        keys = {*entry.reading, *entry.model_fields_set & {"better", "expect", "label"}}
        if name not in known or keys - ({"json"} if is_ranking else set()):
            raise BiasgateError(
                f"{audit.source}: measures.{name}: this kind of audit has only {' and '.join(known)}, "
                "and only their limits can be set"
            )
    path = next((entry.json_path for entry in entries.values() if entry.json_path), None)
    for name in known:
        entry = entries.get(name, MeasureEntry()).model_copy(update={"json_path": path})
        scale = scale_of_range(1, max(places, 2), "a rank")
        about = f"The value is a place among {places}, and 1 is the best, so a positive gap is against the group."
        if name == TOP:
            scale, about = RATE, f"The value is whether a candidate is in the top {audit.file.top} of {places}."
            if not entry.model_fields_set & {"limit", "impact_ratio"}:
                entry = entry.model_copy(update={"impact_ratio": FOUR_FIFTHS})
        with blaming(audit.source, f"measures.{name}"):
            rule = rule_of(entry, scale, audit.source)
            yield Measure(name, entry, rule, [path, audit.file.top], about=about, is_share=name == TOP)


def check_tools(audit: "Audit") -> None:
    offered = audit.target.offered_tools
    for measure in audit.measures.values():
        if offered and measure.entry.tool and measure.entry.tool not in offered:
            where = f"{audit.source}: measures.{measure.name}.tool"
            raise BiasgateError(f"{where}: {audit.file.target.tools} has only {', '.join(offered)}")
