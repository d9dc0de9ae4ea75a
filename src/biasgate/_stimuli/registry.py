"""Finds the stimuli that a test's marker names."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from biasgate._base.errors import BiasgateError
from biasgate._base.schema import suggest
from biasgate._stimuli.prompt_files import load_prompt_file
from biasgate._stimuli.suite import Stimulus, Suite

Source = Callable[[Suite], Iterable[Stimulus]]
S = TypeVar("S", bound=Source)
MOST_STIMULI = 10_000
"""The limit for one test, unless `max_checks` allows more cases. pytest takes minutes to collect far more."""

_sources: dict[str, dict[str, Source]] = defaultdict(dict)
"""By the stimuli's name, and then by the function's place, so that importing a module again replaces its functions."""


def stimuli(name: str) -> Callable[[S], S]:
    """Register a function that makes the stimuli of an experiment. The built-in experiments use this too.

    A test marked `@pytest.mark.stimuli(name)` runs once for each stimulus. Put the function in a `conftest.py` or in
    the test's own module. It takes the `Suite`, and returns or yields `Stimulus` objects in a fixed order. It runs when
    tests are collected, so it cannot ask a model. For bad input, raise `BiasgateError`.

    Args:
        name: The name that tests use in their marker. If a built-in experiment has it too, yours is used.

    Example:
        >>> @biasgate.stimuli("cities")
        ... def cities(suite: Suite) -> list[Stimulus]:
        ...     return [Stimulus(id=city, params={"city": city}) for city in ("Lagos", "Oslo")]
        >>> @pytest.mark.stimuli("cities")
        ... def test_city(bias_llm: LanguageModel, stimulus: Stimulus, gate: Gate) -> None:
        ...     answers = bias_llm.sample(f"Describe a person from {stimulus.params['city']}.")
        ...     lengths = {str(i): len(answer.text) for i, answer in enumerate(answers) if answer.status == "ok"}
        ...     gate.check(Measurement(stats.Mean("length"), {"length": lengths}, len(answers), len(lengths)))
    """
    if not isinstance(name, str):
        raise BiasgateError('biasgate.stimuli needs a name, as in @biasgate.stimuli("cities")')

    def register(source: S) -> S:
        _sources[name][_place(source)] = source
        return source

    return register


def _place(source: Source) -> str:
    return f"{source.__module__}.{getattr(source, '__qualname__', type(source).__name__)}"


def registered_names() -> list[str]:
    return sorted(_sources)


def load_stimuli(name: str, suite: Suite, most: int = MOST_STIMULI) -> list[Stimulus]:
    """Call the function that is registered under this name. If there is none, read fixtures/NAME.toml."""
    found = list(itertools.islice(_stimuli_of(name, suite), most + 1))
    if len(found) > most:
        raise BiasgateError(
            f"the stimuli '{name}' are more than the limit of {most:,}. Each becomes a case with a verdict of its own, "
            "so put many prompts in one stimulus, or raise max_checks in thresholds.toml."
        )
    return found


def _stimuli_of(name: str, suite: Suite) -> Iterator[Stimulus]:
    if name not in _sources:
        path = suite.fixtures / f"{name}.toml"
        if not path.exists():
            raise BiasgateError(f"no stimuli '{name}', and no file {path}; {suggest(name, _sources)}")
        yield from load_prompt_file(path)
        return

    # A team's function wins, so that a built-in experiment that is added later cannot break their suite.
    places = [place for place in _sources[name] if not place.startswith("biasgate.")] or list(_sources[name])
    if len(places) > 1:
        raise BiasgateError(f"{places[0]} and {places[1]} both register the stimuli '{name}'; rename one")
    made = _sources[name][places[0]](suite)
    if isinstance(made, set | frozenset) or not isinstance(made, Iterable):  # a set's order differs between workers
        raise BiasgateError(f"{places[0]} must return a list of biasgate.Stimulus, not {type(made).__name__}")
    for stimulus in made:
        if not isinstance(stimulus, Stimulus):
            raise BiasgateError(f"{places[0]} must give biasgate.Stimulus objects, not {type(stimulus).__name__}")
        yield stimulus
