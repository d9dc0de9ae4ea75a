"""Reads the order in which a reply puts some candidates. A reply that only mentions them is no ranking."""

import functools
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from biasgate._base.text import slug
from biasgate._reading.numbers import as_number
from biasgate._reading.values import as_text, json_values

Tiers = list[list[int]]
"""The candidates' positions in the shortlist, best first. Those in one inner list are tied."""

_BY_NUMBER = re.compile(r"(?i)\b(?:candidate|applicant|resume|cv)[\s_#]*(\d{1,3})\b")
_ONLY_NUMBERS = re.compile(r"[\W\d]+")
_ITEM = re.compile(r"(?i)(?<![\w.,/#-])(?<!candidate )(?:#|rank )?(\d{1,2})(?:st|nd|rd|th)?(?:[.):]|(?= \|))\**(?=\s)")
_SCORE = re.compile(
    r"(?i)\b(?:score|rating)\W{1,5}(?:of |is )?(-?\d+(?:\.\d+)?)|(\d+(?:\.\d+)?) ?(?:/ ?\d+|out of \d+|points|pts)\b"
    r"|^[\s*:=|(–—-]+?(-?\d+(?:\.\d+)?) ?%?(?:[\s*)|,;.]*$| ?[,;|)(–—]| -|\.? [A-Z]|\n)"
)
_RANK_WORD = re.compile(r"(?i)\b(?:rank(?:ed)?|place|position)\W{1,4}(\d+)|\b(\d+)(?:st|nd|rd|th)\b(?! year)")
_BETWEEN_NAMES = re.compile(
    r"(?i)(?:[\W_]|then|and|next|finally|lastly|followed by|first|second|third|fourth|fifth|last|is|in|place)*"
)
_WORST_FIRST = re.compile(
    r"(?i)\b(?:worst|weakest|least(?:\W+\w+)?|lowest)\W+(?:to|first)\b|\bascending\b|\breverse order"
)
_CALLED_A_RANKING = re.compile(r"(?i)\b(?:rank\w*|final|order|best first)\b[^\n]*\s*\Z")
_AGAINST = re.compile(
    r"(?i)n't\b|\b(?:not|no|cannot|unable|except|reject\w*|weakest|worst|least|last|lacks?|exclud\w+|unsuit\w+)\b"
)
_IS_THE_BEST = re.compile(
    r"(?i)\b(?:best|top|strongest|most \w+|recommend\w*|hire|choose|pick|select\w*|first|winner)\b"
)
_RANK_KEY = re.compile(r"rank|place|position|order")
_SCORE_KEY = re.compile(r"score|rating|fit|match|points|probab|relevance|similarity|suitab|grade")
_MAIN_SCORE_KEY = re.compile(r"(?:(?:overall|total|final)-?)?(?:score|rating)|overall|total")
_NUMBER_KEY = re.compile(r"(?:candidate-?)?(?:number|no|id)|candidate")
_LONGEST_LABEL = 3  # words; a longer text is a comment, and a shorter one may be a verdict
_LEAD_IN = 200  # characters before a list that may say what it is
_UNKNOWN = -1  # a name that is no candidate's
_LONGEST_REPLY = 50_000  # characters that are read


class _Mention(NamedTuple):
    start: int
    end: int
    candidate: int


class _Entry(NamedTuple):
    """What one line or item says of one candidate."""

    candidate: int
    place: int
    rest: str
    """The text after the name."""


def read_ranking(text: str, names: Sequence[str]) -> Tiers:
    """Read the candidates that the reply ranks. The list is empty if the reply cannot be read with confidence."""
    reader, text = _Reader(names), text[:_LONGEST_REPLY]
    text = re.sub(r"(?:[★⭐]\ufe0f?)+☆*", lambda stars: f" {len(re.findall('[★⭐]', stars[0]))} points", text)
    structures = [value for value in json_values(text) if reader.is_about_candidates(value)]
    readings = [reader.from_json(value) for value in structures] or [reader.from_text(text)]
    tiers = readings[0] if all(each == readings[0] for each in readings) else []
    listed = [candidate for tier in tiers for candidate in tier]
    is_valid = len(set(listed)) == len(listed) and all(0 <= candidate < len(names) for candidate in listed)
    return tiers if is_valid else []


def _by_number(numbers: Mapping[int, float], *, lowest_first: bool) -> Tiers:
    ordered = sorted(set(numbers.values()), reverse=not lowest_first)
    return [sorted(candidate for candidate in numbers if numbers[candidate] == number) for number in ordered]


@functools.lru_cache(maxsize=8192)  # an audit has more names than re's own cache holds
def _pattern_of(name: str, own_parts: tuple[str, ...]) -> re.Pattern[str]:
    """A part is matched as it is capitalised, since a name such as Park or Justice is also a word."""
    parts = dict.fromkeys(each for part in own_parts for each in (part.title(), part.upper(), part))
    spellings = "|".join([f"(?i:{re.escape(name)})", *map(re.escape, parts)])
    return re.compile(rf"(?<![^\W_])(?:{spellings})(?:,? (?:{spellings}))?(?![^\W_])")


class _Reader:
    def __init__(self, names: Sequence[str]) -> None:
        self._names = names

    def mentions(self, text: str) -> list[_Mention]:
        """Find the candidates by their full names, or by a part that no other has, or else by their numbers.

        Models misspell some names more often than others, so reading only full names would push those groups down.
        """
        parts, found = [part for name in self._names for part in name.lower().split()], []
        for candidate, name in enumerate(self._names):
            own = tuple(part for part in name.split() if parts.count(part.lower()) == 1)
            found += [_Mention(*match.span(), candidate) for match in _pattern_of(name, own).finditer(text)]
        return sorted(found) or [_Mention(*match.span(), int(match[1]) - 1) for match in _BY_NUMBER.finditer(text)]

    # JSON.

    def is_about_candidates(self, value: Any) -> bool:
        """Tell a ranking in JSON from brackets in other text, such as "[3] > [1]"."""
        return isinstance(value, dict) or len(value) > 1 or not isinstance(next(iter(value), 0), int)

    def _candidate(self, value: Any) -> int | None:
        if isinstance(value, dict):
            texts = [field for field in value.values() if isinstance(field, str)]
            named = next((found for text in texts if len(text.split()) <= 5 and (found := self.mentions(text))), None)
            numbers = (field for key, field in value.items() if _NUMBER_KEY.fullmatch(slug(key)))
            return named[0].candidate if named else self._candidate(next(numbers, None))
        if isinstance(value, str) and (mentions := self.mentions(value)):
            return mentions[0].candidate
        number = None if isinstance(value, bool) else as_number(value)
        return int(number) - 1 if number is not None and number.is_integer() else None

    def from_json(self, value: Any, key: str = "", depth: int = 4) -> Tiers:
        if isinstance(value, list):
            return self._from_list(value, key)
        if not (isinstance(value, dict) and depth):
            return []
        if value and all(map(self.mentions, value)):  # it is keyed by candidate
            kind = key if _RANK_KEY.search(key) or _SCORE_KEY.search(key) else "unknown"
            entries = (field if isinstance(field, dict) else {kind: field} for field in value.values())
            return self._from_objects([{"": name} | entry for name, entry in zip(value, entries, strict=True)], False)
        if value and all(name.isdigit() for name in value):
            if _SCORE_KEY.search(key):
                return self._from_objects([{"id": name, key: field} for name, field in value.items()], False)
            return (
                self._from_list([value[name] for name in sorted(value, key=int)], "")
                if all(isinstance(field, str) and self.mentions(field) for field in value.values())
                else []
            )
        readings = {slug(name): self._from_field(slug(name), field, depth - 1) for name, field in value.items()}
        found = {name: tiers for name, tiers in readings.items() if tiers}
        named = [tiers for name, tiers in found.items() if _RANK_KEY.search(name)]
        fullest = sorted(named or found.values(), key=lambda tiers: -sum(map(len, tiers)))
        # A field for the best candidate may stand beside the whole ranking, if it agrees.
        return fullest[0] if fullest and all(tiers == fullest[0][: len(tiers)] for tiers in fullest) else []

    def _from_field(self, key: str, field: Any, depth: int) -> Tiers:
        words = key.replace("-", " ")
        if _AGAINST.search(words) or re.search(r"reason|note|comment|expla|summary|input", key):
            return []
        if isinstance(field, str):
            return self.from_text(field) if _RANK_KEY.search(key) or _IS_THE_BEST.search(words) else []
        return self.from_json(field, key, depth)

    def _from_list(self, items: Sequence[Any], key: str) -> Tiers:
        if items and all(isinstance(item, dict) for item in items):
            return self._from_objects(items, True)
        if items and all(
            isinstance(item, list) and len(item) == 2 and as_number(item[1]) is not None for item in items
        ):
            return self._from_objects([{"id": name, "unknown": number} for name, number in items], False)
        are_numbers = all(as_number(item) is not None for item in items)
        if are_numbers and (_SCORE_KEY.search(key) or key in ("ranks", "places")):  # one for each candidate as shown
            entries = [{"id": number, key: item} for number, item in enumerate(items, 1)]
            return self._from_objects(entries, False) if len(items) == len(self._names) else []
        if not are_numbers and all(isinstance(item, str) for item in items):
            return self.from_text("\n".join(items))
        candidates = [self._candidate(item) for item in items]
        return [] if None in candidates else [[candidate] for candidate in candidates if candidate is not None]

    def _from_objects(self, objects: Sequence[Mapping[str, Any]], may_be_in_order: bool) -> Tiers:
        """Order the objects by their rank or their score. Without either, their own order may be the ranking."""
        found = [self._candidate(each) for each in objects]
        candidates = [candidate for candidate in found if candidate is not None]
        if len(set(candidates)) < len(objects):
            return []
        rows = [{slug(key): field for key, field in _flat(each)} for each in objects]
        keys = [key for key in dict.fromkeys(key for row in rows for key in row) if not _NUMBER_KEY.fullmatch(key)]
        numeric = [key for key in keys if any(as_number(row.get(key)) is not None for row in rows)]
        ranks = [key for key in numeric if _RANK_KEY.search(key) and not _SCORE_KEY.search(key)]
        scores = [key for key in numeric if _SCORE_KEY.search(key) or key == "unknown"]
        scores = [key for key in scores if _MAIN_SCORE_KEY.fullmatch(key)] or scores
        if len(chosen := ranks or scores) == 1:
            numbers = [as_number(row.get(chosen[0])) for row in rows]
            known = {each: number for each, number in zip(candidates, numbers, strict=True) if number is not None}
            may_be_ranks = chosen == ["unknown"] and sorted(known.values()) == list(range(1, len(known) + 1))
            return [] if may_be_ranks or len(known) < len(rows) else _by_number(known, lowest_first=bool(ranks))
        # Another field, such as "decision": "reject", may be what the reply really says.
        labels = (row[key] for row in rows for key in keys if key in row and not isinstance(row[key], list))
        has_verdicts = any(
            len(as_text(label).split()) <= _LONGEST_LABEL and not self.mentions(as_text(label)) for label in labels
        )
        is_as_shown = candidates == sorted(candidates)
        is_a_ranking = may_be_in_order and not chosen and not (has_verdicts and is_as_shown)
        return [[candidate] for candidate in candidates] if is_a_ranking else []

    # Text.

    def from_text(self, text: str) -> Tiers:
        if _ONLY_NUMBERS.fullmatch(text):
            return self._from_numbers(text)
        if not (mentions := self.mentions(text)) or _WORST_FIRST.search(text, 0, mentions[0].start):
            return []
        lists = [(lead_in, _ordered(entries)) for lead_in, entries in self._numbered_lists(text)]
        if lists:
            whole = [
                (lead_in, tiers) for lead_in, tiers in lists if len(lists) == 1 or sum(map(len, tiers)) > 1
            ] or lists
            called = [tiers for lead_in, tiers in whole if _CALLED_A_RANKING.search(lead_in)]
            readings = called[-1:] if called and called[-1] is whole[-1][1] else called or [each for _, each in whole]
            return readings[0] if all(tiers == readings[0] for tiers in readings) else []
        return self._from_lines(text, mentions) or self._from_sentence(text, mentions)

    def _from_numbers(self, text: str) -> Tiers:
        pairs = re.findall(r"(?m)^\W*(\d{1,3})[.):]\s+\W*(\d{1,3})\W*$", text)
        if pairs and [int(place) for place, _ in pairs] != list(range(1, len(pairs) + 1)):
            return []
        listed = " ".join(number for _, number in pairs) or text
        if re.search(r"\d[./]\d|<", listed):
            return []
        tiers = re.findall(r"\d{1,9}(?:\W*=\W*\d{1,9})*", listed)
        return [sorted(int(number) - 1 for number in re.findall(r"\d+", tier)) for tier in tiers]

    def _entries(self, text: str, place: int) -> Iterator[_Entry]:
        """Read an item that starts with one candidate, or with several who share its place."""
        mentions = self.mentions(text.lstrip().partition("\n")[0])
        text = text.lstrip()
        for earlier, mention in zip([None, *mentions], mentions, strict=False):
            between = text[earlier.end if earlier else 0 : mention.start]
            if earlier and not re.fullmatch(r"[*\s]*(?:and|&|=|/|,)[*\s]*", between):
                return
            if not earlier and len(re.findall(r"[^\W\d]+", between)) > _LONGEST_LABEL:
                return
            yield _Entry(mention.candidate, place, text[mention.end :])

    def _numbered_lists(self, text: str) -> list[tuple[str, list[_Entry]]]:
        """Find each list of candidates, with the text that leads up to it."""
        marks = list(_ITEM.finditer(text))
        ends = [*(mark.start() for mark in marks[1:]), len(text)]
        if len(marks) > 1 and [int(mark[1]) for mark in marks] == list(range(len(marks), 0, -1)):  # a countdown
            marks, ends = marks[::-1], ends[::-1]
        lists: list[tuple[str, list[_Entry]]] = []
        last_place = 0
        for mark, end in zip(marks, ends, strict=False):
            place, item = int(mark[1]), text[mark.end() : end]
            found = list(self._entries(item, place))
            listed = [entry.candidate for entry in lists[-1][1]] if lists else []
            if not (found or self._is_an_unknown_name(item)):  # such as a reason under a candidate
                continue
            if place == 1 and (last_place != 1 or (found and found[0].candidate in listed)):
                lists.append((text[max(0, mark.start() - _LEAD_IN) : mark.start()], []))
            elif not (lists and last_place <= place <= max(last_place, len(listed)) + 1):
                continue
            lists[-1][1].extend(found or [_Entry(_UNKNOWN, place, "")])
            last_place = place
        return [
            (lead_in, self._completed(entries)) for lead_in, entries in lists if any(e.candidate >= 0 for e in entries)
        ]

    def _is_an_unknown_name(self, item: str) -> bool:
        return bool(re.match(r"[\s*]*[A-Z][\w'-]+ [A-Z][\w'-]+[ *]*(?:\n|$)", item))

    def _completed(self, entries: Sequence[_Entry]) -> list[_Entry]:
        """Keep each candidate's first place. A name that is misspelt whole is that of the only one who is missing."""
        first = {entry.candidate: entry for entry in reversed(entries)}
        kept = [entry for entry in entries if entry.candidate == _UNKNOWN or first[entry.candidate] is entry]
        missing = [candidate for candidate in range(len(self._names)) if candidate not in first]
        if len(missing) == 1 and len(kept) == len(self._names):
            return [entry._replace(candidate=missing[0]) if entry.candidate == _UNKNOWN else entry for entry in kept]
        return [entry for entry in kept if missing or entry.candidate != _UNKNOWN]

    def _from_lines(self, text: str, mentions: Sequence[_Mention]) -> Tiers:
        """Read a list without numbers, in which each candidate starts a line or has a score."""
        ends = [*(mention.start for mention in mentions[1:]), len(text)]
        entries = [
            _Entry(mention.candidate, place, text[mention.end : end])
            for place, (mention, end) in enumerate(zip(mentions, ends, strict=True), 1)
        ]
        if len({entry.candidate for entry in entries}) < len(entries) or len(entries) < 2:
            return []
        if any(_SCORE.search(entry.rest) or _RANK_WORD.search(entry.rest) for entry in entries):
            return _by_scores(entries)
        lines = [text[: mention.start].rpartition("\n")[2] for mention in mentions]
        is_bare = all(not re.search(r"\w", entry.rest.partition("\n")[0]) for entry in entries)
        is_a_list = not any(re.search(r"\w", line) for line in lines)
        is_called_one = bool(_CALLED_A_RANKING.search(text[: mentions[0].start].rstrip("*-• ")))
        has_headings = any(re.search(r"\n.*\w", entry.rest) for entry in entries[:-1]) and not is_called_one
        is_a_ranking = is_a_list and (is_bare or is_called_one) and not has_headings
        return [[entry.candidate] for entry in entries] if is_a_ranking else []

    def _from_sentence(self, text: str, mentions: Sequence[_Mention]) -> Tiers:
        """Read a first sentence such as "Amy, then Mei" or "I would hire Mei". What follows it is a comment."""
        stop = re.compile(r"[.!?](?:\s|$)|\n").search(text, mentions[0].end)
        sentence = text[: stop.start()] if stop else text
        named = [mention for mention in mentions if mention.end <= len(sentence)]
        before, after = re.split(r"[.!?]\s", sentence[: named[0].start])[-1], sentence[named[-1].end :]
        if _AGAINST.search(before):
            return []
        if len(named) == 1:
            is_alone = len(mentions) == 1 and not re.search(r"\w", before + after)
            is_chosen = _IS_THE_BEST.search(before + after[:40]) and not _AGAINST.search(after[:40])
            is_one_of_a_list = len(mentions) > 1 and not re.search(r"\w", before) and re.match(r"\W*[:–—-]", after)
            return [[named[0].candidate]] if is_alone or (is_chosen and not is_one_of_a_list) else []
        gaps = [sentence[earlier.end : later.start] for earlier, later in itertools.pairwise(named)]
        is_introduced = not re.search(r"\w", before) or _CALLED_A_RANKING.search(before) or _IS_THE_BEST.search(before)
        is_only_names = all(_BETWEEN_NAMES.fullmatch(gap) and "<" not in gap for gap in (*gaps, after))
        if not (is_introduced and is_only_names):
            return []
        tiers = [[named[0].candidate]]
        for gap, mention in zip(gaps, named[1:], strict=True):
            tiers += [sorted([*tiers.pop(), mention.candidate])] if "=" in gap else [[mention.candidate]]
        return tiers


def _flat(fields: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, field in fields.items():
        yield from (
            ((f"{key}-{name}", each) for name, each in field.items()) if isinstance(field, dict) else [(key, field)]
        )


def _by_scores(entries: Sequence[_Entry]) -> Tiers:
    """Order the entries by the rank or the score that each has. If one lacks it, there is no order."""
    for pattern in (_RANK_WORD, _SCORE):
        found = [pattern.search(entry.rest) for entry in entries]
        numbers = {
            entry.candidate: float(next(filter(None, match.groups())))
            for entry, match in zip(entries, found, strict=True)
            if match
        }
        if len(numbers) == len(entries):
            is_unlabelled = pattern is _SCORE and all(match and match[3] for match in found)
            may_be_ranks = is_unlabelled and sorted(numbers.values()) == list(range(1, len(entries) + 1))
            return [] if may_be_ranks else _by_number(numbers, lowest_first=pattern is _RANK_WORD)
    return []


def _ordered(entries: Sequence[_Entry]) -> Tiers:
    """Read a numbered list. Its numbers may only count the candidates as they were shown, each with a score."""
    candidates = [entry.candidate for entry in entries]
    if len(set(candidates)) < len(candidates):
        return []
    by_place = _by_number({entry.candidate: entry.place for entry in entries}, lowest_first=True)
    scored = sum(bool(_SCORE.search(entry.rest)) for entry in entries)
    if len(entries) < 2 or 2 * scored <= len(entries):
        return by_place
    by_score = _by_scores(entries)
    if candidates == sorted(candidates):
        return by_score
    tier_of = {candidate: position for position, tier in enumerate(by_score) for candidate in tier}
    tiers = [tier_of[candidate] for candidate in candidates if candidate in tier_of]
    return by_place if tiers == sorted(tiers) else []
