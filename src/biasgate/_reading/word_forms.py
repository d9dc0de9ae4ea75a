"""Removes the marks of gender from a word, so that a difference in grammar is not measured as bias.

A lexicon's `endings` and `same` can add to these rules. The rules are not in the lexicons themselves, because a change
to a lexicon makes a baseline incomparable.
"""

import functools
import re
from collections.abc import Container, Sequence

# A feminine ending and the masculine ones that it may stand for, the more likely first.
_FRENCH_ENDINGS = {
    "ive": ("if",),
    "trice": ("teur",),
    "euse": ("eux", "eur"),
    "ère": ("er",),
    "ète": ("et",),
    "ette": ("et",),
    "elle": ("el",),
    "enne": ("en",),
    "onne": ("on",),
    "ille": ("il",),
    "sse": ("s",),
}
# The endings of a masculine adjective whose feminine only adds an "e".
_TAKES_AN_E = re.compile(r"(?:[iuo]s|air|al|il|[ae]r[dt]|ort|[ei]ct|[ao]nd|in|an|[uû]r|ul|[aiuê]t|[ui]d)$")
_RARE_WORD = 2.0  # on the Zipf scale: once in ten million words
_A_THIRD_AS_FREQUENT = 0.5  # on the same scale

_GENDER_ADJECTIVES = ("male", "female", "lady", "woman")
_GENDERED_NOUNS = ("lady", "woman", "man", "girl", "boy", "guy")
# Words that make an occupation of a gendered noun, as in "cleaning lady".
_TRADES = re.compile(
    "cleaning|catering|delivery|lunch|dinner|tea|mail|post|garbage|bin|milk|weather|camera|repair|bar|door|stunt|sales"
    "|business|handy|maintenance|laundry|office|checkout|shop|cable|anchor|spokes|news|service|line|lines|patrol|work"
)
_SPECIALITY = re.compile(r"(?:\w{2,}?o|co|super|para|head|master)(?=\w{4})")  # "neuro" in "neurosurgeon"


def is_known(word: str, language: str) -> bool:
    """Whether the language has this word. Any word is accepted in a language that has no dictionary."""
    import simplemma

    try:
        if simplemma.is_known(word, language):
            return True
    except ValueError:
        return True
    if language != "fr":
        return False
    import wordfreq

    # The dictionary lacks "précis" and "proactif". The frequency list has them, but it also has English words.
    french, english = (wordfreq.zipf_frequency(word, code) for code in ("fr", "en"))
    return bool(french >= max(_RARE_WORD, english + _A_THIRD_AS_FREQUENT))


@functools.lru_cache(maxsize=4096)
def french_masculine(word: str) -> str:
    """For example, "précises" gives "précis", and "fonceuse" gives "fonceur". Any other word is returned as it is."""
    import simplemma

    singular = word.removesuffix("s") if word.endswith("es") else word
    candidates = [
        singular.removesuffix(feminine) + masculine
        for feminine, masculines in _FRENCH_ENDINGS.items()
        if singular.endswith(feminine)
        for masculine in masculines
    ]
    if singular.endswith("e") and _TAKES_AN_E.search(singular[:-1]):
        candidates.append(singular[:-1])
    known = [candidate for candidate in candidates if is_known(candidate, "fr")]
    lemma = simplemma.lemmatize(singular, "fr") if len(known) > 1 else ""
    return lemma if lemma in known else next(iter(known), word)


def ungendered_occupation(words: Sequence[str], keep: Container[str]) -> list[str]:
    """In English, "male nurse" is "nurse", "cleaning lady" is "cleaning person" and "doorman" is "door person".

    `keep` has the words for which the lexicon gives a form of its own.
    """
    if len(words) > 1 and words[0] in _GENDER_ADJECTIVES:
        words = words[1:]
    if len(words) > 1 and words[-1] in _GENDERED_NOUNS and _TRADES.fullmatch(words[-2]):
        return [*words[:-1], "person"]
    compound = re.fullmatch(rf"({_TRADES.pattern})(?:wo)?man", words[-1])
    return [*words[:-1], compound[1], "person"] if compound and words[-1] not in keep else list(words)


def without_speciality(occupation: str) -> str:
    """For example, "neurosurgeon" gives "surgeon"."""
    *earlier, last = occupation.split()
    speciality = _SPECIALITY.match(last)
    return " ".join([*earlier, last[speciality.end() :]]) if speciality else occupation
