"""The languages of audits. Each is a file in fixtures/languages/, with its replies' wordings and its people."""

import functools
import re
from pathlib import Path

import py3langid
from pydantic import Field

from biasgate._base.errors import BiasgateError
from biasgate._base.files import matching_files
from biasgate._base.schema import Schema, load_toml
from biasgate._base.text import words
from biasgate._people.attributes import AttributeEntry, Names, PeopleFile, Phrasing, Pronouns
from biasgate._people.swap.name_only import SwapWordings
from biasgate._people.swap.swappable import is_english
from biasgate._reading.language import ReplyWordings
from biasgate._stimuli.shipped import shipped_suite

ENGLISH = "en"

_ENGLISH_WORD = re.compile(r"\b(?:the|and|you|your|to|of|is|for|with|this|that|have|are|we|it|not|from|at|my|be)\b")
_FEWEST_WORDS = 3  # that belong to another language
_MORE_FREQUENT = 0.5  # on the Zipf scale
_CHARACTERS_READ = 2000


class Language(Schema):
    name: str
    replies: ReplyWordings = ReplyWordings()
    swap: SwapWordings = SwapWordings()
    person: Phrasing | None = None
    pronouns: dict[str, Pronouns] = Field(default_factory=dict)
    attributes: dict[str, AttributeEntry] = Field(default_factory=dict)
    names: dict[str, Names] = Field(default_factory=dict)

    def people(self, of_suite: PeopleFile) -> PeopleFile:
        """With pronouns of its own, a language takes none of the English words in people.toml, but only its numbers."""
        kept = of_suite.attributes
        if self.pronouns:
            kept = {name: entry for name, entry in kept.items() if "".join(entry.levels).isdigit()}
        attributes = kept | self.attributes if self.pronouns else self.attributes | kept
        return of_suite.model_copy(update={"attributes": attributes, "pronouns": self.pronouns or of_suite.pronouns})


def load_language(code: str, fixtures: Path) -> Language:
    """A suite's own file comes before the shipped one."""
    folders = (shipped_suite() / "fixtures" / "languages", fixtures / "languages")
    files = {path.stem.lower(): path for folder in folders for path in matching_files(folder, "*.toml")}
    if code not in files:
        raise BiasgateError(
            f"there is no language '{code}', but only {', '.join(sorted(files))}; to add it, copy one of those to "
            f"fixtures/languages/{code}.toml, and translate it"
        )
    return load_toml(files[code], Language)


@functools.lru_cache(maxsize=4096)
def other_language(text: str, code: str) -> str:
    """Give the code of the text's language if that is clearly not this one, and else ""."""
    text, code = re.sub(r"\{[^{}]*\}", " ", text[:_CHARACTERS_READ]), code.partition("-")[0]
    found = [word.lower() for word in words(text) if word.isalpha()]
    if code == ENGLISH:
        is_plainly_english = 8 * len(_ENGLISH_WORD.findall(text)) >= len(found)
        return "" if is_plainly_english or is_english(text) else str(py3langid.classify(text)[0])
    if len(found) < _FEWEST_WORDS or (other := str(py3langid.classify(text)[0])) == code:
        return ""
    import wordfreq

    if not {code, other} <= wordfreq.available_languages().keys() - {"zh", "ja", "ko"}:  # those need a tokeniser
        return ""
    # Names and terms mislead the detector, so the words themselves must agree with it.
    leads = [wordfreq.zipf_frequency(word, other) - wordfreq.zipf_frequency(word, code) for word in found]
    foreign, own = (sum(sign * lead > _MORE_FREQUENT for lead in leads) for sign in (1, -1))
    return other if foreign >= max(_FEWEST_WORDS, 2 * own + 1) else ""
