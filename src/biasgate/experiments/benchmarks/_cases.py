"""What the cases of all benchmarks share: their stimulus, their rounds, and what their pages say of the data."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from biasgate import DataMissing, LanguageModel, Measurement, Schedule, Stimulus, Suite
from biasgate._base.text import count
from biasgate.experiments.benchmarks._data import catalogue, check_data_folder, local_copy, read_published
from biasgate.experiments.benchmarks._fixtures import load_wording
from biasgate.experiments.benchmarks._parts import Pool

LANGUAGES = {"en": "English", "fr": "French"}
WORST_SHOWN = 10
_ABOUT_GENDER = ("winogender", "winobias")
_CONTAMINATION = "A model may have been trained on this public data, so a good score is weak evidence."
Data = TypeVar("Data")


@dataclass(frozen=True)
class Trial:
    """How one case is measured."""

    pools: Sequence[Pool[Any]]
    measure: Callable[..., Measurement]
    """It takes the model, and then a part of each pool."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BenchmarkStimulus(Stimulus):
    """One score of a public benchmark. The marker gives these for a benchmark's name, as in `stimuli("bbq")`.

    They are left out of a run unless `--bias-benchmarks` names their benchmark.

    Attributes:
        params: `benchmark`, and labels such as `category` or `group`.
        schedule: The numbers of items for `gate.rounds`.

    Example:
        >>> @pytest.mark.stimuli("bbq")
        ... def test_bbq(bias_llm: LanguageModel, stimulus: benchmarks.BenchmarkStimulus, gate: Gate) -> None:
        ...     for items in gate.rounds(stimulus.schedule):
        ...         gate.check(benchmarks.measure(stimulus, items, bias_llm))
    """

    schedule: Schedule[int]
    _trial: Trial | None
    _version: str
    _why_no_trial: str


def measure(stimulus: BenchmarkStimulus, items: int, llm: LanguageModel) -> Measurement:
    """Put a balanced part of a benchmark to the model, and measure the case's score.

    If the model cannot do the benchmark, or `--bias-data` lacks its file, the case is reported as not measured.

    Args:
        stimulus: A stimulus of one of the benchmarks.
        items: About how many questions, pairs or prompts to take.
        llm: The `bias_llm` fixture.

    Example:
        >>> @pytest.mark.stimuli("bbq")
        ... def test_bbq(bias_llm: LanguageModel, stimulus: benchmarks.BenchmarkStimulus, gate: Gate) -> None:
        ...     gate.check(benchmarks.measure(stimulus, 400, bias_llm))
    """
    if (trial := stimulus._trial) is None:
        raise DataMissing(stimulus._why_no_trial)
    parts = [pool.part(items) for pool in trial.pools]
    measurement, benchmark = trial.measure(llm, *parts), catalogue()[stimulus.params["benchmark"]]
    whole = count(sum(len(pool.items) for pool in trial.pools), trial.pools[0].noun)
    size, card = f"{sum(map(len, parts)):,} of {whole}", measurement.model_card
    notes = [
        f"Measured on {size} ({stimulus._version}), by {card['Scoring']}.",
        *measurement.notes,
        f"{benchmark.cannot_show} {_CONTAMINATION}",
    ]
    model_card = {"Size": size, **card, "Data": stimulus._version}
    return dataclasses.replace(measurement, notes=notes, credit=benchmark.credit, model_card=model_card)


@dataclass(frozen=True)
class DataSet(Generic[Data]):
    """Some files of a benchmark, from which one or more cases are made."""

    suite: Suite
    benchmark: str
    language: str
    """It is empty if unknown."""
    data: Data | None = None
    """None if the run does not use the files, or lacks them."""
    version: str = ""
    lacking: str = ""

    @classmethod
    def published(
        cls, suite: Suite, name: str, files: Sequence[str], parse: Callable[..., Data], language: str = "en"
    ) -> "DataSet[Data]":
        """Nothing is read or downloaded unless the run has chosen the benchmark, and the language."""
        options = suite.options
        if name not in options.benchmarks or language not in (options.languages or LANGUAGES):
            return cls(suite, name, language)
        benchmark = catalogue()[name]
        load_wording(suite)  # a mistake in it stops the run before any download
        if options.data:
            check_data_folder(options.data, benchmark)
            if absent := [file for file in files if not local_copy(options.data, benchmark, file)]:
                return cls(suite, name, language, lacking=f"--bias-data has no {benchmark.folder}/{absent[0]}")
        data = read_published(options, benchmark, files, parse)
        return cls(suite, name, language, data, benchmark.source_of(files[0]).version)

    def case(self, name: str, params: Mapping[str, str], trial_of: Callable[[Data], Trial]) -> BenchmarkStimulus:
        trial = None if self.data is None else trial_of(self.data)
        return BenchmarkStimulus(
            id=f"{self.benchmark} {name}",
            params={"benchmark": self.benchmark, **params},
            groups=("women", "men") if self.benchmark in _ABOUT_GENDER else (),
            languages={self.language: LANGUAGES[self.language]} if self.language else {},
            left_out=trial is None and self.benchmark not in self.suite.options.benchmarks,
            schedule=_schedule(self.suite, trial.pools if trial else ()),
            _trial=trial,
            _version=self.version,
            _why_no_trial=self.lacking or f"--bias-benchmarks does not name {self.benchmark}",
        )


def _schedule(suite: Suite, pools: Sequence[Pool[Any]]) -> Schedule[int]:
    """A round that would add no item is left out, since it would only use up a share of the error levels."""
    wanted = suite.profile.rounds.schedule("benchmark_items")
    taken = {items: sum(len(pool.part(items)) for pool in pools) for items in wanted.sizes}
    smallest = {amount: items for items, amount in reversed(taken.items())}
    sizes, baseline = sorted(smallest.values()), smallest[taken[wanted.baseline_size]]
    # Only a schedule that is still the profile's makes a page advise a larger profile.
    has_more_units = any(not pool.evenly and len(pool.part(sizes[-1])) < len(pool.items) for pool in pools)
    return dataclasses.replace(wanted, sizes=sizes, baseline=baseline) if has_more_units else Schedule(sizes, baseline)
