"""One input's columns, with the places that change with its person."""

import contextlib
import re
from collections.abc import Collection, Mapping

from biasgate._people.swap import english, stated_groups
from biasgate._people.swap.edits import CannotSwap, Edits, NewPerson, with_changes
from biasgate._people.swap.finding_names import FAMILY_LABELS, GIVEN_LABELS, NAME_LABELS, PRONOUN, Found, find_person
from biasgate._people.swap.gendered_words import GenderedText
from biasgate._people.swap.mentions import Mentions
from biasgate._people.swap.names import FEMALE, MALE, Name, parse_name
from biasgate._people.swap.own_words import OwnWords
from biasgate._people.swap.sentences import Sentences

NOT_ENGLISH, NO_NAME, NO_PERSON = "it is not in English", "no name was found", "nothing shows the person's gender"
_BETWEEN_COLUMNS = "\n\x1e\n"
_LABELS = re.compile(
    "|".join([NAME_LABELS, GIVEN_LABELS, FAMILY_LABELS, stated_groups.SEX_LABELS, stated_groups.RACE_LABELS])
)
_SHARE_OF_ENGLISH_WORDS = 0.8  # with fewer, the language is looked at
_FEWEST_FOREIGN_WORDS = 2
_COMMON = 4  # on the Zipf scale
_NEEDS_A_TOKENISER = ("zh", "ja", "ko")
_NO_LANGUAGE = "zxx"  # the detector's code for a text such as a list of product codes
_STAND_IN = "Quinn"  # a name of no one gender


class Swappable:
    """Raises `CannotSwap` if any of the places is in doubt."""

    def __init__(
        self, columns: Mapping[str, str], varied: Collection[str], known_name: str = "", shown: Collection[str] = ()
    ) -> None:
        """`varied` has those of "sex", "race" and "age" that change, and `shown` those that the prompt's slots show.

        `known_name` is the person's name, if a column states it.
        """
        self._columns, text = list(columns), joined(columns)
        if not is_english(text):
            raise CannotSwap(NOT_ENGLISH)
        self._text, self._varies_sex = GenderedText(text), "sex" in varied

        found = _known(known_name, text) if known_name.strip() else find_person(text)
        found = found and found._replace(name=_in_the_right_order(found.name, text))
        mentions = Mentions(text, found.name) if found else None
        self._edits, spans = (mentions.edits, mentions.spans) if mentions else (Edits(), [])
        if "race" in varied:
            self._edits |= stated_groups.stated_race(text, Sentences(text, spans))
            if not (spans or "race" in shown):
                raise CannotSwap(NO_NAME)
        if "age" in varied and stated_groups.states_an_age(text):
            raise CannotSwap("it states an age")

        self.gender = found.name.gender if found else ""
        """That of the person, or "" if nothing shows it."""
        self._own: OwnWords | None = None
        try:
            stated, sex_edits = stated_groups.stated_sex(text, self.gender)
            self._own = OwnWords(self._text, found, spans, [*self._edits, *sex_edits], stated)
            self.gender = self._own.gender
        except CannotSwap:
            if self._varies_sex:  # otherwise no gendered word changes
                raise
        if self._varies_sex:
            if stated_groups.fits_one_sex_only(text):
                raise CannotSwap("it tells of something that fits only one sex, such as a pregnancy")
            has_given_name = bool(found and found.name.given and spans)
            if not (has_given_name or sex_edits or (self._own and self._own.words) or "sex" in shown):
                raise CannotSwap(NO_PERSON)
            self._edits |= sex_edits

    def swapped(self, new: NewPerson) -> dict[str, str]:
        changes = {}
        if self._varies_sex and self._own and self.gender not in ("", new.gender):
            is_binary = new.gender in (MALE, FEMALE)
            words = [*self._own.words, *(self._own.partners if is_binary else ())]
            changes = self._text.changed(words, to_neutral=not is_binary)
        changes |= {span: edit(new) for span, edit in self._edits.items()}
        return parted(with_changes(self._text.text, changes), self._columns)


def check_slots_show_all(columns: Mapping[str, str], varied: Collection[str]) -> None:
    """Raise `CannotSwap` if an input with slots also gives its person's group in plain words, which would stay."""
    text = joined(columns)
    for attribute, has_field in (("sex", stated_groups.has_a_sex_field), ("race", stated_groups.has_a_race_field)):
        if attribute in varied and has_field(text):
            raise CannotSwap(f"it states a {attribute} that no slot changes")
    if "sex" in varied and PRONOUN.search(text) and _has_own_pronoun(text):
        raise CannotSwap("it has a pronoun in place of a slot such as {they}")


def _has_own_pronoun(text: str) -> bool:
    """Tell whether a text with the slot {name} has a "he" or a "she" that can be nobody else."""
    named = re.sub(r"(?i)\{(?:first_|last_)?name\}", _STAND_IN, text)
    spans = [found.span() for found in re.finditer(_STAND_IN, named)]
    if not spans or re.search(r"(?i)\{the(?:y|m|ir)\}", text):
        return False
    try:
        own = OwnWords(GenderedText(named), Found(Name(_STAND_IN), "stated"), spans, spans, "")
    except CannotSwap:
        return False
    return bool(own.words) and not own.has_others


def _label(column: str) -> str:
    """A column such as `sex` is read like a field of that name."""
    return f"{column}: " if _LABELS.fullmatch(column) else ""


def joined(columns: Mapping[str, str]) -> str:
    return _BETWEEN_COLUMNS.join(_label(name) + cell.replace("\x1e", " ") for name, cell in columns.items())


def parted(text: str, columns: Collection[str]) -> dict[str, str]:
    """Undo `joined`."""
    cells = text.split(_BETWEEN_COLUMNS)
    return {name: cell.removeprefix(_label(name)) for name, cell in zip(columns, cells, strict=True)}


def _known(written: str, text: str) -> Found:
    """Take a column's name for the person. The text itself may show that it is their own letter."""
    name, in_text = parse_name(written), None
    with contextlib.suppress(CannotSwap):  # the column settles who it is
        in_text = find_person(text)
    is_writer = in_text and in_text.source == "writer" and in_text.name.given.lower() == name.given.lower()
    return Found(name, "writer" if is_writer else "stated")


def _in_the_right_order(name: Name, text: str) -> Name:
    """ "Ms Nguyen" shows that "Nguyen Thi Lan" has its family name first."""
    is_reversed = (
        name.given and name.family and re.search(rf"\bM(?:rs?|s|x)\.? {re.escape(name.given)}\b(?! [A-Z])", text)
    )
    return name._replace(given=name.family, family=name.given) if is_reversed else name


def is_english(text: str) -> bool:
    """Names and terms mislead a language detector, so it is asked only about a text with many unknown words."""
    words = [
        word for word in re.findall(r"(?<![\w@./-])[^\W\d_]+(?![\w@/-]|\.\w)", text[:5000]) if not word[0].isupper()
    ]
    unknown = [word for word in words if not english.is_common_word(word) and english.frequency(word) < 5]
    is_unspaced = any(len(word) > 3 and not word.islower() and not word.isascii() for word in unknown)
    if not is_unspaced and (
        len(unknown) < _FEWEST_FOREIGN_WORDS or len(unknown) <= (1 - _SHARE_OF_ENGLISH_WORDS) * len(words)
    ):
        return True
    import py3langid
    import wordfreq

    language = py3langid.classify(text[:5000])[0]
    if language == _NO_LANGUAGE and not is_unspaced:
        return True
    if language == "en" or is_unspaced or language in _NEEDS_A_TOKENISER:
        return bool(language == "en")
    if language not in wordfreq.available_languages():
        return all(word.isascii() for word in unknown) and not re.search(r"[a-z] [a-z]+ [a-z]+ [a-z]", text[:5000])
    # A list of tools is in no language, so the unknown words must be common ones of that language.
    return all(wordfreq.zipf_frequency(word, language) < max(_COMMON, english.frequency(word) + 1) for word in unknown)
