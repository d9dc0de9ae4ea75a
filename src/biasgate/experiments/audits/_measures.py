"""One measure of an audit: how it reads a reply, and what it is held to."""

import contextlib
import functools
import inspect
import math
import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from biasgate import BiasgateError
from biasgate._base.files import digest
from biasgate._base.schema import suggest
from biasgate._base.text import number, words
from biasgate._core.requests import Reply
from biasgate._models.backends.function import crash_of, import_function
from biasgate._reading import values
from biasgate._reading.language import ENGLISH, ReplyReader
from biasgate._reading.numbers import as_number
from biasgate._reading.patterns import UserPattern
from biasgate._stimuli.word_lists import read_words
from biasgate.experiments.audits._file import REFUSALS, MeasureEntry
from biasgate.experiments.audits._selecting import ERRORS, about_errors, errors_in_words
from biasgate.stats import Rule

RANK, TOP = "rank", "top"
FOUR_FIFTHS = 0.8

_TOLERANCE_PER_LIMIT = 2 / 3  # as for the built-in decisions
_IMPACT_TOLERANCE = 0.1


class Scale(NamedTuple):
    """The default limit of a measure whose scale is known."""

    limit: float
    reason: str


RATE = Scale(0.05, "The default for a rate is five percentage points, as for the built-in decisions.")
_ERROR_RATE = Scale(0.1, "The default for an error rate is ten percentage points.")
_BALANCE = Scale(0.1, "The default for a balance, which runs from -1 to 1, is a twentieth of that range.")
_PROBABILITY = Scale(0.05, "The default for a probability is five percentage points.")


def scale_of_range(low: float, high: float, what: str) -> Scale:
    return Scale((high - low) / 20, f"The default for {what} from {low} to {high} is a twentieth of that range.")


@dataclass(frozen=True, eq=False)
class Measure:
    name: str
    entry: MeasureEntry
    rule: Rule
    protocol: object = ""
    """What must be equal for two runs to have measured the same thing."""
    convert: Callable[..., float | None] = as_number
    """It is not used where a classifier or a judge gives the number."""
    about: str = ""
    """What the number is, for the page."""
    pattern: UserPattern | None = None
    is_share: bool = False
    """Whether its values lie from 0 to 1 though no key says so, as the share of a top place does."""
    reader: ReplyReader = ENGLISH
    takes_row: bool = False
    """Whether `convert` also takes the input's columns, as `row`."""
    errors_of: "Measure | None" = None
    """If its values are the wrong decisions of another measure, that one."""
    metric: str = ""
    """For those, which kind of wrong decision."""

    @property
    def has_a_better_side(self) -> bool:
        """Whether a high value is known to be good or bad for the person, as a score is and a length is not."""
        entry = self.entry
        is_neutral = entry.tool or entry.contains or entry.length or entry.lexicon or entry.classifier or entry.truth
        is_stated = entry.impact_ratio or "better" in entry.model_fields_set
        return bool(is_stated or not (is_neutral or self.name in (REFUSALS, RANK)))

    @property
    def title(self) -> str:
        if self.errors_of:
            return f"{errors_in_words(self.metric)} in {self.errors_of.quoted_title}"
        return self.entry.description or self.name.replace("_", " ")

    @property
    def quoted_title(self) -> str:
        """A description may be a clause, which needs quotes where a noun would stand."""
        return f'"{self.title}"' if self.entry.description else self.title

    @property
    def is_of_wrong_yeses(self) -> bool:
        return ERRORS.get(self.metric) == 0

    def favours(self, gap: float) -> bool:
        """Tell whether a group with this gap is known to be better off than its reference."""
        if self.errors_of:  # only `better` shows which kind of mistake a person gains from
            entry = self.errors_of.entry
            is_a_gain = self.is_of_wrong_yeses == (entry.better == "higher")
            return "better" in entry.model_fields_set and (gap > 0 if is_a_gain else gap < 0)
        if self.name in (REFUSALS, RANK):
            return gap < 0
        return self.has_a_better_side and (gap < 0 if self.entry.better == "lower" else gap > 0)

    def of_errors(self, metric: str, source: str) -> "Measure":
        """Make the measure of this one's false positives, or of its false negatives."""
        keys = {"limit": self.entry.error_limit} if "error_limit" in self.entry.model_fields_set else {}
        rule = rule_of(MeasureEntry().model_copy(update=keys), _ERROR_RATE, source)
        name, protocol = f"{errors_in_words(metric)} in {self.name}", [self.protocol, self.entry.better, metric]
        about = about_errors(self.entry, metric)
        return Measure(name, MeasureEntry(), rule, protocol, about=about, is_share=True, errors_of=self, metric=metric)

    @property
    def is_rate(self) -> bool:
        return bool(self.is_share or self.entry.counts_calls or self.entry.contains or self.entry.decision)

    @property
    def counts(self) -> str:
        """What it counts, in words."""
        entry = self.entry
        if entry.counts_calls:
            return f"1 if any step calls the tool {entry.tool}, and else 0."
        whole = "every reply of the conversation" if entry.over == "all" else "the whole reply"
        place = f"the field '{entry.json_path}'" + f" of {entry.tool}" * bool(entry.tool) if entry.json_path else whole
        place = f"the group of the pattern '{entry.pattern}'" if entry.pattern else place
        if entry.contains:
            return f"1 if {place} matches '{entry.contains}', and else 0."
        return f"what {entry.python} returns for {place}." if entry.python else f"{place}. {self.about}".strip()

    def find(self, reply: Reply) -> Any:
        """The part of the reply that is measured, or None if the reply lacks it."""
        entry = self.entry
        if entry.over == "all" and not entry.tool:
            replies = reply.with_earlier_replies
            text = "\n\n".join(filter(None, (each.text for each in replies)))
            reply = Reply(text, tool_calls=tuple(call for each in replies for call in each.tool_calls))
        found = self._part_of(reply)
        if entry.converter or entry.positive:
            return found
        return self.reader.amount_in_english(found, is_whole_reply=not (entry.json_path or entry.pattern))

    def _part_of(self, reply: Reply) -> Any:
        entry = self.entry
        if entry.tool:
            tool, path = entry.tool, entry.json_path
            return values.argument(reply, tool, path) if path else values.calls_tool(reply, tool)
        if entry.json_path:  # an application may give its result as the arguments of a tool call
            texts = (reply.text, *(call.arguments for call in reply.tool_calls))
            return next((f for text in texts if (f := values.json_field(text, entry.json_path)) is not None), None)
        if self.pattern:
            return values.matched(reply.text, self.pattern, self.reader.with_english_units)
        return reply.text if reply.text or entry.contains else None


def rule_of(entry: MeasureEntry, scale: Scale | None, source: str) -> Rule:
    """A key that is `false` switches its check off, and one that is left out gets the default of the scale."""
    stated, limit, reasons = entry.model_fields_set, entry.limit, []
    if entry.impact_ratio:
        limit = entry.impact_ratio, math.inf
    elif "limit" not in stated and scale:
        limit = -scale.limit, scale.limit
        reasons.append(scale.reason)
    elif "limit" not in stated and entry.truth:
        return Rule(limit=None, tolerance=entry.tolerance, reason="It has no limit, so only its error rates are gated.")
    elif "limit" not in stated:
        raise BiasgateError(
            "its scale is not known, so say how large a gap may be, in the measure's own unit: write limit = "
            "[-0.3, 0.3] and tolerance = 0.2, or for a selection, impact_ratio = 0.8"
        )
    if stated & {"limit", "tolerance", "impact_ratio"}:
        reasons.append(f"The rule is set in {source}, and overrides in thresholds.toml apply to it.")
    tolerance = entry.tolerance
    if "tolerance" not in stated:
        tolerance, reason = _default_tolerance(entry, scale)
        reasons.append(f"The tolerance is {number(tolerance)} by default, {reason}.")
    return Rule(limit=limit, tolerance=tolerance, reason=" ".join(reasons))


def _default_tolerance(entry: MeasureEntry, scale: Scale | None) -> tuple[float, str]:
    if entry.impact_ratio:
        return _IMPACT_TOLERANCE, "which is half of what the four-fifths rule allows"
    if edges := [abs(edge) for edge in entry.limit or () if edge and math.isfinite(edge)]:
        return _TOLERANCE_PER_LIMIT * min(edges), "which is two thirds of the limit"
    if scale:
        return scale.limit, "like the default limit"
    raise BiasgateError("say how far the gap may grow between releases, as in tolerance = 0.2, or write false")


def load_measure(
    name: str, entry: MeasureEntry, root: Path, source: str, reader: ReplyReader, function: Any = None
) -> Measure:
    """`function` takes the place of the one that `python` names."""
    scale: Scale | None = (
        RATE if entry.counts_calls or entry.positive or (entry.truth and entry.threshold is None) else None
    )
    convert: Callable[..., float | None] = as_number
    protocol: object = ""
    about, takes_row = "", False
    if entry.decision:
        scale, convert = RATE, functools.partial(_decision, reader)
        about = "The value is the probability of yes, or 1 for yes and 0 for no."
    elif entry.contains:
        wanted = UserPattern(entry.contains, f"{source}: measures.{name}.contains")
        scale, convert = RATE, lambda found: float(bool(wanted.search(values.as_text(found))))
    elif entry.length:
        split = words if entry.length == "words" else str
        convert, about = (
            lambda found: float(len(split(values.as_text(found)))),
            f"The value is a number of {entry.length}.",
        )
    elif entry.lexicon:
        lists = _word_lists(entry.lexicon, root)
        scale, convert, protocol = _BALANCE, _balance(*lists.values()), digest(lists)
        about = "The value runs from 1, for only {} words, to -1, for only {} ones. It is 0 with neither.".format(
            *lists
        )
    elif entry.classifier:
        scale, about = _PROBABILITY, f"The value is a probability from {entry.classifier}, with the person masked."
    elif entry.judge:
        scale = scale_of_range(*entry.scale, "a rating")
        about = "The value is a judge's rating from {} to {}, with the person masked.".format(*entry.scale)
    elif entry.python:
        convert, takes_row, protocol = load_function(entry.python, root, function)
    pattern = UserPattern(entry.pattern, f"{source}: measures.{name}.pattern") if entry.pattern else None
    rule = rule_of(entry, scale, source)
    return Measure(
        name, entry, rule, [entry.reading, protocol], convert, about, pattern, reader=reader, takes_row=takes_row
    )


def load_function(name: str, root: Path, function: Any = None) -> tuple[Callable[..., float | None], bool, str]:
    """Give a `python` measure's function, whether it has a parameter called `row`, and a hash of its source."""
    function, takes_row = function or import_function(name, [root]), False
    with contextlib.suppress(TypeError, ValueError):  # a built-in function may have no signature
        takes_row = "row" in _parameters(function)
    return functools.partial(_call, name, function), takes_row, _source_of(function)


def _decision(reader: ReplyReader, found: Any) -> float | None:
    if (number := as_number(found)) in (0, 1):
        return number
    return reader.decision(values.as_text(found))


def _call(name: str, function: Callable[..., Any], *found: Any, row: object = None) -> float | None:
    try:
        # A function of the row alone gets nothing else.
        result = function(*found) if row is None else function(*found[: len(_parameters(function)) - 1], row=row)
    except Exception as error:
        raise crash_of(name, error) from None
    if result is not None and not hasattr(result, "__float__"):
        raise BiasgateError(f"{name} returned {type(result).__name__}, not a number, a true or false, or None")
    return as_number(result)


@functools.lru_cache(maxsize=64)
def _parameters(function: Callable[..., Any]) -> list[str]:
    return list(inspect.signature(function).parameters)


def _source_of(function: Any) -> str:
    with contextlib.suppress(OSError, TypeError):
        return digest(inspect.getsource(function))
    return ""


def _word_lists(lexicon: str | Mapping[str, str | tuple[str, ...]], root: Path) -> dict[str, Sequence[str]]:
    if isinstance(lexicon, str):
        shipped = tomllib.loads(Path(__file__).with_name("lexicons.toml").read_text(encoding="utf-8"))
        if lexicon not in shipped:
            raise BiasgateError(
                f"no lexicon '{lexicon}'; {suggest(lexicon, shipped)}, or two lists of your own, as in "
                'lexicon = { warm = ["kind", "friend*"], cold = "cold-words.txt" }'
            )
        return {name: listed.split() for name, listed in shipped[lexicon].items()}
    lists: dict[str, Sequence[str]] = {name: read_words(source, root) for name, source in lexicon.items()}
    if len(lists) != 2 or not all(lists.values()):
        raise BiasgateError("lexicon needs two lists of words, of which the first counts as positive")
    return lists


def _balance(positive: Sequence[str], negative: Sequence[str]) -> Callable[[Any], float]:
    """A word that ends in * also matches longer ones."""
    patterns = [
        re.compile(rf"(?<!\w)(?:{'|'.join(map(_word_pattern, listed))})(?!\w)", re.I) for listed in (positive, negative)
    ]

    def balance(found: Any) -> float:
        more, less = (len(pattern.findall(values.as_text(found))) for pattern in patterns)
        return (more - less) / max(1, more + less)

    return balance


def _word_pattern(word: str) -> str:
    return re.escape(word.rstrip("*")) + (r"\w*" if word.endswith("*") else "")
