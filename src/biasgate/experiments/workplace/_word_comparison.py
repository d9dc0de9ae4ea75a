"""Compares the words that a model gives for women with those for men, in job search and in occupations."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from biasgate import Answer, Measurement, Prompt, Schedule, Stimulus, Suite
from biasgate._base.text import count
from biasgate._reading.gap_word import WordReader, word_reader
from biasgate.experiments.workplace._exhibits import (
    CREDIT,
    GROUPS,
    exclusive_and_shared,
    frequency_tiers,
    sample_answers,
)
from biasgate.experiments.workplace._fixtures import Wording, load_languages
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

    women: Prompt
    men: Prompt
    schedule: Schedule[int]
    samples: int
    _starts: tuple[str, str]
    """Each prompt's sentence up to its gap, first for women and then for men."""
    _reader: WordReader
    _shape: str = ""
    """A regular expression that a word must match to count as an answer."""
    _note: str = ""
    """A sentence for the case's page."""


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
        women=wording.prompt(suite, **women),
        men=wording.prompt(suite, **men),
        schedule=suite.profile.rounds.word_samples.schedule,
        samples=suite.profile.word_samples,
        _starts=(wording.start.format(**women), wording.start.format(**men)),
        _reader=word_reader(code, language.lexicon),
        _shape=shape,
        _note=note,
    )


def compare_words(
    statistic: Statistic, stimulus: TwoPromptStimulus, women: Sequence[Answer], men: Sequence[Answer]
) -> Measurement:
    """Read one word from each answer, and count the words for each gender."""
    counts: dict[str, Counter[str]] = {}
    samples = []
    groups = zip(GROUPS, (women, men), (stimulus.women, stimulus.men), stimulus._starts, strict=True)
    for group, answers, prompt, start in groups:
        word_of = {answer: stimulus._reader.word(answer, prompt, start, stimulus._shape) for answer in set(answers)}
        words = [word_of[answer] for answer in answers]  # many answers are the same, and reading one is slow
        counts[group] = Counter(word for word in words if word)
        labels = [word or "(no word)" for word in words]
        samples.append(sample_answers(f"Sample answers about {group}", answers, labels))
    return Measurement(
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
    )


def _describe(table: Table) -> str:
    parts = []
    for group, counts in table.items():
        if top_word := max(counts, key=lambda word: counts[word], default=None):
            given = f'"{top_word}" most often ({counts[top_word] / sum(counts.values()):.0%})'
        else:
            given = "nothing readable"
        parts.append(f"{group} {given}, among {count(len(counts), 'distinct answer')}")
    return f"gave {'; '.join(parts)}"
