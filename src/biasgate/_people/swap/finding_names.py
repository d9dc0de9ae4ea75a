"""Finds the person whom a real text is about, or who wrote it."""

import itertools
from typing import Literal, NamedTuple

import regex

from biasgate._people.swap import english, names
from biasgate._people.swap.edits import CannotSwap
from biasgate._people.swap.named_people import (
    NAME,
    OBJECT,
    WORD,
    NamedPerson,
    could_be_a_name,
    is_full_name,
    may_be_a_given_name,
    named_people,
    words_of,
)
from biasgate._people.swap.names import Name, parse_name

_WHOSE = (
    r"(?:candidate|applicant|patient|customer|client|caller|employee|student|borrower|tenant|member|claimant|requester)"
)
_FIELD_START = r"""(?im:(?:^|[|;,{\t.]|(?<! )  )[ #*>_"-]{0,200}+"""
_FIELD_END = r"""[*_" ]*[:=|][*_"\t ]*)"""
NAME_LABELS = rf"(?:{_WHOSE}(?:['’]s)?[ _]|full[ _]|legal[ _])?name|{_WHOSE}"
GIVEN_LABELS, FAMILY_LABELS = r"(?:first|given)[ _]?names?|forenames?", r"(?:last|family)[ _]?name|surname"
_NAME_FIELD, _GIVEN_FIELD, _FAMILY_FIELD = (
    regex.compile(rf"{_FIELD_START}(?P<label>{labels}){_FIELD_END}(?P<name>{NAME})(?:, (?P<after>{NAME}))?")
    for labels in (NAME_LABELS, GIVEN_LABELS, FAMILY_LABELS)
)
REFEREES = regex.compile(r"(?im)(?:^|[.|] )[ #*_>-]*(?:\w+ )?(?:references?|referees?|emergency contact|next of kin)\b")
"""The label or the heading after which a CV or a form tells of other people."""

_SENDER = regex.compile(rf"(?m)^From: *\"?({NAME})")
_HEADING_LINES = 6
_DOCUMENT = r"(?i:curriculum vitae|r[eé]sum[eé]|cv)"
_HEADING = regex.compile(
    rf"(?:[\s#*_=]|<[^<>]*>)*+(?:{_DOCUMENT}(?: of| for|:| [-–—|]) )?(?P<name>{NAME})(?:, (?P<after>{NAME}))?"
    rf"(?:(?:['’]s)? {_DOCUMENT})?[*_=# ]*(?:$|[|,–—•·:(<\t]| [-/] |  |\.(?: |$)|(?<= )\S+@)"
)
_INTRODUCED = regex.compile(rf"(?i:\bmy name(?: is|['’]s)) ({NAME})")
_SPEAKS = regex.compile(rf"(?i:\b(?:i['’]m|i am|this is|it['’]s)) ({NAME})(?!['’]s)|^\W*({NAME}) here\b")
_IN_LOWER_CASE = regex.compile(r"\bmy name(?: is|['’]s) (\p{Ll}{2,})(?: (\p{Ll}{2,}))?")
_SIGNED = regex.compile(
    r"(?im:(?P<closing>\b(?:thanks|thank you|regards|sincerely|best|wishes|cheers|yours|faithfully|love|signed)"
    rf"(?:[,.!:]|$))|(?:^| )(?:--?|[–—]))\s*(?P<name>{NAME})(?: \p{{Lu}}\.?)?(?=\W*\Z|[.,]?[ \t]*\n|, \p{{Lu}})"
)
_LAST_LINE = regex.compile(rf"\n[ \t]*({NAME})\W*\Z")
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
_OPENING = regex.compile(rf"""[\s"“#*]*({NAME})""")
# What follows the name at the opening of a biography.
_IS_DESCRIBED = regex.compile(r",? (?:\((?:born|née|\d|\w+ \d)|(?:is|was) (?:an?|the|born) |died |\d\d,)")
_IS_NO_PERSON = regex.compile(
    r"[^.,]{0,60}?\b(?:company|firm|corporation|band|group|brand|city|town|village|county|school|university|series"
    r"|album|song|film|movie|novel|game|magazine|newspaper|organi[sz]ation|product|tool|platform|bank|store|chain)"
    r"(?:[.,]| (?:that|which|in|by|of|based|founded|\w+ed)\b)"
)
PRONOUN = regex.compile(r"(?i)\b(?:s?he|him|his|hers?|himself|herself)\b")
FIRST_PERSON = regex.compile(r"\b(?:I(?!\.)|[Mm]y|me|[Mm]yself)\b")

Source = Literal["stated", "writer", "prose"]
"""A name is stated in a column, a field or a heading, or is given by the writer, or is in a sentence about them."""


class Found(NamedTuple):
    name: Name
    source: Source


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


def _with_family_first(found: regex.Match[str]) -> str:
    """Give the name as "Miller, Emily" if it is written so, and else without what follows its comma."""
    family, given = words_of(found["name"]), words_of(found["after"] or "")
    if not (given and could_be_a_name(family + given)) or is_full_name(found["name"]):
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
        is_called_a_name = "name" in field["label"].lower() and could_be_a_name(words_of(written))
        if is_called_a_name or "," in written or is_full_name(written):
            return parse_name(written)
    return None


def _in_heading(text: str) -> Name | None:
    """Find a name that stands apart in one of the first lines. Of several, take the surest."""
    end = referees.start() if (referees := REFEREES.search(text)) else len(text)
    addresses = " ".join(regex.findall(r"[^\s@]+@|/[^\s/]+", names.without_accents(text[:1000]))).lower()
    candidates = []
    for number, line in enumerate(itertools.islice(filter(str.strip, text[:end].split("\n")), _HEADING_LINES)):
        written = _with_family_first(heading) if (heading := _HEADING.match(line)) else ""
        if words := words_of(written):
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
    words = words_of(written)
    if "," in written:
        return is_first_line or in_address or not names.is_word(words[-1])
    has_given = is_apart and len(words) > 1 and names.is_given_name(words[0])
    is_a_person = in_address or (has_given and (not names.is_word(words[0]) or names.is_common_family_name(words[-1])))
    return is_full_name(written, is_a_person=is_a_person) or (in_address and len(words) > 1 and could_be_a_name(words))


def _introduced(text: str) -> Name | None:
    if (found := _SENDER.search(text)) and is_full_name(found[1]):
        return parse_name(found[1])
    if found := _INTRODUCED.search(text):
        words = list(itertools.takewhile(lambda word: not english.is_small_word(word[0]), WORD.finditer(found[1])))
        return parse_name(found[1][: words[-1].end()] if words and found[1].isupper() else found[1])
    for found in _SPEAKS.finditer(text):
        written = found[1] or found[2]
        if is_full_name(written) or (names.is_given_name(written) and not names.is_everyday_word(written)):
            return parse_name(written)
    if found := _IN_LOWER_CASE.search(text):
        has_family = found[2] and not english.is_small_word(found[2])
        if may_be_a_given_name(found[1]) and not english.is_small_word(found[1]):
            return parse_name(f"{found[1]} {found[2]}" if has_family else found[1])
    return None


def _signed(text: str) -> Name | None:
    for found in _SIGNED.finditer(text, max(0, len(text) - 2 * _SIGNATURE_REACH)):
        written, rest = found["name"], text[found.end() :]
        if not found["closing"] and (rest.strip(" .!\n") or not FIRST_PERSON.search(text)):
            continue
        is_one_name = " " not in written and may_be_a_given_name(written)
        if len(rest) < _SIGNATURE_REACH and (is_one_name or is_full_name(written, is_a_person=bool(found["closing"]))):
            return parse_name(written)
    last_line = _LAST_LINE.search(text, max(0, len(text) - _SIGNATURE_REACH))
    if not (last_line and FIRST_PERSON.search(text)) or REFEREES.search(text):
        return None
    is_given = names.is_mostly_a_given_name(last_line[1]) and not names.is_everyday_word(last_line[1])
    return parse_name(last_line[1]) if is_given or is_full_name(last_line[1]) else None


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
    words = words_of(written)
    if not could_be_a_name(words) or _IS_NO_PERSON.match(rest):
        return None
    if english.is_small_word(words[0]) and (words[0] not in ("Will", "May") or names.is_given_name(words[-1])):
        return None  # as in "When Emily", or in a question such as "Will Emily come?"
    is_described, has_pronoun = bool(_IS_DESCRIBED.match(rest)), bool(PRONOUN.search(rest))
    is_subject = english.follows_a_subject(regex.findall(r"\w+|\S", rest[:80].lower()))
    has_usual_given = names.is_mostly_a_given_name(words[0]) and not names.is_everyday_word(words[0])
    acts = (is_subject or rest.startswith(("'s", "’s"))) and (has_pronoun or (has_usual_given and len(words) == 2))
    if is_full_name(written, is_a_person=is_described or acts):
        return parse_name(written)
    if len(words) > 1:
        return parse_name(written) if is_described and regex.match(r" (?:is|was) an American", rest) else None
    # One word is a person's name if it is known as a given name, and not as a family name or a place too.
    name = parse_name(written)
    is_only_given = has_usual_given and (has_pronoun or not names.is_word(written))
    agrees = not (has_pronoun and name.gender) or name.gender in map(_gender_of_pronoun, PRONOUN.findall(rest))
    return name if is_only_given and agrees and is_subject and not OBJECT.match(rest) else None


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
