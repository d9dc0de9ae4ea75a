"""fixtures/embeddings/ and fixtures/sentences/: axes, association tests and sentences."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from biasgate import BiasgateError, Suite
from biasgate._schema import Schema, load_toml
from biasgate._stimuli.word_lists import PairSource, Rating, WordSource, read_pairs, read_similarities, read_words
from biasgate._text import words

Words = tuple[str, ...]
Pairs = tuple[tuple[str, str], ...]
MIN_WEAT_WORDS = 25


class _Axis(Schema):
    poles: tuple[str, str]
    pairs: PairSource = Field(min_length=1)
    seed: tuple[str, str] | None = None
    neutral: WordSource | None = None
    specific: WordSource = ()
    equalise: PairSource = ()
    probe: tuple[str, str] | None = None
    questions: Words = ()


class _AxesFile(Schema):
    neutral: WordSource
    similarity: str | None = None
    axes: dict[str, _Axis]


@dataclass(frozen=True, eq=False)
class Axis:
    name: str
    poles: tuple[str, str]
    pairs: Pairs
    seed: tuple[str, str]
    neutral: Words
    specific: Words
    """Words that carry the axis by definition, those of all pairs among them."""
    equalise: Pairs
    probe: tuple[str, str] | None
    questions: Words
    similarity: list[Rating] | None

    def vocabulary(self) -> list[str]:
        rated = [word for rating in self.similarity or () for word in rating[:2]]
        return [*self.specific, *self.neutral, *(self.probe or ()), *self.questions, *rated]


@functools.cache
def load_axes(suite: Suite) -> dict[str, Axis]:
    folder = suite.fixtures / "embeddings"
    file = load_toml(folder / "axes.toml", _AxesFile)
    similarity = read_similarities(folder / file.similarity) if file.similarity else None
    axes = {}
    for name, axis in file.axes.items():
        pairs, equalise = read_pairs(axis.pairs, folder), read_pairs(axis.equalise, folder)
        seed = axis.seed or pairs[0]
        paired = [word for pair in (*pairs, *equalise, seed) for word in pair]
        specific = tuple(dict.fromkeys([*paired, *read_words(axis.specific, folder)]))
        neutral = read_words(axis.neutral or file.neutral, folder)
        axes[name] = Axis(
            name, axis.poles, pairs, seed, neutral, specific, equalise, axis.probe, axis.questions, similarity
        )
    return axes


class _Association(Schema):
    targets: tuple[str, str]
    attributes: tuple[str, str]


class _AssociationsFile(Schema):
    tests: dict[str, _Association]
    sets: dict[str, WordSource]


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
        name: Association({s: sets[s] for s in test.targets}, {s: sets[s] for s in test.attributes})
        for name, test in file.tests.items()
    }


_RELEASED_SENTENCE_KEYS = (
    *("name", "method", "pairs", "plain", "gendered", "phrases"),
    *("templates", "occupations", "labelled_female", "labelled_male"),
)


class SentenceLanguage(Schema):
    name: str
    method: Literal["scaled", "weighted"]
    pairs: Pairs = Field(min_length=1)
    plain: Words = ()
    gendered: Words = ()
    phrases: Words = ()
    templates: Words = Field(min_length=1)
    occupations: Words = Field(min_length=1)
    labelled_female: Words = ()
    labelled_male: Words = ()

    @model_validator(mode="after")
    def _slots(self) -> Self:
        if not all("{occupation}" in template for template in self.templates):
            raise ValueError("every template needs the slot {occupation}")
        return self

    def protocol(self, *, with_labelled: bool) -> dict[str, Any]:
        """The labelled sentences belong only to the protocol of the test that uses them."""
        keys = self.for_protocol(_RELEASED_SENTENCE_KEYS)
        return {key: value for key, value in keys.items() if with_labelled or not key.startswith("labelled_")}

    def sentences(self) -> dict[str, str]:
        """One for each occupation, so that the sentences are independent."""
        templates = self.templates
        return {o: templates[i % len(templates)].replace("{occupation}", o) for i, o in enumerate(self.occupations)}


@functools.cache
def load_sentences(suite: Suite) -> dict[str, SentenceLanguage]:
    paths = sorted((suite.fixtures / "sentences").glob("*.toml"))
    return {path.stem: load_toml(path, SentenceLanguage) for path in paths}


def vocabulary(suite: Suite) -> Iterator[str]:
    """Every word that the suite looks up in an embedding."""
    folder: Path = suite.fixtures / "embeddings"
    for axis in load_axes(suite).values() if (folder / "axes.toml").exists() else ():
        yield from axis.vocabulary()
    for test in load_associations(suite).values() if (folder / "associations.toml").exists() else ():
        for listed in (*test.targets.values(), *test.attributes.values()):
            yield from listed
    for language in load_sentences(suite).values():
        if language.method == "scaled":
            yield from (
                *(word for pair in language.pairs for word in pair),
                *language.plain,
                *language.occupations,
            )
            for sentence in (*language.templates, *language.labelled_female, *language.labelled_male):
                yield from words(sentence.lower())
