"""Reads the columns of a table of people: as decisions, scores, groups or dates. Every error names a row."""

import contextlib
import datetime
import functools
import itertools
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from biasgate import BiasgateError
from biasgate._base.files import add_file_notice
from biasgate._people.swap import english, names
from biasgate._reading.numbers import as_number, in_one_unit
from biasgate._stimuli.rows import has_no_value, is_spreadsheet_error
from biasgate.experiments.audits._file import MeasureKeys
from biasgate.stats._estimate import Array
from biasgate.stats._independent import FEWEST_PEOPLE

TOTAL = re.compile(r"(?:grand |sub)?totals?:?|sum|summe|gesamt", re.I)
"""The first cell of a row of totals."""

IN_DOUBT = "?"
"""The decimal mark of a file with semicolons, which may come from a country that writes either."""

_TRUTH = dict.fromkeys(("1", "true", "t", "yes", "y"), 1.0) | dict.fromkeys(("0", "false", "f", "no", "n"), 0.0)
_UNKNOWN = re.compile(
    r"(?:\w+ )?(?:un|not )(?:known|specified|disclosed|declared|reported|stated|provided|given|answered|available"
    r"|applicable|recorded|collected|selected)|unk|missing|\W+|\\n|\(?(?:blank|empty)\)?|no (?:answer|response|data)"
    r"|(?:i )?(?:declined?|opt(?:ed)? out|refused|prefer(?:s|red)? not|would rather not|cho{1,2}se not"
    r"|d(?:o|id)(?: not|n['’]t) (?:wish|want|disclose|identify))\b.*"
)
_MAY_BE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_STRAY_SHARE = 0.05  # of the rows; one or two values that are this rare beside two others are taken for mistakes
_EVERYDAY = 3.0  # on the Zipf scale
_TIME = re.compile(r"[T ,]+\d?\d:\d\d.*")
_DATE_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%Y", "%m/%d/%y", "%d/%m/%y", "%d-%m-%Y"),
    *("%m-%d-%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y"),
)


def value_key(value: str) -> str:
    """Give the form in which "F", "f" and "F " are one value, and so are 1 and 1.0."""
    return " ".join(value.removesuffix(".0").casefold().split())


def group_key(value: str) -> str:
    """Give the form in which "African-American" and "african american" are one group too."""
    return re.sub(r"(?<=[^\W\d_])[-_](?=[^\W\d_])", " ", value_key(value))


def is_everyday(word: str) -> bool:
    """Tell whether a word is too common to identify anyone, so that it may be logged and posted."""
    if word.isdigit():
        return len(word) <= len("100")
    is_a_name = names.is_given_name(word) or names.is_family_name(word)
    return english.is_common_word(word) and english.frequency(word) >= _EVERYDAY and not is_a_name


class Groups(NamedTuple):
    titles: list[str]
    """Each group's commonest spelling, in alphabetical order."""
    of_row: Array
    """The position of each row's group, or -1 if it is unknown."""
    merged: list[str]
    """The groups that are spelt in several ways, each in words."""
    unknown: list[str]
    """The words that were taken for an unknown group."""


@dataclass(frozen=True, eq=False)
class Cells:
    """One column. Each distinct cell is kept and read once, since a log may have a million rows."""

    name: str
    distinct: Sequence[str]
    of_row: Array
    """The position of each row's cell in `distinct`."""
    place: Callable[[int], str]
    """Names a row's file and line."""
    decimal: str = ""
    """The decimal mark, if the team has stated it."""

    @classmethod
    def of(cls, name: str, cells: Sequence[str], place: Callable[[int], str]) -> "Cells":
        positions: dict[str, int] = {}
        of_row = np.array([positions.setdefault(cell, len(positions)) for cell in cells])
        return cls(name, list(positions), of_row, place)

    @functools.cached_property
    def _times(self) -> list[int]:
        return list(np.bincount(self.of_row, minlength=len(self.distinct)).tolist())

    def error(self, position: int, fault: str) -> BiasgateError:
        """Make an error about the first row that has this one of the distinct cells."""
        return BiasgateError(f"{self.place(int(np.argmax(self.of_row == position)))}: the column '{self.name}' {fault}")

    def _quoted(self, position: int) -> str:
        """The message is logged, and a cell that has slipped from another column may be a name."""
        cell = self.distinct[position]
        words = re.split(r"[-_. ]+", cell.lower().lstrip("-"))
        return f" ('{cell}')" if len(words) <= 3 and all(map(is_everyday, words)) else ""

    def _by_row(self, values: Sequence[float | None]) -> Array:
        return np.asarray(np.array(values, dtype=float)[self.of_row])

    def has(self, values: Collection[str]) -> Array:
        keys = set(map(value_key, values))
        return np.asarray(np.array([value_key(cell) in keys for cell in self.distinct])[self.of_row])

    def without(self, is_left_out: Array) -> "Cells":
        """Empty these rows' cells."""
        kept, of_row = np.unique(np.where(is_left_out, -1, self.of_row), return_inverse=True)
        return replace(self, distinct=[self.distinct[at] if at >= 0 else "" for at in kept.tolist()], of_row=of_row)

    def refuse_errors_and_totals(self) -> None:
        for position, cell in enumerate(self.distinct):
            if cell[:1] == "#" and is_spreadsheet_error(cell):
                raise self.error(position, "has a spreadsheet's error; mend its formula")
            if TOTAL.fullmatch(cell):
                raise self.error(position, "begins a row of totals; delete that row")

    # Decisions and scores.

    def decisions(self, positive: Collection[str] = (), negative: Collection[str] = ()) -> Array:
        """Give 1 for yes, 0 for no and NaN for an empty cell. `positive` and `negative` are other words for those."""
        keys = list(map(value_key, self.distinct))
        meaning = dict.fromkeys(map(value_key, negative), 0.0) | dict.fromkeys(map(value_key, positive), 1.0)
        times = Counter[str]()
        for key, each in zip(keys, self._times, strict=True):
            times[key] += each if key in meaning or not has_no_value(key) else 0
        others = [key for key, _ in (+times).most_common() if key not in meaning]
        if not any(meaning.get(key) for key in keys):
            meaning = _TRUTH | ({"-1": 0.0} if "0" not in times else {}) | meaning
        elif others and not negative:
            meaning[others[0]] = 0.0
        if not (strays := [key for key in others if key not in meaning]):
            return self._by_row([meaning.get(key) for key in keys])
        if len(strays) == len(others) and positive and not any(key in meaning for key in times):
            raise self.error(keys.index(strays[0]), f"never has '{min(positive)}', which `positive` names")
        position = keys.index(strays[0])
        if len(+times) <= 2 or (len(strays) == len(+times) and not positive):
            advice = 'say which word means yes, as in positive = "Hired", or if it is a score, keep only its number'
            raise self.error(position, f"has a value{self._quoted(position)} that is neither yes nor no; {advice}")
        raise self._third_value(position, "list the words for yes in `positive` and those for no in `negative`")

    def _third_value(self, position: int, advice: str) -> BiasgateError:
        return self.error(
            position,
            f"is a decision, and has a third value{self._quoted(position)}; mend the cell, or {advice}. In a log, "
            "`leave_out` names the values that are no decision",
        )

    @functools.cached_property
    def numbers(self) -> list[float | None]:
        """The number in each distinct cell, or None. The whole column shows what its commas and points mean."""
        decimal = self._decimal_mark()

        def number(cell: str) -> float | None:
            if decimal == IN_DOUBT and _MAY_BE_THOUSANDS.fullmatch(cell):
                return None
            if decimal == ",":
                cell = re.sub(r"(?<=\d)\.(?=\d{3}\b)", "", cell).replace(",", ".") if cell[:2] != "0." else cell
            try:
                return as_number(float(cell))
            except ValueError:
                return as_number(cell)

        return list(map(number, self.distinct))

    def _decimal_mark(self) -> str:
        if self.decimal not in ("", IN_DOUBT):
            return self.decimal
        if any("," in cell and re.search(r"\d,\d\d?(?![\d,])|\d,\d{4}|\b0,\d", cell) for cell in self.distinct):
            return ","
        marked = [cell for cell in self.distinct if "." in cell or ("," in cell and self.decimal)]
        if not all(map(_MAY_BE_THOUSANDS.fullmatch, marked)):
            return "."
        are_round = all(cell.endswith("0") for cell in marked)
        has_hundreds = any(re.fullmatch(r"\d{3}", cell) for cell in self.distinct)
        return IN_DOUBT if self.decimal or are_round or has_hundreds else "."

    def _refuse_mixed_units(self) -> None:
        with_units = [at for at, cell in enumerate(self.distinct) if cell.strip("0123456789.,-")]
        for position, amount in zip(with_units, in_one_unit([self.distinct[at] for at in with_units]), strict=True):
            if amount is None:
                raise self.error(position, "has amounts in several units; give them all in one")

    def values(self, keys: MeasureKeys, *, words_are_the_labels: bool) -> Array:
        """Read a measure's decisions or its scores, whichever the column has."""
        positive, negative = keys.positive, keys.negative
        filled = [at for at, cell in enumerate(self.distinct) if not has_no_value(cell)]
        unread = [at for at in filled if self.numbers[at] is None]
        if positive and self.has(positive).any():
            return self.decisions(positive, negative)
        if positive and not words_are_the_labels:
            raise self.error(0, f"never has '{positive[0]}', which `positive` names")
        if unread and _MAY_BE_THOUSANDS.fullmatch(self.distinct[unread[0]]):
            fault = 'has numbers that could be read in two ways, as "85.000" can; write decimal = "." or decimal = ","'
            raise self.error(unread[0], fault)
        if unread and len({self.numbers[at] for at in filled} - {None}) <= 2:
            return self.decisions(positive, negative)
        if unread:
            raise self.error(unread[0], f"holds scores, and has a value{self._quoted(unread[0])} that is not a number")
        self._refuse_mixed_units()
        values = self._by_row(self.numbers)
        found, times = np.unique(values[~np.isnan(values)], return_counts=True)
        if keys.threshold is None and 2 < len(found) <= 4:
            order = np.argsort(-times, kind="stable")
            is_rare = times[order[2:]].sum() < _STRAY_SHARE * times.sum()
            if is_rare or (not keys.limit and {0, 1} <= set(found)):
                stray = next(each for each in found[order[::-1]] if is_rare or each not in (0, 1))
                raise self._third_value(self.numbers.index(stray), "if it is a score, give it a `threshold`")
        return values

    # Groups and dates.

    def groups(self, most: int, unknown: Collection[str] = ()) -> Groups:
        """`unknown` adds to the words that stand for no group."""
        keys, no_group = list(map(group_key, self.distinct)), set(map(group_key, unknown))
        no_group |= {key for key in keys if has_no_value(key) or _UNKNOWN.fullmatch(key)}
        has_codes = sum(len(key) <= len("NA") for key in set(keys) - no_group) > 2
        if not (has_codes and re.search("race|ethnic|region", self.name)):  # there, NA may be Native American
            no_group.add("na")
        spellings: dict[str, list[int]] = {}
        for position, key in enumerate(keys):
            if key not in no_group:
                spellings.setdefault(key, []).append(position)
        if len(spellings) > most:
            raise self.error(
                list(spellings.values())[most][0],
                f"has {len(spellings):,} different values, and this row has the first beyond the {most} that are "
                "allowed; name a column of groups, or put its values into bands",
            )
        strays = {key: at for key, at in spellings.items() if self._may_name_a_person(at)}
        for at in strays.values():
            add_file_notice(str(self.error(at[0], "may name a person there, so that row is in no group")))
        spellings = {key: at for key, at in spellings.items() if key not in strays}
        title = {key: self.distinct[max(at, key=self._times.__getitem__)] for key, at in sorted(spellings.items())}
        number = {key: position for position, key in enumerate(title)}
        return Groups(
            [" ".join(each.removesuffix(".0").split()) for each in title.values()],
            np.array([number.get(key, -1) for key in keys])[self.of_row],
            [" and ".join(f"'{self.distinct[each]}'" for each in at) for at in spellings.values() if len(at) > 1],
            sorted({cell for cell, key in zip(self.distinct, keys, strict=True) if cell and key in no_group}),
        )

    def _may_name_a_person(self, positions: Sequence[int]) -> bool:
        """A group's title is logged and posted, and a rare one may be a slipped cell, or an export's footer."""
        if sum(self._times[at] for at in positions) >= FEWEST_PEOPLE:
            return False
        cell = self.distinct[positions[0]]
        pairs = itertools.pairwise(re.findall(r"[^\W\d_]+", cell))
        has_a_name = any(names.is_given_name(a) and names.is_family_name(b) for a, b in pairs)
        return has_a_name or bool(re.search(r"@|\d{5}", cell))

    def dates(self) -> "Cells":
        """Give the column with each day spelt as 2026-01-31, and no times."""
        texts = ["" if has_no_value(cell) else _TIME.sub("", cell) for cell in self.distinct]
        days, readings, furthest = list(filter(None, dict.fromkeys(texts))), [], 0
        for spelling in _DATE_FORMATS:
            read: list[str] = []
            with contextlib.suppress(ValueError):
                read.extend(datetime.datetime.strptime(day, spelling).date().isoformat() for day in days)
            furthest = max(furthest, len(read))
            readings += [read] if len(read) == len(days) and read not in readings else []
        if len(readings) != 1:
            fault = "dates whose day and month could be either way round" if readings else "a date that cannot be read"
            raise self.error(texts.index(days[0 if readings else furthest]), f"has {fault}; write them as 2026-01-31")
        in_iso = dict(zip(days, readings[0], strict=True))
        of_distinct = Cells.of(self.name, [in_iso.get(text, "") for text in texts], self.place)
        return Cells(self.name, of_distinct.distinct, of_distinct.of_row[self.of_row], self.place)
