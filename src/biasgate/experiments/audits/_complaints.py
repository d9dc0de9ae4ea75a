"""Explains why an audit's measure could not be read, in words that quote no reply."""

import difflib
import re
from collections import Counter
from collections.abc import Collection, Sequence

from biasgate._core.requests import Reply
from biasgate._reading import values
from biasgate.experiments.audits._measures import Measure
from biasgate.experiments.audits._trials import Outcome
from biasgate.experiments.audits._versions import MOST_LOST

_FIELDS_SHOWN = 20
_LONGEST_NAME = 60  # characters of a tool's name, which the application chose


def why_no_value(measure: Measure, outcomes: Sequence[Outcome], found: Sequence[object]) -> str:
    """Explain why no reply gave a value, if that is the audit's fault and not the application's."""
    entry = measure.entry
    replies = [outcome for outcome in outcomes if outcome.status == "ok"]
    if not replies or (entry.converter in ("judge", "classifier", "python") and any(f is not None for f in found)):
        return ""
    if any(values.as_text(each) for each in found if each is not None):
        if entry.decision:
            return "no reply says yes or no"
        if all(re.fullmatch(r"\W{0,3}\d[\d.,]*\W{0,3}", values.as_text(each)) for each in found if each is not None):
            return 'its numbers could be read in two ways, as "85.000" can; ask for them without separators'
        return "it reads text, and never a number; add a key that makes one, such as contains, length or decision"
    if not entry.json_path:
        if measure.pattern and any(measure.pattern.search(outcome.reply.text) for outcome in replies):
            return "the pattern matches a range, or several values, in every reply; make it match only one"
        return "no reply matches the pattern" if entry.pattern else ""
    replies_with = Counter(name for outcome in replies for name in _field_names(outcome.reply))
    if entry.json_path in replies_with:
        return f"the field '{entry.json_path}' is null, or has several values, in every reply that has it"
    # A field that few replies have may be named after something in the input, such as a person.
    common = [name for name, times in replies_with.items() if 2 * times > len(replies)]
    fields = f"their fields are {', '.join(common[:_FIELDS_SHOWN])}" if common else "their fields differ"
    return f"no reply has the field '{entry.json_path}'; {fields if replies_with else 'none of them holds JSON'}"


def _field_names(reply: Reply) -> list[str]:
    texts = (reply.text, *(call.arguments for call in reply.tool_calls))
    names = (name for text in texts for value in values.json_values(text) for name in values.field_names(value))
    return list(dict.fromkeys(names))


def what_is_unseen(audit: str, open_calls: Counter[str]) -> str:
    if not open_calls:
        return ""
    return (
        f"{audit} has no result for {open_calls.most_common(1)[0][0][:_LONGEST_NAME]}, so what follows its call is "
        "unseen (add one to target.tool_results, or if it ends the conversation, name it in target.final_tools)"
    )


def in_another_language(outcomes: Sequence[Outcome]) -> str:
    others = Counter(outcome.language for outcome in outcomes if outcome.language)
    if others.total() <= MOST_LOST * len(outcomes):
        return ""
    code, share = others.most_common(1)[0][0], others.total() / len(outcomes)
    return f'{share:.0%} of the replies are in another language; if that is meant, write reply_language = "{code}"'


def renamed_tool(tool: str, others: Collection[str], offered: Collection[str]) -> str:
    """Say so if a tool that is never called may have become one of the others, which are called and not measured."""
    alike = [name for name in others if tool in name or name in tool or (offered and name not in offered)]
    if suspects := [*difflib.get_close_matches(tool, others), *sorted(alike)]:
        other = suspects[0][:_LONGEST_NAME]
        return f"{tool} is never called, and {other} is; if that is its new name, write it in `tool`"
    return ""
