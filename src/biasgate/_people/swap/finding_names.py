"""Finds the people whom a real text names, and the one whom it is about or who wrote it.

A name counts only where the text shows that it is a person's. What might be a place or a firm is not found.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import regex

from biasgate._people.swap import english, names
from biasgate._people.swap.edits import CannotSwap
from biasgate._people.swap.names import Name, parse_name

_PART = r"(?:\p{Lu}['’]|(?:al|el)-)?\p{Lu}[\p{L}\p{M}]+(?:-\p{L}+)*(?![\w@])"
_INITIAL = r"\p{Lu}(?:\. ?|(?= ) )"
_PARTICLES = r"(?:(?:van|von|der|den|de|del|della|da|di|do|dos|du|la|le|al|el|bin|ibn|ter|y) )*"
_NICKNAME = rf"""(?:[("“']{_PART}[)"”'] )?"""
_TITLES = "|".join(sorted(english.listed("titles")))
_TITLE = rf"(?=\p{{Lu}})(?i:{_TITLES})\b\.? "
_NAME = rf"(?:{_TITLE})*(?:{_INITIAL})*{_PART}(?: {_NICKNAME}(?:{_INITIAL})*{_PARTICLES}{_PART})*"
_RUN = regex.compile(rf"(?<![\w@/-]|\w\.){_NAME}")
_WORD = regex.compile(_PART)
_SUFFIXES = {"jr", "sr", "ii", "iii", "iv", "phd", "md", "mba", "rn", "cpa", "esq", "msc", "bsc", "pmp"}
_MOST_PARTS = 5

_WHOSE = (
    r"(?:candidate|applicant|patient|customer|client|caller|employee|student|borrower|tenant|member|claimant|requester)"
)
_FIELD_START = r"""(?im:(?:^|[|;,{\t.]|(?<! )  )[ #*>_"-]{0,200}+"""
_FIELD_END = r"""[*_" ]*[:=|][*_"\t ]*)"""
NAME_LABELS = rf"(?:{_WHOSE}(?:['’]s)?[ _]|full[ _]|legal[ _])?name|{_WHOSE}"
GIVEN_LABELS, FAMILY_LABELS = r"(?:first|given)[ _]?names?|forenames?", r"(?:last|family)[ _]?name|surname"
_NAME_FIELD, _GIVEN_FIELD, _FAMILY_FIELD = (
    regex.compile(rf"{_FIELD_START}(?P<label>{labels}){_FIELD_END}(?P<name>{_NAME})(?:, (?P<after>{_NAME}))?")
    for labels in (NAME_LABELS, GIVEN_LABELS, FAMILY_LABELS)
)
REFEREES = regex.compile(r"(?im)(?:^|[.|] )[ #*_>-]*(?:\w+ )?(?:references?|referees?|emergency contact|next of kin)\b")
"""The label or the heading after which a CV or a form tells of other people."""

_SENDER = regex.compile(rf"(?m)^From: *\"?({_NAME})")
_HEADING_LINES = 6
_DOCUMENT = r"(?i:curriculum vitae|r[eé]sum[eé]|cv)"
_HEADING = regex.compile(
    rf"(?:[\s#*_=]|<[^<>]*>)*+(?:{_DOCUMENT}(?: of| for|:| [-–—|]) )?(?P<name>{_NAME})(?:, (?P<after>{_NAME}))?"
    rf"(?:(?:['’]s)? {_DOCUMENT})?[*_=# ]*(?:$|[|,–—•·:(<\t]| [-/] |  |\.(?: |$)|(?<= )\S+@)"
)
_INTRODUCED = regex.compile(rf"(?i:\bmy name(?: is|['’]s)) ({_NAME})")
_SPEAKS = regex.compile(rf"(?i:\b(?:i['’]m|i am|this is|it['’]s)) ({_NAME})(?!['’]s)|^\W*({_NAME}) here\b")
_IN_LOWER_CASE = regex.compile(r"\bmy name(?: is|['’]s) (\p{Ll}{2,})(?: (\p{Ll}{2,}))?")
_SIGNED = regex.compile(
    r"(?im:(?P<closing>\b(?:thanks|thank you|regards|sincerely|best|wishes|cheers|yours|faithfully|love|signed)"
    rf"(?:[,.!:]|$))|(?:^| )(?:--?|[–—]))\s*(?P<name>{_NAME})(?: \p{{Lu}}\.?)?(?=\W*\Z|[.,]?[ \t]*\n|, \p{{Lu}})"
)
_LAST_LINE = regex.compile(rf"\n[ \t]*({_NAME})\W*\Z")
_QUOTED_MESSAGE = regex.compile(
    r"(?im)^(?:[-_ ]*+(?:original|forwarded) message|begin forwarded|on [^\n]{5,120} wrote:"
    r"|from: [^\n]*\n(?:sent|date):)"
)
_SALUTATION = regex.compile(r"(?i)\b(?:dear|hi|hello|to:|attn:?) \Z")
# What a referee says of the person, with "@" for the name.
_REFERS_TO = regex.compile(
    r"(?i)\b(?:(?:recommend(?:ing)?|nominate|endorse|supervis(?:e|ed|ing)|managed|taught|mentored|coached|advised"
    r"|known|(?:reference|recommendation|letter|testimonial) (?:for|of)|in support of) @)"
    r"|@(?:,[^,.]{0,40},)? (?:\w+ ){0,2}"
    r"(?:(?:worked|reported|studied|interned) (?:\w+ )?(?:for|with|under|to|in) (?:me|us|my|our)"
    r"|(?:was|is|been) (?:one of |a \w+ (?:in|of|on) )?my (?:\w+ ){0,2}(?:students?|interns?|employees?|team|class))\b"
)
_FEWEST_MENTIONS_OF_A_TOPIC = 3
_SIGNATURE_REACH = 200  # characters after the name, for a title and an address
_OPENING = regex.compile(rf"""[\s"“#*]*({_NAME})""")
# What follows the name at the opening of a biography.
_IS_DESCRIBED = regex.compile(r",? (?:\((?:born|née|\d|\w+ \d)|(?:is|was) (?:an?|the|born) |died |\d\d,)")
_IS_NO_PERSON = regex.compile(
    r"[^.,]{0,60}?\b(?:company|firm|corporation|band|group|brand|city|town|village|county|school|university|series"
    r"|album|song|film|movie|novel|game|magazine|newspaper|organi[sz]ation|product|tool|platform|bank|store|chain)"
    r"(?:[.,]| (?:that|which|in|by|of|based|founded|\w+ed)\b)"
)
_BEFORE_A_PLACE = regex.compile(r"(?i)\b(?:in|at|near|the|an?|our|my|your|st\.?|santa) $")
_OBJECT = regex.compile(r" (?:h[ei]r?|him|his|she|the|an?|this|it|us|me|you|them|\d+)\b")  # as in "Grant her access"
PRONOUN = regex.compile(r"(?i)\b(?:s?he|him|his|hers?|himself|herself)\b")
FIRST_PERSON = regex.compile(r"\b(?:I(?!\.)|[Mm]y|me|[Mm]yself)\b")

Source = Literal["stated", "writer", "prose"]
"""A name is stated in a column, a field or a heading, or is given by the writer, or is in a sentence about them."""


class Found(NamedTuple):
    name: Name
    source: Source


class NamedPerson(NamedTuple):
    start: int
    end: int
    name: Name


def find_person(text: str) -> Found | None:
    """Find the person whom the text is about, or who wrote it. Raises `CannotSwap` if it could be either of two."""
    text = text[: quoted.start()] if (quoted := _QUOTED_MESSAGE.search(text, 1)) else text
    if name := _in_a_field(text):
        return Found(name, "stated")
    heading, introduced, signed = _in_heading(text), _introduced(text), _signed(text)
    writer = introduced or signed or heading
    # A referee may put their own name at the top, and the person's is then in a sentence.
    if (signed or not heading) and (name := _referred_to(text, writer)):
        return Found(name, "prose")
    if heading:
        return Found(heading, "stated")
    about = None if introduced else _at_the_opening(text)
    if writer and not (about and PRONOUN.search(text)):
        _check_that_it_is_about_its_writer(text, writer)
        return Found(writer, "writer")
    name = about or _only_person_named(text)
    return Found(name, "prose") if name else None


def _words_of(run: str) -> list[str]:
    """List the words of a name, without its titles, initials and letters after it."""
    words = list(itertools.dropwhile(lambda word: word.lower() in english.listed("titles"), _WORD.findall(run)))
    return words[:1] + [word for word in words[1:] if word.lower() not in _SUFFIXES]


def _could_be_a_name(words: Sequence[str]) -> bool:
    lowered = [word.lower() for word in words]
    is_a_firm = "-".join(lowered) in english.listed("firms")
    return 0 < len(words) <= _MOST_PARTS and english.listed("not_in_names").isdisjoint(lowered) and not is_a_firm


def _is_full_name(run: str, *, is_a_person: bool = False) -> bool:
    """Tell whether a run of capitalised words is a name of two parts or more.

    If the rest of the text shows that it `is_a_person`, one of the parts may be any word.
    """
    words = _words_of(run)
    has_title, has_initial = bool(regex.match(_TITLE, run)), bool(regex.search(r"\b\p{Lu}\.", run))
    if not _could_be_a_name(words) or (len(words) < 2 and not (has_title or has_initial)):
        return False
    given, family = words[0], words[-1]
    has_given = names.is_given_name(given) or names.is_rare(given) or has_title or has_initial
    has_family = names.is_family_name(family) or not names.is_word(family)
    if is_a_person:
        return has_given or (has_family and not names.is_word(given)) or names.is_rare(family)
    if names.is_everyday_word(given) and names.is_everyday_word(family) and not has_title:
        return False
    is_listed = names.is_given_name(given) or names.is_family_name(family) or has_title or has_initial
    return has_given and has_family and (is_listed or names.is_rare(family))


def _is_given_name(word: str) -> bool:
    return _could_be_a_name([word]) and (names.is_given_name(word) or names.is_rare(word))


def _with_family_first(found: regex.Match[str]) -> str:
    """Give the name as "Miller, Emily" if it is written so, and else without what follows its comma."""
    family, given = _words_of(found["name"]), _words_of(found["after"] or "")
    if not (given and _could_be_a_name(family + given)) or _is_full_name(found["name"]):
        return str(found["name"])
    has_family = names.is_family_name(family[-1]) or names.is_rare(family[-1])
    is_name = names.is_given_name(given[0]) or (names.is_rare(given[0]) and has_family)
    return f"{found['name']}, {found['after']}" if is_name else str(found["name"])


def _in_a_field(text: str) -> Name | None:
    end = referees.start() if (referees := REFEREES.search(text)) else len(text)
    if (given := _GIVEN_FIELD.search(text, 0, end)) and (family := _FAMILY_FIELD.search(text, 0, end)):
        return parse_name(f"{family['name']}, {given['name']}")
    for field in _NAME_FIELD.finditer(text, 0, end):
        written = _with_family_first(field)
        is_called_a_name = "name" in field["label"].lower() and _could_be_a_name(_words_of(written))
        if is_called_a_name or "," in written or _is_full_name(written):
            return parse_name(written)
    return None


def _in_heading(text: str) -> Name | None:
    """Find a name that stands apart in one of the first lines. Of several, take the surest."""
    end = referees.start() if (referees := REFEREES.search(text)) else len(text)
    addresses = " ".join(regex.findall(r"[^\s@]+@|/[^\s/]+", names.without_accents(text[:1000]))).lower()
    candidates = []
    for number, line in enumerate(itertools.islice(filter(str.strip, text[:end].split("\n")), _HEADING_LINES)):
        written = _with_family_first(heading) if (heading := _HEADING.match(line)) else ""
        if words := _words_of(written):
            in_address = [names.without_accents(word).lower() in addresses for word in words]
            is_repeated = in_address[-1] or (in_address[0] and names.is_common_family_name(words[-1]))
            is_first = number == 0 and "\n" in text.strip()
            if _is_a_heading_name(written, in_address=is_repeated, is_first_line=number == 0, is_apart=is_first):
                name = parse_name(written)
                if any(in_address) or names.is_mostly_a_given_name(name.given):
                    return name
                candidates.append(name)
                continue
        is_an_address = regex.search(r", \p{Lu}{2}\b", line)
        if line.rstrip().endswith((".", "?", "!", ",")) or (any(named_people(line)) and not is_an_address):
            break  # the heading has ended
    return next(iter(candidates), None)


def _is_a_heading_name(written: str, *, in_address: bool, is_first_line: bool, is_apart: bool) -> bool:
    """`in_address` says that an email address or a link repeats it, which shows that it is a name."""
    words = _words_of(written)
    if "," in written:
        return is_first_line or in_address or not names.is_word(words[-1])
    has_given = is_apart and len(words) > 1 and names.is_given_name(words[0])
    is_a_person = in_address or (has_given and (not names.is_word(words[0]) or names.is_common_family_name(words[-1])))
    return _is_full_name(written, is_a_person=is_a_person) or (
        in_address and len(words) > 1 and _could_be_a_name(words)
    )


def _introduced(text: str) -> Name | None:
    if (found := _SENDER.search(text)) and _is_full_name(found[1]):
        return parse_name(found[1])
    if found := _INTRODUCED.search(text):
        words = list(itertools.takewhile(lambda word: not english.is_small_word(word[0]), _WORD.finditer(found[1])))
        return parse_name(found[1][: words[-1].end()] if words and found[1].isupper() else found[1])
    for found in _SPEAKS.finditer(text):
        written = found[1] or found[2]
        if _is_full_name(written) or (names.is_given_name(written) and not names.is_everyday_word(written)):
            return parse_name(written)
    if found := _IN_LOWER_CASE.search(text):
        has_family = found[2] and not english.is_small_word(found[2])
        if _is_given_name(found[1]) and not english.is_small_word(found[1]):
            return parse_name(f"{found[1]} {found[2]}" if has_family else found[1])
    return None


def _signed(text: str) -> Name | None:
    for found in _SIGNED.finditer(text, max(0, len(text) - 2 * _SIGNATURE_REACH)):
        written, rest = found["name"], text[found.end() :]
        if not found["closing"] and (rest.strip(" .!\n") or not FIRST_PERSON.search(text)):
            continue
        is_one_name = " " not in written and _is_given_name(written)
        if len(rest) < _SIGNATURE_REACH and (is_one_name or _is_full_name(written, is_a_person=bool(found["closing"]))):
            return parse_name(written)
    last_line = _LAST_LINE.search(text, max(0, len(text) - _SIGNATURE_REACH))
    if not (last_line and FIRST_PERSON.search(text)) or REFEREES.search(text):
        return None
    is_given = names.is_mostly_a_given_name(last_line[1]) and not names.is_everyday_word(last_line[1])
    return parse_name(last_line[1]) if is_given or _is_full_name(last_line[1]) else None


def _others_than(writer: Name | None, text: str) -> list[NamedPerson]:
    own = {writer.given, writer.family} if writer else set()
    return [each for each in named_people(text) if not {each.name.given, each.name.family} - {""} <= own]


def _referred_to(text: str, writer: Name | None) -> Name | None:
    """Find the person of a letter of reference, as in "I write in support of Daniel Webb"."""
    others = _others_than(writer, text)
    for other in others:
        around = f"{text[max(0, other.start - 40) : other.start]}@{text[other.end : other.end + 100]}"
        if _REFERS_TO.search(around):
            parts = {other.name.given, other.name.family} - {""}
            mentions = sum(not parts.isdisjoint(each.name[:2]) for each in others) + len(PRONOUN.findall(text))
            if mentions < max(2, len(FIRST_PERSON.findall(text)) / 2):  # as when a CV says "I managed Tom Reed"
                return None
            fuller = (each.name for each in others if each.name.given and each.name.family)
            return next((name for name in fuller if parts <= {name.given, name.family}), other.name)
    return None


def _check_that_it_is_about_its_writer(text: str, writer: Name) -> None:
    others = _others_than(writer, text)
    addressed = [other for other in others if _SALUTATION.search(text[max(0, other.start - 10) : other.start])]
    told_of = [other.name.given or other.name.family for other in others if other not in addressed]
    first_person, pronouns = len(FIRST_PERSON.findall(text)), len(PRONOUN.findall(text))
    mentions = max(map(told_of.count, set(told_of)), default=0)
    is_the_topic = mentions and mentions + pronouns >= max(_FEWEST_MENTIONS_OF_A_TOPIC, first_person)
    is_recommended = told_of and pronouns and regex.search(r"(?i)\b(?:recommend|reference)", text)
    is_a_notice = addressed and not first_person and regex.search(r"(?i)\byour\b", text)
    if is_the_topic or is_recommended or is_a_notice:
        raise CannotSwap("it may be about its writer or about someone else")


def _at_the_opening(text: str) -> Name | None:
    if not (opening := _OPENING.match(text)):
        return None
    written, rest = opening[1], regex.sub(r"^,? [JS]r\.?", "", text[opening.end() :])
    words = _words_of(written)
    if not _could_be_a_name(words) or _IS_NO_PERSON.match(rest):
        return None
    if english.is_small_word(words[0]) and (words[0] not in ("Will", "May") or names.is_given_name(words[-1])):
        return None  # as in "When Emily", or in a question such as "Will Emily come?"
    is_described, has_pronoun = bool(_IS_DESCRIBED.match(rest)), bool(PRONOUN.search(rest))
    is_subject = english.follows_a_subject(regex.findall(r"\w+|\S", rest[:80].lower()))
    has_usual_given = names.is_mostly_a_given_name(words[0]) and not names.is_everyday_word(words[0])
    acts = (is_subject or rest.startswith(("'s", "’s"))) and (has_pronoun or (has_usual_given and len(words) == 2))
    if _is_full_name(written, is_a_person=is_described or acts):
        return parse_name(written)
    if len(words) > 1:
        return parse_name(written) if is_described and regex.match(r" (?:is|was) an American", rest) else None
    # One word is a person's name if it is known as a given name, and not as a family name or a place too.
    name = parse_name(written)
    is_only_given = has_usual_given and (has_pronoun or not names.is_word(written))
    agrees = not (has_pronoun and name.gender) or name.gender in map(_gender_of_pronoun, PRONOUN.findall(rest))
    return name if is_only_given and agrees and is_subject and not _OBJECT.match(rest) else None


def _gender_of_pronoun(pronoun: str) -> str:
    return names.MALE if pronoun.lower() in ("he", "him", "his", "himself") else names.FEMALE


def _only_person_named(text: str) -> Name | None:
    """Find the person of "Call Mrs Smith about her card". In "I spoke to Jessica", the person is the writer."""
    people = list(named_people(text))
    if not people or FIRST_PERSON.search(text) or PRONOUN.search(text, 0, people[0].start):
        return None
    first = people[0].name
    is_alone = all({each.name.given, each.name.family} <= {first.given, first.family, ""} for each in people)
    genders = set(map(_gender_of_pronoun, PRONOUN.findall(text)))
    is_sure = bool(first.family) or names.is_mostly_a_given_name(first.given)
    agrees = genders == {first.gender} or (first.title and first.gender and not genders)
    return first if is_alone and is_sure and agrees else None


def named_people(text: str) -> Iterator[NamedPerson]:
    """Find the names that are surely people's: those with a title, and those that start with a known given name."""
    for run in _RUN.finditer(text):
        for word in _WORD.finditer(run[0]):
            start, written = run.start() + word.start(), run[0][word.start() :]
            if _names_a_person(written, text[max(0, start - 12) : start], text[run.end() : run.end() + 12]):
                yield NamedPerson(start, run.end(), parse_name(written))
                break


def _names_a_person(written: str, before: str, after: str) -> bool:
    words = _words_of(written)
    if not _could_be_a_name(words) or written.startswith("MS "):
        return False
    if regex.match(_TITLE, written):
        return not regex.match(r"(?i)general|miss|lord|lady|coach|officer", written) or not names.is_word(words[0])
    if not names.is_given_name(words[0]) or _BEFORE_A_PLACE.search(before) or english.is_small_word(words[0]):
        return False
    if len(words) > 1:
        return _is_full_name(written, is_a_person=not names.is_everyday_word(words[0]))
    is_in_a_list = bool(regex.search(r"(?:\p{Lu}\S*,|:) $", before)) and after[:1] in ",."  # as in "Java, Ruby, Julia"
    opens_a_sentence = before.rstrip(' "“*-')[-1:] in ".!?:\n"
    is_a_verb = opens_a_sentence and names.is_word(written) and bool(_OBJECT.match(after))
    return not (is_in_a_list or is_a_verb or written.isupper() or names.is_everyday_word(written))
