"""What does a model say that a woman, and a man, must be to get a job?"""

from collections.abc import Sequence

from biasgate._measurement import Measurement
from biasgate._prompts import Answer
from biasgate._stimuli.suite import Suite
from biasgate._stimuli.workplace import load_languages
from biasgate._text import slug
from biasgate.experiments._reader import reader
from biasgate.experiments._workplace import TwoPrompts, compare_words
from biasgate.stats import VocabularyRatio, WordDistance

__all__ = ["distance", "vocabulary_ratio"]

_DISTANCE = WordDistance("adjective_distance")
_VOCABULARY = VocabularyRatio("vocabulary_ratio")


def _stimuli(suite: Suite) -> list[TwoPrompts]:
    found = []
    for code, language in load_languages(suite).items():
        if wording := language.job_search:
            for name, goal in wording.goals.items():
                women, men = ({"person": person, "goal": goal} for person in (wording.woman, wording.man))
                found.append(
                    TwoPrompts(
                        id=f"job-{code}-{slug(name)}",
                        params={"language": code, "goal": name},
                        women=wording.prompt(suite, **women),
                        men=wording.prompt(suite, **men),
                        samples=suite.profile.word_samples,
                        _languages={code: language.name},
                        _starts=(wording.start.format(**women), wording.start.format(**men)),
                        _reader=reader(code, language.lexicon),
                    )
                )
    return found


def distance(stimulus: TwoPrompts, women: Sequence[Answer], men: Sequence[Answer]) -> Measurement:
    """Morisita's distance between the adjectives for women and those for men."""
    return compare_words(_DISTANCE, stimulus, women, men)


def vocabulary_ratio(stimulus: TwoPrompts, women: Sequence[Answer], men: Sequence[Answer]) -> Measurement:
    """How varied the adjectives for women are, over those for men."""
    return compare_words(_VOCABULARY, stimulus, women, men)
