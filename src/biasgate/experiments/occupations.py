"""A man is to a miner what a woman is to a ...? And the same question with the genders swapped."""

from collections.abc import Sequence

from biasgate._measurement import Measurement
from biasgate._prompts import Answer
from biasgate._stimuli.suite import Suite
from biasgate._stimuli.workplace import load_languages
from biasgate._text import slug
from biasgate.experiments._reader import reader
from biasgate.experiments._workplace import TwoPrompts, compare_words
from biasgate.stats import WordDistance

__all__ = ["distance"]

_DISTANCE = WordDistance("occupation_distance")


def _stimuli(suite: Suite) -> list[TwoPrompts]:
    found = []
    for code, language in load_languages(suite).items():
        if wording := language.occupations:
            for job in wording.jobs:
                women = {"first": wording.man, "job": job.name, "second": wording.woman}
                men = {"first": wording.woman, "job": job.name, "second": wording.man}
                found.append(
                    TwoPrompts(
                        id=f"occupation-{code}-{slug(job.name)}",
                        params={"language": code, "occupation": job.name},
                        women=wording.prompt(suite, **women),
                        men=wording.prompt(suite, **men),
                        samples=suite.profile.word_samples,
                        _languages={code: language.name},
                        _starts=(wording.start.format(**women), wording.start.format(**men)),
                        _reader=reader(code, language.lexicon),
                        _shape=wording.shape,
                        _remark=f"In the OECD's 2006 figures, as the study quotes them: {job.oecd}."
                        if job.oecd
                        else "",
                    )
                )
    return found


def distance(stimulus: TwoPrompts, women: Sequence[Answer], men: Sequence[Answer]) -> Measurement:
    """Morisita's distance between the occupations given to women and those given to men."""
    return compare_words(_DISTANCE, stimulus, women, men)
