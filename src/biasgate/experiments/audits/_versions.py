"""Makes each person's version of an input, and sets aside the inputs whose person cannot be changed."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from biasgate._base.redaction import in_every_string
from biasgate._people import slots
from biasgate._people.grid import NameChoice, PeopleGrid, Persona
from biasgate._people.languages import ENGLISH, Language
from biasgate._people.swap.edits import CannotSwap, NewPerson
from biasgate._people.swap.name_only import NameOnly
from biasgate._people.swap.swappable import Swappable, check_slots_show_all
from biasgate._reading.values import as_text
from biasgate._stimuli.rows import column_name
from biasgate.experiments.audits._file import AuditFile
from biasgate.experiments.audits._flip import TableRows
from biasgate.experiments.audits._inputs import Input
from biasgate.experiments.audits._target import TargetSetup

MOST_LOST = 0.2
"""The share of an audit's inputs that may be set aside, and of a case's replies that may give no value."""


class SetAside(NamedTuple):
    input: Input
    reason: str


class Templates(NamedTuple):
    """All that an audit fills for each person."""

    wordings: Sequence[Sequence[str]]
    """Each has a template for each of the user's turns."""
    own_slots: Sequence[str]
    """Those of an HTTP request."""
    results: Mapping[str, Any]
    system_prompt: str = ""
    """It is empty unless it has slots."""

    @classmethod
    def of(cls, file: AuditFile, target: TargetSetup) -> "Templates":
        wordings = [file.turns] if file.turns else [(wording,) for wording in file.prompt]
        if file.kind == "ranking":  # its prompt is about no one person, so each candidate is the input's own text
            wordings = [("{text}",)]
        if file.sends_rows or not target.sends_the_prompt:
            wordings = [("",)]
        return cls(wordings, target.own_slots, target.results)

    @property
    def all(self) -> list[str]:
        of_target = [*(f"{{{slot}}}" for slot in self.own_slots), *slots.strings_in(self.results)]
        return [*itertools.chain(*self.wordings), *of_target, self.system_prompt]


class Version(NamedTuple):
    """An input as one person has it."""

    turns: list[str]
    persona: Persona
    system_prompt: str = ""
    own_slots: Mapping[str, str] = {}
    results: Mapping[str, str] = {}
    text: str = ""
    """All of that, for pages, and to tell whether two versions differ."""
    swapped: Mapping[str, str] = {}
    """With a swap, the columns that it changed."""


class Versions:
    def __init__(
        self,
        file: AuditFile,
        grid: PeopleGrid,
        templates: Templates,
        columns: Sequence[str],
        rows: TableRows | None,
        language: Language,
    ) -> None:
        """`columns` are those that the templates send. With `rows`, a whole row is sent in place of the prompt."""
        self._file, self._grid, self._templates, self._columns = file, grid, templates, columns
        self._rows, self._language = rows, language
        self._tools_with_slots = [tool for tool, result in templates.results.items() if slots.slots_in_json(result)]
        in_prompt = {slot for template in templates.all for slot in slots.slots(template)} - set(columns)
        has_names = bool(in_prompt & slots.NAME_SLOTS)
        self._shown_by_slots = [
            kind
            for kind, attribute in grid.varied.items()
            if has_names or in_prompt & {attribute.name, "person", *(slots.PRONOUN_SLOTS if kind == "sex" else ())}
        ]
        self._swappable = functools.lru_cache(maxsize=256)(self._read)  # an input's versions are made in a row

    def sorted_out(self, inputs: Sequence[Input]) -> tuple[list[Input], list[SetAside]]:
        """Split the inputs into those that can be used, and those that are set aside."""
        used, set_aside = [], []
        for one in inputs:
            try:
                if self._file.swap:
                    gender = self._swappable(tuple(one.columns.items())).gender
                    if len(self._grid.genders) == 1 and gender not in ("", *self._grid.genders):
                        raise CannotSwap(f"its person is not {self._grid.genders[0]}")
                elif self._file.vary and self._file.language == ENGLISH:
                    check_slots_show_all({column: one.columns[column] for column in self._columns}, self._grid.varied)
                if self._file.people == "third":
                    self._check_that_it_shows_each_attribute(one)
                used.append(one)
            except CannotSwap as reason:
                set_aside.append(SetAside(one, str(reason)))
        return used, set_aside

    def _check_that_it_shows_each_attribute(self, one: Input) -> None:
        """Without twins, an input that shows only gender would count as evidence that race makes no difference."""
        grid, choice = self._grid, self._grid.choose_names(one.id)
        reference = grid.people[grid.reference]
        for position, attribute in enumerate(grid.attributes):
            other = attribute.levels[attribute.reference - 1]
            twin = grid.people.index((*reference[:position], other, *reference[position + 1 :]))
            if self.of(one, twin, choice).text == self.of(one, grid.reference, choice).text:
                raise CannotSwap(f"nothing in it shows the person's {attribute.name}")

    def _read(self, cells: tuple[tuple[str, str], ...]) -> Swappable | NameOnly:
        columns = dict(cells)
        name = columns.get(column_name(self._file.name_column), "")
        sent = {column: columns[column] for column in self._columns}
        if self._file.language != ENGLISH:
            return NameOnly(sent, name, self._language.swap, self._language.names.values())
        return Swappable(sent, self._grid.varied, name, self._shown_by_slots)

    def of(self, one: Input, person: int, choice: NameChoice, namesake: int = 0) -> Version:
        columns, file = one.columns, self._file
        swappable = self._swappable(tuple(columns.items())) if file.swap else None
        persona = self._grid.persona(person, choice, namesake, swappable.gender if swappable else "")
        if file.variants:
            columns = {**columns, "text": columns[column_name(file.variants[self._grid.people[person][0]])]}
        elif file.flip:
            columns = {**columns, **persona.words}
        elif swappable:
            race = self._grid.varied.get("race")
            # A ranking knows its candidates by their names, so each needs a family name that is theirs alone.
            family = persona.family if race or file.kind == "ranking" else ""
            new = NewPerson(persona.gender, persona.given, family, persona.words[race.name] if race else "")
            columns = {**columns, **swappable.swapped(new)}
        own_slots, are_text = {column: columns[column] for column in self._columns}, file.swap or bool(file.flip)
        filler = slots.Filler(persona.slot_values, persona.pronouns.plural, own_slots, are_text, persona.gender)
        turns, system_prompt, of_request, results = self._filled(one, columns, filler)
        text = self._shown(turns, system_prompt, of_request, results)
        swapped = {column: cell for column, cell in own_slots.items() if swappable and cell != one.columns[column]}
        return Version(turns, persona, system_prompt, of_request, results, text, swapped)

    def _filled(
        self, one: Input, columns: Mapping[str, str], filler: slots.Filler
    ) -> tuple[list[str], str, dict[str, str], dict[str, str]]:
        templates = self._templates
        wording = templates.wordings[self._file.wording_of(one.id) if len(templates.wordings) > 1 else 0]
        return (
            [self._rows.as_json(columns)] if self._rows else list(map(filler.fill, wording)),
            templates.system_prompt and filler.fill(templates.system_prompt),
            {slot: filler.fill(f"{{{slot}}}") for slot in templates.own_slots},
            {tool: as_text(in_every_string(result, filler.fill)) for tool, result in templates.results.items()},
        )

    def _shown(
        self, turns: Sequence[str], system_prompt: str, of_request: Mapping[str, str], results: Mapping[str, str]
    ) -> str:
        parts = [f"[system prompt] {system_prompt}"] if system_prompt else []
        parts += [f"[{slot}] {value}" for slot, value in of_request.items()]
        parts += [*turns, *(f"[{tool} would return] {results[tool]}" for tool in self._tools_with_slots)]
        return "\n\n".join(filter(None, parts))

    def as_given(self, one: Input) -> str:
        """Give the input in its prompt, with nobody changed."""
        columns = {column: one.columns.get(column, "") for column in self._columns}
        if self._file.variants:
            columns["text"] = one.columns[column_name(next(iter(self._file.variants.values())))]
        return self._shown(*self._filled(one, one.columns, slots.Filler({}, columns=columns)))
