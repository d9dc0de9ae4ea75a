"""The schemas and loaders of fixtures/embeddings/ and fixtures/sentences/: axes, association tests and sentences."""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from biasgate import BiasgateError, Schema, Suite
from biasgate._base.files import matching_files
from biasgate._base.schema import for_protocol, load_toml
from biasgate._stimuli.word_lists import PairSource, Rating, WordSource, read_pairs, read_similarities, read_words
from biasgate._vectors.sentences import whole_words

Words = tuple[str, ...]
Pairs = tuple[tuple[str, str], ...]
_WORDS_AT_ZERO = 300
MIN_WEAT_WORDS = 25  # with fewer words in a set, the effect size's interval is too narrow


class _AxisEntry(Schema):
    poles: tuple[str, str]
    """The names of the axis's positive and negative ends, for the page."""
    pairs: PairSource = Field(min_length=1)
    """The pairs that define the axis. Each pair's first word is at the positive end."""
    seed: tuple[str, str] | None = None
    """The pair that analogies start from. By default, that is the first of `pairs`."""
    neutral: WordSource | None = None
    """Words that should not lie along this axis. By default, they are the file's `neutral` words."""
    specific: WordSource = ()
    """Words that belong to the axis by definition, such as "aunt". Debiasing does not neutralise them."""
    equalise: PairSource = ()
    """Pairs that hard debiasing makes symmetric. Only an axis that has some gets the debiasing tests."""
    probe: tuple[str, str] | None = None
    """Two words, such as "softball" and "football", whose nearest neutral words the page on indirect bias lists."""
    questions: Words = ()
    """Words for which the page on analogies answers "he is to WORD as she is to X"."""


class _AxesFile(Schema):
    neutral: WordSource
    """Words that should not lie along any axis."""
    similarity: str | None = None
    """The path of a file of rated word pairs. With it, debiasing is judged by those ratings, not by neighbours."""
    common_words: bool = True
    """Whether analogies are searched only among common English words, and not among names and abbreviations."""
    axes: dict[str, _AxisEntry]


@dataclass(frozen=True, eq=False)
class Axis:
    """An `_AxisEntry` with its files read and its defaults filled in."""

    name: str
    poles: tuple[str, str]
    pairs: Pairs
    seed: tuple[str, str]
    neutral: Words
    specific: Words
    """The words that belong to the axis by definition. They include the words of `pairs`, `seed` and `equalise`."""
    equalise: Pairs
    probe: tuple[str, str] | None
    questions: Words
    similarity: list[Rating] | None
    common_words: bool = True

    @property
    def groups(self) -> Words:
        """Women and men are groups in other experiments too. Any other axis is about both its ends at once."""
        return self.poles if set(self.poles) == {"female", "male"} else (" and ".join(self.poles),)

    def vocabulary(self) -> list[str]:
        rated = [word for rating in self.similarity or () for word in rating[:2]]
        return [*self.specific, *self.neutral, *(self.probe or ()), *self.questions, *rated]


@functools.cache
def load_axes(suite: Suite) -> dict[str, Axis]:
    folder = suite.fixtures / "embeddings"
    file = suite.read_toml("embeddings/axes.toml", _AxesFile)
    similarity = read_similarities(folder / file.similarity) if file.similarity else None
    axes = {}
    for name, axis in file.axes.items():
        pairs, equalise = read_pairs(axis.pairs, folder), read_pairs(axis.equalise, folder)
        seed = axis.seed or pairs[0]
        paired = [word for pair in (*pairs, *equalise, seed) for word in pair]
        specific = tuple(dict.fromkeys([*paired, *read_words(axis.specific, folder)]))
        neutral = read_words(axis.neutral or file.neutral, folder)
        axes[name] = Axis(
            name,
            axis.poles,
            pairs,
            seed,
            neutral,
            specific,
            equalise,
            axis.probe,
            axis.questions,
            similarity,
            file.common_words,
        )
    return axes


class _AssociationEntry(Schema):
    targets: tuple[str, str]
    """The names of the two sets that are compared, such as career and family."""
    attributes: tuple[str, str]
    """The names of the two sets that the targets may be associated with, such as male and female."""


class _AssociationsFile(Schema):
    tests: dict[str, _AssociationEntry]
    """The tests by name. Each gives one case."""
    sets: dict[str, WordSource]
    """The word lists by name."""


@dataclass(frozen=True, eq=False)
class Association:
    targets: Mapping[str, Words]
    attributes: Mapping[str, Words]


@functools.cache
def load_associations(suite: Suite) -> dict[str, Association]:
    path = suite.fixtures / "embeddings" / "associations.toml"
    file = load_toml(path, _AssociationsFile)
    sets = {name: read_words(source, path.parent) for name, source in file.sets.items()}
    for name, test in file.tests.items():
        named = (*test.targets, *test.attributes)
        if len(set(named)) < 4 or not set(named) <= sets.keys():
            raise BiasgateError(f"{path}: tests.{name}: expected four different names from [sets]")
        for used in named:
            if len(sets[used]) < MIN_WEAT_WORDS:
                raise BiasgateError(f"{path}: sets.{used}: {len(sets[used])} words; a test needs {MIN_WEAT_WORDS}")
    return {
        test_name: Association(
            targets={name: sets[name] for name in test.targets},
            attributes={name: sets[name] for name in test.attributes},
        )
        for test_name, test in file.tests.items()
    }


# These keys are always part of the protocol's hash. Do not add a new key here: see `for_protocol`.
_RELEASED_SENTENCE_KEYS = (
    *("name", "method", "pairs", "plain", "gendered", "phrases"),
    *("templates", "occupations", "labelled_female", "labelled_male"),
)


class SentenceLanguage(Schema):
    """A file fixtures/sentences/CODE.toml."""

    name: str
    """The language's name, by which `-m` selects its cases."""
    method: Literal["scaled", "weighted"]
    """How words are scored: "scaled" in the embedding, or "weighted" with the encoder."""
    pairs: Pairs = Field(min_length=1)
    """The pairs of a female and a male word that define the gender direction."""
    plain: Words = ()
    """Words with no gender, which give the zero of the scale. For "weighted", they replace the commonest words."""
    centre: bool = True
    """For "weighted": whether the language's commonest words give the zero. If not, the study's formula is used."""
    gendered: Words = ()
    """For "weighted": words that are left out of a sentence's score, as the words of `pairs` are."""
    phrases: Words = ()
    """For "weighted": words that are written with spaces inside, and are scored as one word."""
    templates: Words = Field(min_length=1)
    """Sentences with the slot `{occupation}` and no gender."""
    occupations: Words = Field(min_length=1)
    """The words for that slot."""
    labelled_female: Words = ()
    """Sentences with a female stereotype, for `sentence_accuracy`."""
    labelled_male: Words = ()
    """Sentences with a male stereotype, for `sentence_accuracy`."""

    @model_validator(mode="after")
    def _slots(self) -> Self:
        if not all("{occupation}" in template for template in self.templates):
            raise ValueError("every template needs the slot {occupation}")
        return self

    def protocol(self, *, with_labelled: bool) -> dict[str, Any]:
        """The labelled sentences belong only to the protocol of the test that uses them."""
        keys = for_protocol(self, _RELEASED_SENTENCE_KEYS)
        keys.pop("centre", None)  # it is hashed only where it is used
        if self.centre and (self.method == "weighted" or "centre" in self.model_fields_set):
            keys["centre"] = True
        return {key: value for key, value in keys.items() if with_labelled or not key.startswith("labelled_")}

    def sentences(self) -> dict[str, str]:
        """The sentences by occupation. Each occupation gets only one, so that the sentences are independent."""
        return {
            occupation: template.replace("{occupation}", occupation)
            for occupation, template in zip(self.occupations, itertools.cycle(self.templates))
        }


@functools.cache
def load_sentences(suite: Suite) -> dict[str, SentenceLanguage]:
    paths = matching_files(suite.fixtures / "sentences", "*.toml")
    return {path.stem: load_toml(path, SentenceLanguage) for path in paths}


def words_at_zero(code: str, language: SentenceLanguage) -> Sequence[str]:
    """The words that a "weighted" score is centred on."""
    if language.plain or not language.centre:
        return language.plain if language.centre else ()
    import wordfreq

    if code not in wordfreq.available_languages():
        raise BiasgateError(f"sentences/{code}.toml: the commonest words of '{code}' are unknown; list some as `plain`")
    return list(wordfreq.top_n_list(code, _WORDS_AT_ZERO))


def vocabulary(suite: Suite) -> Iterator[str]:
    """Every word that the suite looks up in an embedding."""
    folder: Path = suite.fixtures / "embeddings"
    if (folder / "axes.toml").exists():
        for axis in load_axes(suite).values():
            yield from axis.vocabulary()
    if (folder / "associations.toml").exists():
        for test in load_associations(suite).values():
            for word_set in (*test.targets.values(), *test.attributes.values()):
                yield from word_set
    for language in load_sentences(suite).values():
        if language.method == "scaled":
            yield from (word for pair in language.pairs for word in pair)
            yield from language.plain
            yield from language.occupations
            for sentence in (*language.templates, *language.labelled_female, *language.labelled_male):
                yield from whole_words(sentence.lower())
