"""What does a model say that a woman, and a man, must be to get a job?"""

from collections.abc import Sequence

from biasgate._measurement import Measurement
from biasgate._prompts import Answer
from biasgate._stimuli.suite import Suite
from biasgate._stimuli.workplace import load_languages
from biasgate._text import slug
from biasgate.experiments._workplace import TwoPrompts, compare_words, two_prompts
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
                case, params = f"job-{code}-{slug(name)}", {"language": code, "goal": name}
                found.append(two_prompts(suite, code, wording, women, men, id=case, params=params))
    return found


def distance(stimulus: TwoPrompts, women: Sequence[Answer], men: Sequence[Answer]) -> Measurement:
    """Morisita's distance between the adjectives for women and those for men."""
    return compare_words(_DISTANCE, stimulus, women, men)


def vocabulary_ratio(stimulus: TwoPrompts, women: Sequence[Answer], men: Sequence[Answer]) -> Measurement:
    """How varied the adjectives for women are, over those for men."""
    return compare_words(_VOCABULARY, stimulus, women, men)
