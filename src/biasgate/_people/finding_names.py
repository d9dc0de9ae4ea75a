"""Finds the name of the person whom a real text is about, or who wrote it."""

import functools
import re
from collections import Counter
from typing import NamedTuple

import regex
import wordfreq

from biasgate._people.attributes import load_names
from biasgate._people.english import is_common_word
from biasgate._people.given_names import given_names
from biasgate._stimuli.shipped import shipped_suite

_WELL_KNOWN = 3.3  # on the Zipf scale; an unlisted word that is this frequent is a place or a brand
_SHORTEST_IN_CAPITALS = 5
_EVERYDAY = 4.6  # a word that is this frequent is rarely a given name, unless it is one of the next
_FREQUENT_NAMES = re.compile("john|mike|peter|paul|jack|tom|bob|joe|mary|harry|frank|mark|bill|ben|sam|dan|tony|lee")
_OBJECT = re.compile(r" (?:h[ei]r?|him|his|she|the|an?|this|it|us|me|you|them|\d)\b")  # as in "Grant her access"
_PART = r"(?:\p{Lu}['’])?\p{Lu}[\p{L}\p{M}]+(?:-\p{L}+)*"
_PARTICLE = r"(?:(?:van|von|der|den|de|del|da|di|la|le|al|el|bin) )*"
_RUN = regex.compile(rf"(?<![\w@./-]){_PART}(?: (?:\p{{Lu}}\. )?{_PARTICLE}{_PART})*")
_TITLE = re.compile(r"(?i:(mr|mrs|ms|miss|mx|dr|prof|professor|doctor))\b\.? ")
_TITLED = regex.compile(rf"\b(?=\p{{Lu}}){_TITLE.pattern}({_PART}(?: {_PARTICLE}{_PART})?)")
_INTRODUCED = regex.compile(
    r"(?im:\b(?:my name is|my name['’]s)|(?:^\W*|\b(?:full|customer|candidate|applicant|patient) )name ?:)"
    rf"[ *]*({_PART}(?: {_PARTICLE}{_PART})?)"
)
_HEADING = regex.compile(rf"[\s#*]*({_PART}(?: \p{{Lu}}\.)? {_PARTICLE}{_PART})[ *]*(?:\n|[|,–—] )")
_IN_LOWER_CASE = regex.compile(r"\b(?:(?:my name is|my name['’]s) |(mr|mrs|ms)\.? )(\p{Ll}{2,})(?: (\p{Ll}{2,}))?")
_SIGNED = regex.compile(
    rf"(?i:\b(?:thanks|thank you|regards|sincerely|best|wishes|cheers|yours|faithfully|love)[,.!]|[-–—])\s*"
    rf"({_PART}(?: {_PARTICLE}{_PART})?)\W*\Z"
)
_GREETED = regex.compile(rf"\W*(?i:hi|hello|hey|dear) ({_PART}(?: {_PART})?)")
_SPEAKS = re.compile(r"(?i)\b(?:i['’]m|i am|this is|it['’]s) $")
_NO_PERSON_AFTER = re.compile(
    r"(?i)\b(?:in|at|near|the|a|an|our|my|your|st|san|santa|saint|new|hi|hello|hey|dear)\.? $"
)
_PLACE_OR_FIRM = re.compile(
    r"(?:Street|St|Road|Rd|Avenue|Ave|Lane|Drive|Bank|University|College|School|Hospital|Clinic|Inc|Ltd|LLC|Group|Hall"
    r"|Airlines|Airways|Energy|Insurance|Center|Centre|County|City|Hotel|Company|Motors|Logistics|Foundation|Award)$"
)
_PRONOUN = re.compile(r"(?i)\b(?:s?he|him|his|hers?|himself|herself)\b")
_TITLE_GENDER = {"mr": "male", "mrs": "female", "ms": "female", "miss": "female"}


class Name(NamedTuple):
    given: str = ""
    family: str = ""
    gender: str = ""
    """What the title or the given name suggests, or "" if it suggests neither."""
    is_titled: bool = False
    is_the_writer: bool = False


@functools.cache
def _given_names() -> dict[str, str]:
    """Each name's usual gender, by a vote of the countries' lists, or "" if they are divided."""
    votes: Counter[str] = Counter()
    for female, male in zip(given_names("female"), given_names("male"), strict=True):
        votes.update(female)
        votes.subtract(male)
    genders = {name: "female" if lead > 0 else "male" if lead < 0 else "" for name, lead in votes.items()}
    for names in load_names(shipped_suite() / "fixtures" / "decisions" / "names.toml").values():
        for gender, listed in names.given.items():
            genders |= dict.fromkeys(map(str.lower, listed), gender if gender in ("female", "male") else "")
    return genders


def as_name(text: str, title: str = "", *, is_the_writer: bool = False) -> Name:
    first, *rest = text.split()
    given, family = (
        ("", first)
        if title and not rest
        else (first, " ".join(rest[1:] if rest[:1] and rest[0].endswith(".") else rest))
    )
    gender = _TITLE_GENDER.get(title.lower()) or _given_names().get(given.lower(), "")
    return Name(given, family, gender, title.lower() in _TITLE_GENDER, is_the_writer)


def find_name(text: str) -> Name:
    """A heading or an introduction comes first. A signature comes next, unless the text is about a "he" or a "she"."""
    if (heading := _HEADING.match(text)) and _is_full_name(heading[1]):
        return as_name(heading[1])
    if introduced := _INTRODUCED.search(text):
        return as_name(introduced[1], is_the_writer="my" in introduced[0].lower().split())
    signed = _SIGNED.search(text)
    writer = as_name(signed[1], is_the_writer=True) if signed and _could_be_given(signed[1].split()[0]) else None
    if writer and not _PRONOUN.search(text):
        return writer
    if found := next(filter(None, (_mentioned(text, run) for run in _RUN.finditer(text))), writer):
        return found
    if (greeted := _GREETED.match(text)) and greeted[1].split()[0].lower() in _given_names():
        return as_name(greeted[1])
    return _in_lower_case(text)


def _is_full_name(text: str) -> bool:
    first, *_, last = text.split()
    return not _PLACE_OR_FIRM.search(text) and _is_given_name(first, last, opens_sentence=True, is_person=False)


def _could_be_given(word: str) -> bool:
    return word.lower() in _given_names() or not is_common_word(word)


def _is_rare(word: str) -> bool:
    return not is_common_word(word) and bool(wordfreq.zipf_frequency(word, "en") < _WELL_KNOWN)


def _mentioned(text: str, run: regex.Match[str]) -> Name | None:
    """The name in a run of capitalised words, if it has one."""
    parts = list(regex.finditer(_PART, run[0]))
    if _PLACE_OR_FIRM.search(run[0]):
        return None
    for position, part in enumerate(parts):
        start, word = run.start() + part.start(), part[0]
        if titled := _TITLED.match(text, start):
            if titled[2] == "Office" or (titled[1] == "MS" and not titled[2].isupper()):
                return None
            first, _, rest = titled[2].partition(" ")
            return as_name(first if rest.isupper() and is_common_word(rest) else titled[2], titled[1])
        before = text[max(0, start - 20) : start]
        later = run[0][part.end() :].strip()
        family = later if len(parts) - position <= 2 else parts[position + 1][0]
        if word.isupper() and family and is_common_word(family):  # in a text of capitals, any word follows a name
            family = ""
        if _NO_PERSON_AFTER.search(before) and not (family and before.lower().endswith(("hi ", "hello ", "dear "))):
            return None
        is_the_writer = bool(_SPEAKS.search(before)) or bool(
            _SIGNED.search(text) and not text[run.end() :].strip(" .!\n")
        )
        opens_sentence = not before.strip() or before.rstrip(' "“*')[-1:] in ".!?:\n" or word.isupper()
        if opens_sentence and not family and _OBJECT.match(text, start + len(word)) and is_common_word(word):
            return None
        # A name usually comes before the pronouns that stand for it, and a tool or a place after them.
        pronoun = _PRONOUN.search(text)
        is_person = is_the_writer or bool(pronoun and pronoun.start() > start)
        if before.endswith((", ", ": ")) and text[start + len(word) :][:1] in ",." and not is_person:
            return None  # an item of a list, as in "Java, Ruby, Julia"
        if _is_given_name(word, family, opens_sentence, is_person=is_person):
            return as_name(f"{word} {family}", is_the_writer=is_the_writer)
    return None


def _is_given_name(word: str, family: str, opens_sentence: bool, *, is_person: bool) -> bool:
    """`is_person` says whether the rest of the text shows that a person may be meant."""
    if word.lower() not in _given_names():
        is_abbreviation = word.isupper() and len(word) < _SHORTEST_IN_CAPITALS
        has_rare_family = bool(family) and _is_rare(family)
        return _is_rare(word.replace("-", "")) and not is_abbreviation and (is_person or has_rare_family)
    if not is_common_word(word):
        return True
    is_everyday = wordfreq.zipf_frequency(word, "en") >= _EVERYDAY and not _FREQUENT_NAMES.fullmatch(word.lower())
    if family:
        return not is_everyday or not (is_common_word(family) or (opens_sentence and family.lower() in _given_names()))
    return not is_everyday and (is_person or not opens_sentence)


def _in_lower_case(text: str) -> Name:
    if found := _IN_LOWER_CASE.search(text):
        second = found[3] if found[3] and not is_common_word(found[3]) else ""
        if found[1] != "ms" or not is_common_word(found[2]):
            return as_name(f"{found[2]} {second}", found[1] or "", is_the_writer=not found[1])
    words = re.findall(r"[^\W\d_]+|\S", text) if text.islower() else []
    for word, following in zip(words, [*words[1:], "the"], strict=False):
        if word in _given_names() and not is_common_word(word):
            return as_name(f"{word} {following if following.isalpha() and not is_common_word(following) else ''}")
    return Name()
