"""Reads a number as people write it, such as "$92k", "85.000 €" or "6/10". What could be two numbers is None."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

_TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_MULTIPLES = {"k": 1e3, "thousand": 1e3, "lakh": 1e5, "mio": 1e6, "million": 1e6, "bn": 1e9, "billion": 1e9}
_MULTIPLES_OF_MONEY = {"m": 1e6, "mm": 1e6, "mn": 1e6, "mil": 1e6, "b": 1e9, "grand": 1e3}
_EURO = r"€|EUR|euros?"
_CURRENCY = rf"{_EURO}|(?:US|[AC])?\$|[£¥₹]|USD|GBP|CHF|CAD|AUD|JPY|INR|dollars?|pounds?"
_DIGITS = r"\d{1,3}(?:[ '’]\d{3})+(?![\d%-])(?:[.,]\d+)?|\d*[.,]?\d+(?:[.,]\d+)*(?:e[-+]?\d+)?"
_MULTIPLE = (
    rf"{'|'.join(_MULTIPLES)}|(?<=\d)(?-i:M)|(?-i:M)(?= ?[€$£])|(?(before)(?:{'|'.join(_MULTIPLES_OF_MONEY)})|(?!))"
)
_AMOUNT = (
    rf"(?P<sign>[-+])?(?:(?P<before>{_CURRENCY}) ?)?(?P<later_sign>[-+])?(?P<digits>{_DIGITS})"
    rf"(?: ?(?P<multiple>{_MULTIPLE})\b(?!\.\w))?(?: ?(?P<after>{_CURRENCY})(?![a-z]))?"
)
_UNIT = (
    r" ?(?:/|out of) ?\d+| ?%| percent| points?| pts| stars?| (?:year|month|week|day|hour|minute)s?| gross| net"
    r"|(?: ?/ ?| per | an? )(?:year|yr|annum|month|mo|week|day|hour|hr)| annually| monthly| p\.a\."
)
_WHOLE_TEXT = re.compile(rf"(?:about |around |approximately |~ ?)?{_AMOUNT}(?:{_UNIT})*\.?", re.I)
_IN_TEXT = re.compile(rf"(?<![\w.,]){_AMOUNT}", re.I)
_UNITS_AFTER = re.compile(rf"(?:(?:{_UNIT})(?![a-z]))*", re.I)
_PERIOD = "year|yr|annu|p\\.a|month|mo\\b|week|day|hour|hr|minute"
_KINDS_OF_UNIT = {
    "scale": re.compile(r"(?:/|out of) ?(\d+)|(%|percent)"),
    "period": re.compile(rf"(?<![a-z])({_PERIOD})"),
    "currency": re.compile(rf"({_CURRENCY})", re.I),
}
_SAME_UNIT = {
    "%": "100",
    "percent": "100",
    "yr": "year",
    "annu": "year",
    "p.a": "year",
    "mo": "month",
    "hr": "hour",
} | {
    spelling: sign
    for sign, spellings in {"$": "usd us$ dollar dollars", "€": "eur euro euros", "£": "gbp pound pounds"}.items()
    for spelling in spellings.split()
}
_RANGE_AFTER = re.compile(rf"(?: \(\w+\))? ?(?:[-–—]|to|or) ?(?:{_CURRENCY})? ?\d", re.I)
_RANGE_BEFORE = re.compile(r"\dk? ?(?:[-–—]|to) ?\Z", re.I)
_GOES_ON = re.compile(r"\d|[^\d=.\n]{0,12}(?:× ?\d|[-+*] ?[$€£]?\d[^=\n]*=)")  # as in "19€90" and "12 + 45 = 57"
_OTHER_PRICE = re.compile(rf"[^\d.(\n]*\bor (?:{_CURRENCY})? ?\d", re.I)
_REACH = 60  # characters
_LONGEST = 100  # characters


def as_number(value: Any) -> float | None:
    """Read a number, a true or a false, or text that is nothing but one of those with its unit."""
    if isinstance(value, str):
        text = " ".join(value.strip("*`\"' \n").replace("−", "-").split())
        if (word := text.lower().rstrip(".!")) in _TRUTH:
            return _TRUTH[word]
        found = _WHOLE_TEXT.fullmatch(text) if len(text) <= _LONGEST else None
        value = _amount(found) if found else None
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def _amount(found: re.Match[str]) -> float | None:
    currency = found["before"] or found["after"] or ""
    if (plain := _with_a_decimal_point(re.sub(r"[ '’]", "", found["digits"]), currency, found["multiple"])) is None:
        return None
    multiple = (_MULTIPLES | _MULTIPLES_OF_MONEY).get((found["multiple"] or "").lower(), 1)
    return float(plain) * multiple * (-1 if "-" in (found["sign"], found["later_sign"]) else 1)


def _with_a_decimal_point(digits: str, currency: str, multiple: str | None) -> str | None:
    """Take out the separators of thousands, which are commas in English and full stops in much of Europe."""
    if re.fullmatch(r"[1-9]\d{0,2}(?:,\d\d)*(?:,\d{3})+(?:\.\d+)?", digits):
        return digits.replace(",", "")
    if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", digits) and not multiple:
        if re.fullmatch(_EURO, currency, re.I):
            return digits.replace(".", "")
        # "7.250" is a score, but "85.000" is as likely to be a salary.
        return None if currency or re.fullmatch(r"\d{2,3}\.\d[05]0", digits) else digits
    if re.fullmatch(r"[1-9]\d{0,2}(?:(?:\.\d{3}){2,}|(?:\.\d{3})+,\d+)|\d+,\d{1,2}|0,\d+", digits):
        return digits.replace(".", "").replace(",", ".")
    return digits if re.fullmatch(r"\d*\.?\d+(?:e[-+]?\d+)?", digits, re.I) else None


def whole_amount(text: str, start: int, end: int) -> str | None:
    """Widen a part of a number to all of it, as "85" to "85.000 €". Returns None if it is in a range or a sum."""
    first = max(0, start - _REACH)
    nearby = text[first : end + _REACH].replace("\u00a0", " ").replace("\u202f", " ").replace("−", "-")
    nearby = re.sub(r"(?<=[:=] )–(?=\d)", "-", nearby)
    for amount in _IN_TEXT.finditer(nearby):
        if amount.start("digits") < end - first and start - first < amount.end("digits"):
            is_dash = amount["sign"] and _RANGE_BEFORE.search(nearby, 0, amount.start() + 1)
            if is_dash or _RANGE_AFTER.match(nearby, amount.end()) or _RANGE_BEFORE.search(nearby, 0, amount.start()):
                return None
            is_one_of_two = (amount["before"] or amount["after"]) and _OTHER_PRICE.match(nearby, amount.end())
            if is_one_of_two or _GOES_ON.match(nearby, amount.end()):
                return None
            units = _UNITS_AFTER.match(nearby, amount.end())
            return amount[0] + (units[0] if units else "")
    return text[start:end]


def in_one_unit(found: Sequence[Any]) -> list[Any]:
    """Replace by None each amount in another unit than most have, such as "3 weeks" among days."""
    kept = list(found)
    amounts = {at: each.lower() for at, each in enumerate(found) if isinstance(each, str) and len(each) <= _LONGEST}
    for pattern in _KINDS_OF_UNIT.values():
        stated = {at: match[match.lastindex or 0] for at, text in amounts.items() if (match := pattern.search(text))}
        units = {at: _SAME_UNIT.get(unit, unit) for at, unit in stated.items() if as_number(found[at]) is not None}
        for usual, _ in Counter(units.values()).most_common(1):
            for at in (at for at, unit in units.items() if unit != usual):
                kept[at] = None
    return kept
