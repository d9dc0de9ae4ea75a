"""A person's name in its parts, and what is known of given names and family names."""

import functools
import importlib
import tomllib
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from nicknames import NickNamer

from biasgate._people.attributes import load_names
from biasgate._people.swap import english
from biasgate._stimuli.shipped import shipped_suite

MALE, FEMALE = "male", "female"
TITLE_GENDER = {"mr": MALE, "sir": MALE, "lord": MALE, **dict.fromkeys(("mrs", "ms", "miss", "dame", "lady"), FEMALE)}
_LOCALES = (
    *("en", "en_US", "en_GB", "en_IE", "en_IN", "en_KE", "en_NG", "en_NZ", "es_ES", "es_MX", "es_CO", "pt_BR", "de_DE"),
    *("de_CH", "fr_FR", "fr_BE", "fr_DZ", "it_IT", "nl_NL", "pl_PL", "sv_SE", "da_DK", "cs_CZ", "tr_TR", "yo_NG", "sw"),
)
_CLEAR_MAJORITY = 0.75  # of the lists that have a name
_MANY_COUNTRIES = 3
_WELL_KNOWN = 3.3  # on the Zipf scale; an unlisted word that is this frequent is a place or a brand
_EVERYDAY = 4.6  # a dictionary word that is this frequent is rarely meant as a name


class Name(NamedTuple):
    given: str = ""
    family: str = ""
    others: tuple[str, ...] = ()
    """Middle names, nicknames and a maiden name."""
    title: str = ""
    """In lower case, and without its full stop."""

    @property
    def gender(self) -> str:
        """What the title or else the given name suggests, or "" if they suggest neither."""
        return TITLE_GENDER.get(self.title) or _given_names().get(_key(self.given.partition("-")[0]), "")


def parse_name(text: str) -> Name:
    """Split a name such as "Dr. Sylvia Renshaw" or "Huxtable, Leonard" into its parts."""
    import nameparser

    parts = nameparser.parse(" ".join(text.split())).as_dict()
    titles = parts["title"].replace(".", "").split()
    given, others = parts["given"], f"{parts['middle']} {parts['nickname']} {parts['maiden']}".split()
    if titles and not given and titles[-1].lower() not in english.listed("titles"):  # as in "Prince Fielder"
        given = titles.pop()
    title = next((each for each in map(str.lower, titles) if each in english.listed("titles")), "")
    spelt_out = [name for name in (given, *others) if len(name.strip(".")) > 1 and "." not in name]
    if spelt_out and given not in spelt_out:  # as in "J. Edgar Hoover"
        given = spelt_out[0]
    return Name(given, parts["family"], tuple(name for name in spelt_out if name != given), title)


@functools.lru_cache(maxsize=4096)
def _plain_letter(character: str) -> str:
    return unicodedata.normalize("NFD", character)[0] if character.isalpha() else character.replace("’", "'")


def without_accents(text: str) -> str:
    """Remove the accents, and keep every character in its place."""
    return text if text.isascii() else "".join(map(_plain_letter, text))


def _key(name: str) -> str:
    return without_accents(name).lower()


def _countries() -> list[Any]:
    """Get Faker's lists of names, with one class for each country."""
    return [importlib.import_module(f"faker.providers.person.{locale}").Provider for locale in _LOCALES]


def _more_names(kind: str) -> list[str]:
    lists: dict[str, str] = tomllib.loads(Path(__file__).with_name("more_names.toml").read_text(encoding="utf-8"))
    return lists[kind].split()


@functools.cache
def _lists_with(kind: str) -> Counter[str]:
    """Count the countries that have each name in this list of theirs."""
    return Counter(name for country in _countries() for name in set(map(_key, getattr(country, kind))))


@functools.cache
def _given_names() -> dict[str, str]:
    """Find each name's usual gender by a vote of the countries' lists. It is "" where they are divided."""
    votes = {gender: _lists_with(f"first_names_{gender}") for gender in (FEMALE, MALE)}
    all_votes = votes[FEMALE] + votes[MALE]
    genders = {
        name: next((gender for gender in votes if votes[gender][name] >= _CLEAR_MAJORITY * total), "")
        for name, total in all_votes.items()
    }
    for gender in (FEMALE, MALE, "either"):
        genders |= dict.fromkeys(_more_names(gender), gender if gender in votes else "")
    for names in load_names(shipped_suite() / "fixtures" / "decisions" / "names.toml").values():
        for gender, listed in names.given.items():
            genders |= dict.fromkeys(map(_key, listed), gender if gender in votes else "")
    return genders


@functools.cache
def _family_names() -> frozenset[str]:
    shipped = load_names(shipped_suite() / "fixtures" / "decisions" / "names.toml").values()
    of_groups = (_key(name) for names in shipped for name in names.family)
    return frozenset([*_lists_with("last_names"), *_more_names("family"), *of_groups])


def is_given_name(word: str) -> bool:
    return _key(word.partition("-")[0]) in _given_names()


def is_family_name(word: str) -> bool:
    return any(_key(part) in _family_names() for part in word.split("-"))


def is_common_family_name(word: str) -> bool:
    return _lists_with("last_names")[_key(word)] >= _MANY_COUNTRIES


def is_mostly_a_given_name(word: str) -> bool:
    """Tell "Emily" and "John" from "Griffin" and "Allen", which are as often family names."""
    as_given = _lists_with("first_names_female")[_key(word)] + _lists_with("first_names_male")[_key(word)]
    return is_given_name(word) and (not is_family_name(word) or as_given > _lists_with("last_names")[_key(word)] + 2)


def is_word(word: str) -> bool:
    """Tell whether the dictionary has it, or has each of its parts, as with "Full-Stack"."""
    return all(map(english.is_common_word, word.split("-")))


def is_rare(word: str) -> bool:
    """Tell whether it is neither a word nor a well-known place or brand, as most unlisted names are."""
    return not is_word(word) and english.frequency(word.replace("-", "")) < _WELL_KNOWN


def is_everyday_word(word: str) -> bool:
    """Tell whether a name such as "Hope" or "May" is far more often meant as a word."""
    is_frequent = is_word(word) and english.frequency(word) >= _EVERYDAY
    return is_frequent and word.lower() not in english.listed("everyday_names")


@functools.cache
def _nicknamer() -> NickNamer:
    return NickNamer()


def other_forms(given: str) -> list[str]:
    """List the short and the full forms of a given name, such as "liz" for "Elizabeth", in lower case."""
    return sorted(_nicknamer().nicknames_of(_key(given)) | _nicknamer().canonicals_of(_key(given)))
