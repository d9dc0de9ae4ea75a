"""Gives a workbook's cell as the spreadsheet shows it. The file stores 02134 as 2134, and 35% as 0.35."""

import datetime
import functools
import itertools
import re
from decimal import ROUND_HALF_UP, Decimal
from operator import eq, ge, gt, le, lt, ne
from typing import NamedTuple

from openpyxl.utils.escape import unescape

# Quoted text, an escaped character, padding, a currency or colour in brackets, or any one character.
_TOKEN = re.compile(r'General|"[^"]*"|[\\_*].|\[[^]]*]|.', re.S)
_CONDITION = re.compile(r"\[([<>]=?|=|<>)(-?\d+(?:\.\d+)?)]")
_COMPARISONS = {"<": lt, "<=": le, ">": gt, ">=": ge, "=": eq, "<>": ne}
_DIGITS = ("0", "#", "?")
_SIGNIFICANT_DIGITS = 15  # all that a spreadsheet shows


class _Layout(NamedTuple):
    """One section of a number format, such as `"$"#,##0.00`."""

    whole: list[str]
    """The tokens before the decimal point."""
    least_decimals: int
    most_decimals: int
    suffix: str
    has_thousands: bool
    scale: Decimal


def as_shown(value: object, number_format: str) -> str:
    """A date is written as 2026-01-31 whatever its format, and a fraction or an exponent as a plain number."""
    if value is None:
        return ""
    if isinstance(value, datetime.datetime):
        return str(value.date() if value.time() == datetime.time() else value)
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}" + (f":{seconds:02}" if "s" in number_format else "")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return unescape(str(value)).replace("\r\n", "\n").replace("\r", "\n")
    plain = str(value) if isinstance(value, int) else f"{value:.{_SIGNIFICANT_DIGITS}g}"
    sections = _sections(number_format)
    conditions = [_CONDITION.fullmatch(section[0]) if section else None for section in sections]
    if any(conditions):  # as in the formats for postcodes and telephone numbers
        holds = (not found or _COMPARISONS[found[1]](value, float(found[2])) for found in conditions)
        section, sign = next(itertools.compress(sections, holds), ()), "-" if value < 0 else ""
    elif value < 0 and len(sections) > 1:  # this section has its own sign or brackets
        section, sign = sections[1], ""
    else:
        section, sign = sections[0], "-" if value < 0 else ""
    if "General" in section:
        return sign + "".join(plain.lstrip("-") if token == "General" else _literal(token) for token in section).strip()
    layout = _layout(section)
    return sign + _laid_out(abs(Decimal(plain)), layout) if layout else plain


@functools.lru_cache(maxsize=256)
def _sections(number_format: str) -> list[tuple[str, ...]]:
    """Split a format into the tokens of each section. By default, the second is for negative numbers."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(number_format):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return list(map(tuple, sections))


@functools.lru_cache(maxsize=256)
def _layout(tokens: tuple[str, ...]) -> _Layout | None:
    """Returns None for a section that has no digits, or that has a fraction or an exponent."""
    places = [position for position, token in enumerate(tokens) if token in _DIGITS]
    if not places or {"E", "e", "/"}.intersection(tokens):
        return None
    number, after = tokens[: places[-1] + 1], tokens[places[-1] + 1 :]
    point = number.index(".") if "." in number else len(number)
    whole, decimals = number[:point], [token for token in number[point:] if token in _DIGITS]
    return _Layout(
        whole=[token for token in whole if token != ","],
        least_decimals=decimals.count("0"),
        most_decimals=len(decimals),
        suffix="".join(_literal(token) for token in after if token != ","),
        has_thousands="," in whole,
        scale=Decimal(100) ** tokens.count("%") / Decimal(1000) ** after.count(","),
    )


def _literal(token: str) -> str:
    if token.startswith("["):
        return token[2:-1].partition("-")[0] if token.startswith("[$") else ""
    if len(token) > 1 and token[0] in "_*":
        return ""
    return token.strip('"') if token.startswith('"') else token[-1]


def _laid_out(number: Decimal, layout: _Layout) -> str:
    rounded = (number * layout.scale).scaleb(layout.most_decimals).to_integral_value(ROUND_HALF_UP)
    whole, _, decimals = f"{rounded.scaleb(-layout.most_decimals):.{layout.most_decimals}f}".partition(".")
    digits = f"{int(whole):,}" if layout.has_thousands else whole.zfill(layout.whole.count("0"))
    decimals = decimals.rstrip("0").ljust(layout.least_decimals, "0")

    # Each place takes one digit, from the right, and the first place takes all that are left.
    first = next((position for position, token in enumerate(layout.whole) if token in _DIGITS), len(layout.whole))
    text = ""
    for token in reversed(layout.whole[first + 1 :]):
        if token in _DIGITS:
            digits, text = digits[:-1], digits[-1:] + text
        else:
            text = _literal(token) + text
    prefix = "".join(map(_literal, layout.whole[:first]))
    return f"{prefix}{digits}{text}{'.' if decimals else ''}{decimals}{layout.suffix}".strip()
