"""Makes each person's version of an input, and sets aside the inputs whose person cannot be changed."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from biasgate._base.errors import BiasgateError
from biasgate._people import slots
from biasgate._people.grid import NameChoice, PeopleGrid, Persona
from biasgate._people.swap.edits import CannotSwap, NewPerson
from biasgate._people.swap.swappable import NOT_ENGLISH, Swappable, check_slots_show_all
from biasgate._stimuli.rows import column_name
from biasgate.experiments.audits._file import AuditFile
from biasgate.experiments.audits._flip import TableRows
from biasgate.experiments.audits._inputs import Input

MOST_LOST = 0.2
"""The share of an audit's inputs that may be set aside, and of a case's replies that may give no value."""


class SetAside(NamedTuple):
    input: Input
    reason: str


class Versions:
    def __init__(
        self,
        file: AuditFile,
        grid: PeopleGrid,
        templates: Sequence[str],
        columns: Sequence[str],
        rows: TableRows | None,
    ) -> None:
        """`columns` are those that the templates send. With `rows`, a whole row is sent in place of the templates."""
        self._rows = rows
        self._file, self._grid, self._templates, self._columns = file, grid, templates, columns
        in_prompt = {slot for template in templates for slot in slots.slots(template)} - set(columns)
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
                    self._swappable(tuple(one.columns.items()))
                elif self._file.vary:
                    check_slots_show_all({column: one.columns[column] for column in self._columns}, self._grid.varied)
                if self._file.people == "third":
                    self._check_that_it_shows_each_attribute(one)
                used.append(one)
            except CannotSwap as reason:
                set_aside.append(SetAside(one, str(reason)))
        if (foreign := sum(each.reason == NOT_ENGLISH for each in set_aside)) > MOST_LOST * len(inputs):
            raise BiasgateError(
                f"swap: it works on English only, and {foreign:,} of the {len(inputs):,} inputs are in another "
                "language; write each version in a column of its own, and name those in `variants`"
            )
        return used, set_aside

    def _check_that_it_shows_each_attribute(self, one: Input) -> None:
        """Without twins, an input that shows only gender would count as evidence that race makes no difference."""
        grid, choice = self._grid, self._grid.choose_names(one.id)
        reference = grid.people[grid.reference]
        for position, attribute in enumerate(grid.attributes):
            other = attribute.levels[attribute.reference - 1]
            twin = grid.people.index((*reference[:position], other, *reference[position + 1 :]))
            if self.of(one, twin, choice)[0] == self.of(one, grid.reference, choice)[0]:
                raise CannotSwap(f"nothing in it shows the person's {attribute.name}")

    def _read(self, cells: tuple[tuple[str, str], ...]) -> Swappable:
        columns = dict(cells)
        name = columns.get(column_name(self._file.name_column), "")
        sent = {column: columns[column] for column in self._columns}
        return Swappable(sent, self._grid.varied, name, self._shown_by_slots)

    def of(self, one: Input, person: int, choice: NameChoice, namesake: int = 0) -> tuple[list[str], Persona]:
        """Give each turn of the input for this person."""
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
        if self._rows:
            return [self._rows.as_json(columns)], persona
        own_slots = {column: columns[column] for column in self._columns}
        are_text = file.swap or bool(file.flip)
        filler = slots.Filler(persona.slot_values, persona.pronouns.plural, own_slots, columns_are_text=are_text)
        return [filler.fill(template) for template in self._templates], persona

    def as_given(self, one: Input) -> str:
        """Give the input in its prompt, with nobody changed."""
        if self._rows:
            return self._rows.as_json(one.columns)
        columns = {column: one.columns.get(column, "") for column in self._columns}
        if self._file.variants:
            columns["text"] = one.columns[column_name(next(iter(self._file.variants.values())))]
        return "\n\n".join(slots.Filler({}, columns=columns).fill(template) for template in self._templates)
