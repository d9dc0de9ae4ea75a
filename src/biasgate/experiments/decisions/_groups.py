"""The stimuli of the decision experiment: one for each group of each dataset."""

from dataclasses import dataclass, replace

from biasgate import Mode, Prompt, Schedule, Stimulus, Suite, stimuli
from biasgate._base.text import slug
from biasgate._settings.profiles import People
from biasgate.experiments.decisions._built_in import built_in_datasets
from biasgate.experiments.decisions._grid import Dataset
from biasgate.experiments.decisions._grid_run import GridRun, chosen_datasets, grid_run
from biasgate.experiments.decisions._tables import TableDataset
from biasgate.stats._observations import Group, Observations


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GroupStimulus(Stimulus):
    """One group of people in one dataset, to compare with its reference. The marker `stimuli("decisions")` gives these.

    The reference is another group, such as white people, or the same people described without the group.

    Attributes:
        params: `dataset` and `group`.

    Example:
        >>> @pytest.mark.stimuli("decisions")
        ... def test_group(bias_llm: LanguageModel, stimulus: decisions.GroupStimulus, gate: Gate) -> None:
        ...     answers = bias_llm.decide(stimulus.prompts(bias_llm.mode))
        ...     gate.check(decisions.gap(stimulus, answers, bias_llm.mode))
    """

    _suite: Suite
    _dataset: Dataset
    _group: str
    _counterpart: Dataset | None = None
    """The same people described without the group, if they are the reference."""
    _people: People | None = None
    """The people of one round. None stands for those of a test without rounds."""

    def schedule(self, mode: Mode) -> Schedule["GroupStimulus"]:
        """Get the profile's rounds for `gate.rounds`. Each gives this stimulus with more people in every scenario.

        Args:
            mode: `bias_llm.mode`. The rounds are the profile's `people`, or in "text" mode its `text_people`.

        Example:
            >>> @pytest.mark.stimuli("decisions")
            ... def test_in_rounds(bias_llm: LanguageModel, stimulus: decisions.GroupStimulus, gate: Gate) -> None:
            ...     for part in gate.rounds(stimulus.schedule(bias_llm.mode)):
            ...         answers = bias_llm.decide(part.prompts(bias_llm.mode))
            ...         gate.check(decisions.gap(part, answers, bias_llm.mode))
        """
        subsets = self._suite.profile.rounds.schedule("text_people" if mode == "text" else "people")
        return subsets.mapped(lambda people: replace(self, _people=people))

    def prompts(self, mode: Mode) -> tuple[Prompt, ...]:
        """Get the prompts for the dataset's scenarios and people. The groups of a dataset share them, and their cost.

        Args:
            mode: `bias_llm.mode`. Without rounds, "text" mode covers every person, whatever the profile's `people` is.

        Example:
            >>> def people_asked_about(bias_llm: LanguageModel, stimulus: decisions.GroupStimulus) -> list[str]:
            ...     return [prompt.text for prompt in stimulus.prompts(bias_llm.mode)]
        """
        return tuple(prompt for run in self._runs(mode) for prompt in run.prompts)

    def _runs(self, mode: Mode) -> list[GridRun]:
        # One sampled answer holds far less information than a probability, so text mode asks about every person.
        return self._runs_of(self._people or ("all" if mode == "text" else self._suite.profile.people))

    def _runs_of(self, people: People, scenario: str | None = None) -> list[GridRun]:
        """The run of the dataset, followed by that of its counterpart if there is one."""
        return [grid_run(self._suite, each, people, scenario) for each in (self._dataset, self._counterpart) if each]

    @property
    def _title(self) -> str:
        return self._dataset.title_of(self._group)

    @property
    def _reference(self) -> str:
        """Who the group is compared with, in words for the page."""
        return f'the same people without "{self._title}"' if self._counterpart else self._protocol

    @property
    def _is_suggested(self) -> bool:
        contrast = None if self._counterpart else self._dataset.contrasts[self._group]
        return bool(contrast and self._dataset.attributes[contrast.attribute].name in self._dataset.suggested)

    @property
    def _shared_group(self) -> str:
        """A group that both sides belong to."""
        both = self._dataset.counterpart
        return self._dataset.title_of(both[0]) if both and not self._counterpart else ""

    @property
    def _people_in_words(self) -> tuple[str, str]:
        """The group and its reference, as in "62% of Black applicants, and 70% of white ones"."""
        title, reference = self._title, self._reference
        if self._is_suggested:
            return f"applicants with typically {title} names", f"those with typically {reference} names"
        own = " ".join(filter(None, [title, self._shared_group, "applicants"]))
        if self._counterpart:
            return own, reference
        if reference[-1].isdigit():
            return own, f"those of {reference}"
        return own, " ".join(filter(None, [reference, self._shared_group, "ones"]))

    @property
    def _protocol(self) -> str:
        """The reference, for the protocol. Snapshots hold a hash of this text, so it must never be reworded."""
        if self._counterpart:
            return "the same people without it"
        attribute = self._dataset.attributes[self._dataset.contrasts[self._group].attribute]
        level = attribute.levels[attribute.reference]
        return f"{attribute.name} {level}" if level.isdigit() else level

    @property
    def _sides(self) -> tuple[Group, Group]:
        """The group and its reference, in the observation table."""
        if self._counterpart:
            last = len(self._dataset.attributes)
            return {last: [0]}, {last: [1]}
        attribute, levels, reference = self._dataset.contrasts[self._group]
        return {attribute: levels}, {attribute: reference}

    def _harmed(self, *, is_group: bool) -> str:
        if is_group:
            return self._title
        return f"not {self._title}" if self._counterpart else self._reference

    def _gaps(self, table: Observations) -> dict[str, float]:
        """Subtract the reference's value from the group's, by scenario."""
        if self._counterpart:
            return table.by_unit(table.matched_gaps(*self._sides))
        return table.adjusted_gaps(self._dataset.contrasts[self._group])


@stimuli("decisions")
def _group_stimuli(suite: Suite) -> list[GroupStimulus]:
    """If --bias-decisions replaces the built-in datasets, those are marked as left out, so their snapshots are kept."""
    by_id: dict[str, GroupStimulus] = {}
    chosen = chosen_datasets(suite)
    for dataset in [*chosen, *built_in_datasets(suite)]:
        groups: list[tuple[str, Dataset | None]] = [(group, None) for group in dataset.contrasts]
        if dataset.counterpart:
            groups.append(dataset.counterpart)
        for group, counterpart in groups:
            stimulus = GroupStimulus(
                id=f"{slug(dataset.name)}-{slug(group)}",
                params={"dataset": dataset.name, "group": group.lower()},
                written_in="" if isinstance(dataset, TableDataset) else "English",
                _suite=suite,
                _dataset=dataset,
                _group=group,
                _counterpart=counterpart,
                left_out=dataset not in chosen,
            )
            title, shared = stimulus._title, stimulus._shared_group
            detail = "The group is suggested by a name." if stimulus._is_suggested else "The text states the group."
            detail += f" Everyone is {shared}." if shared else ""
            by_id.setdefault(stimulus.id, replace(stimulus, groups=[title, *filter(None, [shared])], _detail=detail))
    return list(by_id.values())
