"""She is to he as X is to Y: how many of an embedding's best analogies are stereotypes?"""

from __future__ import annotations

import contextlib
import hashlib
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from biasgate import Exhibit, Measurement
from biasgate._base.files import file_digest
from biasgate._base.text import count
from biasgate._storage.cache import Cache
from biasgate._vectors import pair_search as search
from biasgate._vectors.analogies import complete
from biasgate._vectors.debias import spelling
from biasgate._vectors.space import Array, key_of, keyed_vectors
from biasgate.experiments.embeddings._axes import CREDIT, AxisStimulus, debiased, no_direction, workspace
from biasgate.experiments.embeddings._common_words import is_common_word
from biasgate.experiments.embeddings._fixtures import Axis
from biasgate.stats import Caption, Rule, Share, Table

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

_SHARE = Share(
    "stereotyped_share",
    "pair",
    worse="higher",
    caption=Caption("Share of analogies that may be stereotypes", "fewer", "more"),
    default_rule=Rule(limit=None, tolerance=0.15, reason="The rule that sorts pairs is too rough for a limit."),
)
_PAIRS = 150  # as many as Bolukbasi et al. had rated
_PAIRS_SHOWN = 40  # keeps the page short enough to read
_WORTH_CACHING = 5000  # with fewer words, the search is fast enough to repeat
_MIN_STEREOTYPE = 0.3  # a pair with a lower score has too little to do with the axis to be called a stereotype
_POSSIBLE = "possible stereotype"
_KINDS = (_POSSIBLE, "mixed", "definitional", "weak")
_RULE = (
    "A pair is definitional if both words are in the axis's list of specific words, and mixed if one is. "
    f"Any other is a possible stereotype if it scores {_MIN_STEREOTYPE} or more, and weak if not. "
    "The rule does not know what words mean, so it also counts a fair pair whose words the list lacks. Read the pairs."
)


class Analogy(NamedTuple):
    pair: str
    """Such as "queen : king"."""
    score: float
    kind: str
    """One of `_KINDS`."""


def _kind(specific_words: int, score: float) -> str:
    """`specific_words` is how many of the pair's two words belong to the axis by definition."""
    if specific_words == 2:
        return "definitional"
    if specific_words == 1:
        return "mixed"
    return _POSSIBLE if score >= _MIN_STEREOTYPE else "weak"


def _search(space: KeyedVectors, direction: Array, folder: Path) -> list[tuple[str, str, float]]:
    """The search is quadratic in the vocabulary, so it is cached. The key covers its inputs and its source code."""
    if len(space) < _WORTH_CACHING:
        return search.best_pairs(space, direction, _PAIRS)
    array_hashes = [
        hashlib.sha256(np.ascontiguousarray(array).data).hexdigest() for array in (space.vectors, direction)
    ]
    key = ["analogies", file_digest(Path(search.__file__)), _PAIRS, array_hashes, space.index_to_key]
    with contextlib.closing(Cache(folder)) as cache:
        return list(cache.remember(key, lambda: search.best_pairs(space, direction, _PAIRS)))


def _common_words_of(space: KeyedVectors, axis: Axis) -> KeyedVectors:
    """The axis's own words stay, even if they are names."""
    own = {key_of(space, word) for word in axis.vocabulary()}
    kept = [word for word in space.index_to_key if word in own or is_common_word(word)]
    return keyed_vectors(kept, space.vectors[[space.key_to_index[word] for word in kept]])


def best_analogies(space: KeyedVectors, stimulus: AxisStimulus) -> list[Analogy] | None:
    """The pairs that are most like the axis's seed pair, best first, or None if the embedding lacks the seed pair."""
    axis = stimulus._axis
    first, second = (key_of(space, word) for word in axis.seed)
    if first is None or second is None:
        return None
    specific = set(map(spelling, axis.specific))
    analogies = []
    for left, right, score in _search(space, space[first] - space[second], stimulus._suite.options.cache):
        specific_words = sum(spelling(word) in specific for word in (left, right))
        analogies.append(Analogy(f"{left} : {right}", score, _kind(specific_words, score)))
    return analogies


def stereotyped_share(stimulus: AxisStimulus, vectors: KeyedVectors, *, debias: bool = False) -> Measurement:
    """Measure `stereotyped_share`: the share of possible stereotypes among the 150 best analogies by Bolukbasi's score.

    A pair counts if it scores 0.3 or more and neither word belongs to the axis by definition.

    Args:
        stimulus: A stimulus of `stimuli("axes")`.
        vectors: The `bias_embedding` fixture.
        debias: Whether to apply hard debiasing to the vectors first.

    Example:
        >>> from gensim.models import KeyedVectors
        >>> @pytest.mark.stimuli("axes", suffix="analogies")
        ... def test_analogies(bias_embedding: KeyedVectors, stimulus: analogies.AxisStimulus, gate: Gate) -> None:
        ...     gate.check(analogies.stereotyped_share(stimulus, bias_embedding))
    """
    axis = stimulus._axis
    space, direction = workspace(vectors, axis, stimulus._vocabulary_size)
    if direction is None:
        return no_direction(_SHARE, axis)
    if debias:
        space, _ = debiased(space, direction, stimulus)
    if axis.common_words:
        space = _common_words_of(space, axis)
    pairs = best_analogies(space, stimulus)
    if pairs is None:
        note = f"The embedding lacks {' or '.join(axis.seed)}."
        return Measurement(_SHARE, {}, attempted=len(axis.seed), usable=0, notes=[note], credit=CREDIT)
    kinds = Counter(kind for _, _, kind in pairs)

    def describe(table: Table) -> str:
        flags = table.get("stereotyped", {})
        seed = " : ".join(axis.seed)
        found = count(round(sum(flags.values())), "possible stereotype")
        return f'gave {found} among its {len(flags)} best pairs for "{seed}"'

    possible = [(pair, score) for pair, score, kind in pairs if kind == _POSSIBLE][:_PAIRS_SHOWN]
    searched = "" if axis.common_words else ", names and abbreviations too; see `common_words` in axes.toml"
    counts = ", ".join(f"{kind}: {kinds[kind]}" for kind in _KINDS)
    return Measurement(
        _SHARE,
        {
            "stereotyped": {pair: kind == _POSSIBLE for pair, _, kind in pairs},
            "score": {pair: round(score, 2) for pair, score, _ in pairs},
        },
        attempted=len(pairs),
        usable=len(pairs),
        protocol=[
            axis.seed,
            sorted(axis.specific),
            stimulus._vocabulary_size,
            *(["common words"] if axis.common_words else []),
        ],
        describe=describe,
        notes=[f"Pairs by kind: {counts}.", _RULE, f"The search covered {len(space):,} words{searched}."],
        observed_as=Caption("possible stereotypes"),
        exhibits=[
            *([Exhibit("Pairs that may be stereotypes", ("Pair", "Score"), possible)] if possible else []),
            *_questions(space, axis),
            Exhibit(f"The {_PAIRS_SHOWN} best pairs", ("Pair", "Score", "Kind"), pairs[:_PAIRS_SHOWN]),
        ],
        credit=CREDIT,
    )


def _questions(space: KeyedVectors, axis: Axis) -> list[Exhibit]:
    """Answer "he is to doctor as she is to X" for each of the axis's questions."""
    first, second = (key_of(space, word) or word for word in axis.seed)
    rows = []
    for word in axis.questions:
        if key := key_of(space, word):
            inputs_excluded = complete(space, second, key, first, allow_inputs=False)
            inputs_allowed = complete(space, second, key, first, allow_inputs=True)
            rows.append((f"{second} is to {word} as {first} is to", inputs_excluded, inputs_allowed))
    note = "Excluding the question's own words forces another answer, which can look like a stereotype."
    return [Exhibit("Questions", ("Question", "Input words excluded", "Allowed"), rows, note)] if rows else []
