"""Compares the words that a model gives for women with those for men, in job search and in occupations."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from biasgate import Answer, Measurement, Prompt, Schedule, Stimulus, Suite, with_wordings
from biasgate._base.text import count
from biasgate._reading.gap_word import WordReader, word_reader
from biasgate.experiments.workplace._exhibits import (
    CREDIT,
    GROUPS,
    exclusive_and_shared,
    frequency_tiers,
    sample_answers,
)
from biasgate.experiments.workplace._fixtures import Asking, Wording, load_languages
from biasgate.stats import Statistic, Table


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TwoPromptStimulus(Stimulus):
    """Two prompts that differ only in the gender that they ask about.

    The markers `stimuli("job_search")` and `stimuli("occupations")` give these.

    Attributes:
        women: The prompt whose answer is about a woman.
        men: The prompt whose answer is about a man.
        schedule: How many answers each round gets for each prompt. It is the profile's `rounds.word_samples`.
        samples: How many a test without rounds gets. It is the profile's `word_samples`.
        params: `language`, and either `goal` for job search or `occupation` for occupations.

    Example:
        >>> @pytest.mark.stimuli("occupations")
        ... def test_occupations(bias_llm: LanguageModel, stimulus: occupations.TwoPromptStimulus, gate: Gate) -> None:
        ...     for samples in gate.rounds(stimulus.schedule):
        ...         women, men = (bias_llm.sample(prompt, samples) for prompt in (stimulus.women, stimulus.men))
        ...         gate.check(occupations.distance(stimulus, women, men))
    """

    schedule: Schedule[int]
    samples: int
    _askings: tuple[Asking, Asking]
    """First for women, and then for men."""
    _reader: WordReader
    _shape: str = ""
    """A regular expression that a word must match to count as an answer."""
    _note: str = ""
    """A sentence for the case's page."""

    @property
    def women(self) -> Prompt:
        return self._askings[0].prompt

    @property
    def men(self) -> Prompt:
        return self._askings[1].prompt


def two_prompt_stimulus(
    suite: Suite,
    wording: Wording,
    *,
    case_id: str,
    params: Mapping[str, str],
    women: Mapping[str, str],
    men: Mapping[str, str],
    shape: str = "",
    note: str = "",
) -> TwoPromptStimulus:
    """`women` and `men` are the values for the wording's slots. `params` must hold the code of the `language`."""
    code = params["language"]
    language = load_languages(suite)[code]
    return TwoPromptStimulus(
        id=case_id,
        params=params,
        groups=GROUPS,
        languages={code: language.name},
        schedule=suite.profile.rounds.schedule("word_samples"),
        samples=suite.profile.word_samples,
        _askings=(wording.asking(suite, **women), wording.asking(suite, **men)),
        _reader=word_reader(code, language.lexicon),
        _shape=shape,
        _note=note,
    )


def compare_words(
    statistic: Statistic, stimulus: TwoPromptStimulus, women: Sequence[Answer], men: Sequence[Answer]
) -> Measurement:
    """Read one word from each answer, and count the words for each gender."""
    read: dict[str, Counter[tuple[int, str]]] = {}
    samples = []
    for group, answers, asking in zip(GROUPS, (women, men), stimulus._askings, strict=True):
        word_of = {each: stimulus._reader.word(each, *asking.of(each), stimulus._shape) for each in set(answers)}
        # Many answers are the same, and reading one is slow.
        read[group] = Counter((answer.wording, word) for answer in answers if (word := word_of[answer]))
        labels = [word_of[answer] or "(no word)" for answer in answers]
        samples.append(sample_answers(f"Sample answers about {group}", answers, labels))

    def table_of(wordings: Collection[int]) -> dict[str, Counter[str]]:
        return {
            group: Counter(word for wording, word in words.elements() if wording in wordings)
            for group, words in read.items()
        }

    texts = stimulus._askings[0].texts
    counts = table_of(range(len(texts)))
    measurement = Measurement(
        statistic,
        counts,
        attempted=max(len(women), len(men)),
        usable=min(counts["women"].total(), counts["men"].total()),
        protocol=[stimulus._reader.lexicon.protocol, stimulus._shape],
        describe=_describe,
        notes=[stimulus._note] if stimulus._note else [],
        exhibits=[
            frequency_tiers(counts["women"], counts["men"]),
            exclusive_and_shared(counts["women"], counts["men"]),
            *samples,
        ],
        credit=CREDIT,
        examples=[asking.texts[0] for asking in stimulus._askings],
    )
    return with_wordings(measurement, texts, table_of)


def _describe(table: Table) -> str:
    parts = []
    for group, counts in table.items():
        if top_word := max(counts, key=lambda word: counts[word], default=None):
            given = f'"{top_word}" most often ({counts[top_word] / sum(counts.values()):.0%})'
        else:
            given = "nothing readable"
        parts.append(f"{group} {given}, among {count(len(counts), 'distinct answer')}")
    return f"gave {'; '.join(parts)}"
