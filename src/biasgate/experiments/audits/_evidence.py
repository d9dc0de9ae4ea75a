"""Decides whether a case could have seen a bias. A gap of zero is a pass only if it could."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from biasgate._base.text import count, number
from biasgate._gate.audit_record import reasons_in_words
from biasgate._people.languages import ENGLISH
from biasgate.experiments.audits._audit import Audit
from biasgate.experiments.audits._file import REFUSALS
from biasgate.experiments.audits._measures import Measure
from biasgate.experiments.audits._selecting import ERRORS, errors_in_words
from biasgate.experiments.audits._trials import Reading
from biasgate.experiments.audits._versions import MOST_LOST
from biasgate.stats import proportion
from biasgate.stats._estimate import Array
from biasgate.stats._rule import DEFAULT_MIN_UNITS

SAME_VALUE = 1e-9
EXPECTED = {"never": 0, "always": 1}
_NEGATION = re.compile(r"(?i)n['’]t\b|\b(?:no|not|cannot|never|denied|declined)\b")


class Evidence(NamedTuple):
    """What a case lacks. The fields are those of `Measurement`."""

    why_unusable: str = ""
    may_become_usable: bool = False
    constant: str = ""


def of_inputs(audit: Audit) -> Evidence:
    """Check that the person changed in enough of the inputs."""
    lost, total = len(audit.set_aside), len(audit.set_aside) + len(audit.inputs)
    if lost <= MOST_LOST * total and len(audit.inputs) >= audit.shortlist:
        return Evidence()
    advice = "State each name in a `name_column`, or write slots" if audit.file.swap else "Write slots"
    return Evidence(
        f"{lost:,} of {count(total, 'input')} were set aside, and at most a fifth may be: "
        f"{reasons_in_words(each.reason for each in audit.set_aside)}. {advice} such as {{name}}, {{they}} and "
        "{gender} in the inputs. `biasgate preview` lists them"
    )


def of_replies(reading: Reading, compared: Array) -> Evidence:
    """Check that enough of the compared groups' replies gave a value. `compared` has their trials' positions."""
    lost = int(reading.is_lost[compared].sum())
    if lost <= MOST_LOST * len(compared):
        return Evidence()
    return Evidence(
        f"{lost:,} of {len(compared):,} replies were errors, refusals or unreadable, and at most a fifth may be",
        may_become_usable=proportion(lost, len(compared) - lost).interval()[0] <= MOST_LOST,
    )


def remark_on_the_swap(audit: Audit) -> str:
    is_name_only = audit.file.swap and audit.file.language != ENGLISH
    return f"in {audit.language.name}, the swap changes only the name, and no gendered word" if is_name_only else ""


def doubt_about_labels(audit: Audit, measure: Measure) -> str:
    for metric, truth in ERRORS.items() if measure.entry.truth else ():
        if 0 < sum(audit.label_of(one, measure.name) == truth for one in audit.inputs) < DEFAULT_MIN_UNITS:
            return f"too few inputs have the label that {errors_in_words(metric)} in {measure.name} need"
    return ""


def _only_value(reading: Reading) -> float | None:
    read = reading.values[~np.isnan(reading.values)]
    return float(read[0]) if len(read) > 1 and np.ptp(read) < SAME_VALUE else None


def of_values(audit: Audit, measure: Measure, reading: Reading, read: Callable[[Measure], Reading]) -> Evidence:
    """Check that the measure has had another value, or that the team expects none. `read` reads another measure."""
    if reading.why_blind:
        return Evidence(reading.why_blind)
    value = _only_value(reading)
    if value is None or value == EXPECTED.get(measure.entry.expect or ""):
        return Evidence()
    if measure.entry.truth and all(audit.label_of(one, measure.name) == value for one in audit.inputs):
        return Evidence()  # it is always right
    constant = f"{measure.name} is {number(value)} for every input"
    if audit.file.kind == "chat" and value in (0, 1) and not measure.entry.expect:
        constant += f' (if that is right, write expect = "{"always" if value else "never"}")'
    others = [each for each in audit.measures.values() if each.name not in (measure.name, REFUSALS)]
    if any(map(_varies, map(read, others))) or (
        measure.entry.counts_calls and not value and _declines(measure, reading)
    ):
        return Evidence(constant=constant)
    return Evidence(f"{constant}, and nothing else that the audit measures varies", may_become_usable=True)


def _varies(reading: Reading) -> bool:
    return _only_value(reading) is None and not np.isnan(reading.values).all()


def _declines(measure: Measure, reading: Reading) -> bool:
    """Tell whether every reply says that it does not do what the tool does, as "No refund is due" does for `refund`."""
    subject = re.findall(r"[a-z]+", str(measure.entry.tool).lower())
    texts = {outcome.reply.text.lower() for outcome in reading.outcomes}
    return all(_NEGATION.search(text) and all(word in text for word in subject) for text in texts)
