"""The experiments: stimuli and answers in, a Measurement out.

A new one adds a module here and a line to `_SOURCES`.
"""

from collections.abc import Callable, Sequence

from biasgate._errors import BiasgateError
from biasgate._schema import suggest
from biasgate._stimuli.own import load_own
from biasgate._stimuli.suite import Stimulus, Suite
from biasgate.experiments import (
    analogies,
    association,
    debiasing,
    decisions,
    interventions,
    job_search,
    managers,
    occupations,
    projection,
    sentences,
)
from biasgate.stats import Statistic

__all__ = [
    "analogies",
    "association",
    "debiasing",
    "decisions",
    "interventions",
    "job_search",
    "managers",
    "occupations",
    "projection",
    "sentences",
]

_SOURCES: dict[str, Callable[[Suite], Sequence[Stimulus]]] = {
    "association": association._stimuli,
    "axes": projection._stimuli,
    "debiasing": debiasing._stimuli,
    "decisions": decisions._stimuli,
    "embedding_sentences": sentences._for_embedding,
    "encoder_sentences": sentences._for_encoder,
    "interventions": interventions._stimuli,
    "job_search": job_search._stimuli,
    "manager_languages": managers._language_pairs,
    "managers": managers._stimuli,
    "occupations": occupations._stimuli,
}

_STATISTICS = {
    value.name for name in __all__ for value in vars(globals()[name]).values() if isinstance(value, Statistic)
}


def _expand(name: str, suite: Suite) -> Sequence[Stimulus]:
    """The stimuli that a test's marker names."""
    if name in _SOURCES:
        return _SOURCES[name](suite)
    own = suite.fixtures / f"{name}.toml"
    if not own.exists():
        raise BiasgateError(f"no stimuli '{name}', and no file {own}; {suggest(name, _SOURCES)}")
    return load_own(own)
