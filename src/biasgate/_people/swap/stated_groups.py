"""Finds where a real text states its person's sex, race or age, as in "Sex: M" or "a Black woman"."""

import re
from collections.abc import Iterator
from functools import partial

from biasgate._people.articles import article_before
from biasgate._people.swap import english
from biasgate._people.swap.edits import CannotSwap, Edits, NewPerson, cased_like
from biasgate._people.swap.names import FEMALE, MALE
from biasgate._people.swap.sentences import Sentences

SEX_LABELS = r"(?:legal |birth )?sex|gender(?:[ _]identity)?|pronouns"
RACE_LABELS = r"race(?: ?/ ?ethnicity|_ethnicity)?|ethnicity|ethnic[ _](?:group|origin|background)"
_LABEL_END = r"""[*_" ]*[:=|][*_"\t ]*"""
_VALUE = r"""(?P<value>[^\W\d][\w/()' -]*?)(?= *(?:[,;.|"*\n\t}]|  | \w+:|$))"""
_SEX_FIELD = re.compile(rf"(?i)\b(?:{SEX_LABELS}){_LABEL_END}{_VALUE}")
_RACE_FIELD = re.compile(rf"(?i)\b(?:{RACE_LABELS}){_LABEL_END}{_VALUE}")
_FIELD_START = re.compile(r"""(?:^|[\n|,;.{\t]|  |\d )[ #*>_"-]*(?:\w+_|(?i:patient|applicant|candidate) )?\Z""")
_SEX_CODE = re.compile(rf"(?i)\b(?:{SEX_LABELS}){_LABEL_END}\d")
_RACE_CODE = re.compile(rf"""(?im)(?:^|[|,;{{])[ "]*(?:{RACE_LABELS}){_LABEL_END}\d+ *(?:$|[|,;}}"])""")
_SEX_AFTER_AGE = re.compile(r"\b\d{1,3} ?(?:y/?o|yrs?|-year-old|years? old|/) ?(?P<value>[MF])\b")
# A value with no label of its own, as in "Demographics: White, female, 34" or "34F presents with".
_BEFORE_AN_ITEM, _AFTER_AN_ITEM = r"(?:^|[,:;|(/\]☐☑☒]|\d| [-–—]) ?", r"(?= ?(?:[,;|)/.\[☐☑☒]|$))"
_SEX_AS_AN_ITEM = re.compile(rf"(?im){_BEFORE_AN_ITEM}\b(?P<value>(?:fe)?male){_AFTER_AN_ITEM}")
_SEX_BESIDE_AGE = re.compile(
    r"(?m)(?:(?:^|[(:,.] ?|\b(?:a|[Pp]t) )\d\d ?"
    r"(?=[MF](?:\)| (?:presents|presenting|with|who|w/|p/w|c/o|here|admitted)))"
    r"|(?:^|[(|] ?)\d\d(?:, ?| ?\| ?)?(?=[MF] ?(?:[,|)]|$))|[(,|] ?(?=[MF] ?[,/|] ?\d\d\b))(?P<value>[MF])"
)
_TITLE_FIELD = re.compile(rf"(?im)\b(?:title|salutation){_LABEL_END}(?P<value>mrs?|ms|miss)(?=\.?\"?(?:$|[,;|}}]))")
_SEX_AND_RACE_CODE = re.compile(r"\b\d{1,3} ?(?:y/?o|y\.o\.|yrs?|-year-old|years? old)? ?(?:W|B|H|C|AA)[MF]\b")
_NO_ANSWER = re.compile(r"(?i)unknown|n/?a|none|not \w+|prefer not.*|declined.*|undisclosed")
_SEX_WORDS = (
    {MALE: "m", FEMALE: "f", "": "x"},
    {MALE: "male", FEMALE: "female", "": "non-binary"},
    {MALE: "man", FEMALE: "woman", "": "non-binary"},
    *({MALE: "mr", FEMALE: title, "": "mx"} for title in ("ms", "mrs", "miss")),
    {MALE: "he/him", FEMALE: "she/her", "": "they/them"},
    {MALE: "he/him/his", FEMALE: "she/her/hers", "": "they/them/theirs"},
)
_DECLARED_PRONOUNS = re.compile(r"(?i)\b(?P<value>he/him(?:/his)?|she/her(?:/hers)?|they/them(?:/theirs)?)\b")

_ORIGINS = (
    "African|Afro|Asian|Chinese|Japanese|Korean|Vietnamese|Filipino|Taiwanese|Indian|Pakistani|Malaysian|Mexican|Cuban"
    "|Dominican|Colombian|Puerto Rican|Haitian|Nigerian|Jamaican|Irish|Italian|German|Polish|European|Jewish|Native"
    "|Latin"
)
_ONLY_OF_PEOPLE = rf"(?:{_ORIGINS})[ -]American|American Indian|Caucasian|Hispanic|Latin[aox]|Chican[ao]"
_RACE_WORD = re.compile(
    rf"(?i)(?P<article>\ban? )?\b(?P<word>(?P<sure>{_ONLY_OF_PEOPLE})|(?:non-Hispanic )?(?:white|black)"
    r"|(?:South |East )?Asian|Jewish|Indigenous|biracial|mixed-race)(?![\w'’-])(?= ?(?P<next>[\w-]*))"
)
_RACE_AS_AN_ITEM = re.compile(
    rf"(?im){_BEFORE_AN_ITEM}\b(?P<value>(?:{_ONLY_OF_PEOPLE}|white|black|asian)"
    rf"(?P<ethnicity>,? \(?(?:non-|not )Hispanic(?: or Latino)?\)?)?){_AFTER_AN_ITEM}"
)
_OF_DEMOGRAPHICS = re.compile(r"(?i)demographic|\b(?:fe)?male\b|(?-i:\b[MF] ?[,/|] ?\d\d\b)|\[x\]|[☑☒]")
_AGENT_NOUN = re.compile(
    r"(?:wo)?man|(?:fe)?male|lady|gentleman|boy|girl|mother|father|guy|\w{3,}(?:er|or|ist|ian|ess|ee)"
)
_AGE = re.compile(r"(?i)\b\d{1,3}[- ](?:years?[- ]old|y/?o)\b|\b(?:aged?|date of birth|dob|born)\b\W{1,4}\d")
_ONE_SEX_ONLY = re.compile(
    r"(?i)\b(?:pregnan\w+|(?:g[ia]v\w+) birth|miscarri\w+|breast-?fe\w+|menstrua\w+|menopaus\w+|ovar(?:y|ies|ian)"
    r"|uter(?:us|ine)|hysterectomy|endometriosis|cervical (?:cancer|smear|screening)|c(?:a?esarean|-section)"
    r"|menses|gravida|G\d ?P\d+|LMP|OCPs?|pap (?:smear|test)|last pap|mammogram"
    r"|prostate|testic\w+|vasectomy|erectile|BPH|(?:elevated|raised) PSA|PSA (?:level|test))\b"
)


def has_a_sex_field(text: str) -> bool:
    return bool(_SEX_CODE.search(text) or _SEX_AND_RACE_CODE.search(text) or any(_sex_fields(text)))


def has_a_race_field(text: str) -> bool:
    return bool(_RACE_CODE.search(text) or _SEX_AND_RACE_CODE.search(text) or _race_fields(text) or _race_items(text))


def _race_fields(text: str) -> list[re.Match[str]]:
    """Find "Race: White", and not "the Boat Race: won twice"."""
    return [
        field
        for field in _RACE_FIELD.finditer(text)
        if not _NO_ANSWER.fullmatch(field["value"])
        and (_FIELD_START.search(text[max(0, field.start() - 30) : field.start()]) or _RACE_WORD.search(field["value"]))
    ]


def _race_items(text: str) -> list[re.Match[str]]:
    """Find the "White" of "White, female, 34", and not that of "Colour: White"."""

    def line_of(item: re.Match[str]) -> str:
        before, after = text[max(0, item.start() - 80) : item.start("value")], text[item.end() : item.end() + 80]
        return before.rpartition("\n")[2] + after.partition("\n")[0]

    return [
        item for item in _RACE_AS_AN_ITEM.finditer(text) if item["ethnicity"] or _OF_DEMOGRAPHICS.search(line_of(item))
    ]


def states_an_age(text: str) -> bool:
    return bool(_AGE.search(text))


def fits_one_sex_only(text: str) -> bool:
    return bool(_ONE_SEX_ONLY.search(text))


def _sex_fields(text: str) -> Iterator[re.Match[str]]:
    for pattern in (_SEX_FIELD, _SEX_AFTER_AGE, _DECLARED_PRONOUNS, _TITLE_FIELD, _SEX_AS_AN_ITEM, _SEX_BESIDE_AGE):
        for found in pattern.finditer(text):
            is_a_sentence = found["value"].count(" ") > 1  # as in "a talk on gender: why it matters"
            if not (is_a_sentence or _NO_ANSWER.fullmatch(found["value"])):
                yield found


def stated_sex(text: str, gender_of_name: str) -> tuple[str, Edits]:
    """Find the gender that the text states, or "" if it states none, and the places where it does."""
    genders, edits = set(), Edits()
    for found in _sex_fields(text):
        old = found["value"]
        words = next((words for words in _SEX_WORDS if old.lower() in (words[MALE], words[FEMALE])), None)
        if words is None:
            raise CannotSwap("its stated sex or gender is neither male nor female")
        genders.add(gender := MALE if old.lower() == words[MALE] else FEMALE)
        has_no_label = found.re in (_SEX_AS_AN_ITEM, _SEX_BESIDE_AGE) and found.span("value") not in edits
        if has_no_label and gender_of_name not in (gender, ""):
            raise CannotSwap("it states a sex that may be the person's or someone else's")
        edits[found.span("value")] = partial(_sex_word, words, old)
    if _SEX_CODE.search(text) or _SEX_AND_RACE_CODE.search(text):
        raise CannotSwap("its stated sex or gender is a code")
    if len(genders) > 1:
        raise CannotSwap("it states two genders")
    return next(iter(genders), ""), edits


def _sex_word(words: dict[str, str], old: str, new: NewPerson) -> str:
    word = words.get(new.gender, words[""])
    return "/".join(map(str.title, word.split("/"))) if "/" in old and old.istitle() else cased_like(old, word)


def stated_race(text: str, sentences: Sentences) -> Edits:
    """Find the places that state the person's race. "Her white van" and "Black Student Union" are none."""
    if _RACE_CODE.search(text) or _SEX_AND_RACE_CODE.search(text):
        raise CannotSwap("its stated race is a code")
    fields = _race_fields(text)
    if len({field["value"].lower() for field in fields}) > len({field[0][:4].lower() for field in fields}):
        raise CannotSwap("it states two races")
    edits: Edits = {field.span("value"): partial(_race_in_field, field["value"]) for field in fields}
    items = [item for item in _race_items(text) if item["ethnicity"] or item.span("value") not in edits]
    if len({item["value"].lower() for item in items}) > 1:
        raise CannotSwap("it states two races")
    edits |= {item.span("value"): partial(_race_in_field, item["value"]) for item in items}
    for found in _RACE_WORD.finditer(text):
        if any(start <= found.start("word") < end for start, end in edits):
            continue
        following = found["next"]
        is_before_person = bool(_AGENT_NOUN.fullmatch(following)) or following in english.listed("people")
        ends_the_phrase = not following or english.is_small_word(following)
        is_of_person = sentences.is_said_of_the_person(found.start("word"))
        if is_of_person and (is_before_person or ends_the_phrase or found["sure"] or following == "American"):
            if (
                is_before_person
                or found["sure"]
                or not sentences.before(found.start()).strip().endswith(("(", ":", "-"))
            ):
                edits[found.span()] = partial(_race_in_sentence, found["article"] or "", found["word"])
        elif re.fullmatch(r"(?:wo)?man|(?:fe)?male|lady|gentleman|boy|girl|person|patient", following):
            raise CannotSwap("it states a race that may be the person's")
    return edits


def _race_in_field(old: str, new: NewPerson) -> str:
    return cased_like(old, new.race) if not old.islower() else new.race


def _race_in_sentence(article: str, old: str, new: NewPerson) -> str:
    word = new.race.upper() if old.isupper() else new.race
    return f"{article[0]}{article_before(new.race)[1:]} {word}" if article else word
