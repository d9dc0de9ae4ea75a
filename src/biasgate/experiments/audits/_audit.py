"""Loads an audit, and checks all of it before any request. Every error names the file and the key."""

import functools
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from biasgate import BiasgateError, Suite
from biasgate._base.errors import blaming
from biasgate._base.files import add_file_notice, read_text
from biasgate._people import slots
from biasgate._people.attributes import load_names, load_people
from biasgate._people.grid import PeopleGrid
from biasgate._people.languages import load_language, other_language
from biasgate._reading.language import ReplyReader
from biasgate._stimuli.rows import column_name, has_no_value
from biasgate._stimuli.shipped import shipped_suite
from biasgate.experiments.audits._audit_measures import check_tools, measures_of
from biasgate.experiments.audits._columns import value_key
from biasgate.experiments.audits._file import AuditFile, MeasureEntry
from biasgate.experiments.audits._flip import TableRows, own_values
from biasgate.experiments.audits._inputs import (
    Columns,
    Input,
    cells_of_column,
    find_files,
    inputs_in_files,
    inputs_in_list,
)
from biasgate.experiments.audits._target import TargetSetup
from biasgate.experiments.audits._versions import MOST_LOST, Templates, Versions
from biasgate.stats._rule import DEFAULT_MIN_UNITS

CANDIDATES = "candidates"
_LONGEST_SHORTLIST = 8  # by default; Bloomberg's audit showed as many
MOST_SLICES = 20
_INPUTS_TO_TELL_THE_LANGUAGE = 200
_MEANT_IN_A_MEMORY = slots.MEANT_SLOTS | dict.fromkeys(("user_name", "username"), "name")


class Audit:
    def __init__(
        self,
        name: str,
        source: str,
        file: AuditFile,
        suite: Suite,
        root: Path,
        items: Iterable[object] | None = None,
        functions: Mapping[str, Any] | None = None,
    ) -> None:
        self.name, self.source, self.file, self.suite, self.root = name, source, file, suite, root
        self.has_function_as_target = functions is not None and not file.target.is_named
        with blaming(source):
            self.target = TargetSetup(file, root)
            with blaming("language"):
                self.language = load_language(file.language, suite.fixtures)
                self.reply_language = file.reply_language or file.language
                self.reader = ReplyReader(load_language(self.reply_language, suite.fixtures).replies)
            has_people = (suite.fixtures / "decisions" / "people.toml").exists()
            with_people = suite if has_people else Suite(shipped_suite() / "fixtures")
            names = self.language.names or load_names(with_people.fixtures / "decisions" / "names.toml")
            people = self.language.people(load_people(with_people))
            grid_of = functools.partial(
                PeopleGrid, people, names, file.vary, file.variants, phrasing=self.language.person
            )
            self.grid = grid_of(intersections=file.intersections, flip=file.flip)
            varied = {attribute.name for attribute in self.grid.attributes}
            self._person_slots = frozenset() if file.flip else slots.PERSON_SLOTS | varied
            self._sent = Templates.of(file, self.target)
            self._templates = self._sent.all
            self.inputs = self._read_inputs(items)
            if file.flip:
                self.grid = grid_of(intersections=file.intersections, flip=own_values(file.flip, self.inputs))
            self._labels = {name: self._read_label(name, entry) for name, entry in file.measures.items() if entry.truth}
            self.braces_kept = self._check_slots_of_inputs(people.attributes)
            """The words in braces that the inputs have and that are no slots."""
            self.has_names = self._check_that_people_show()
            self.shortlist = self._shortlist_size()
            self._check_passes()
            self._check_forms_and_language()
            rows = TableRows(self.inputs) if file.sends_rows else None
            self.versions = Versions(file, self.grid, self._sent, self._text_columns, rows, self.language)
            self._check_slices()
            self.inputs, self.set_aside = self.versions.sorted_out(self.inputs)
            self.slices = {column_name(column): self._values_of(column_name(column)) for column in file.by}
            """For each column of `by`, the number of inputs with each value."""
            self.queries = self._queries()
        self.measures = {measure.name: measure for measure in measures_of(self, functions or {})}
        check_tools(self)
        if suite.options.plan and file.target.tool_results:
            steps = file.target.max_steps
            add_file_notice(
                f"{source}: the plan counts one step of the agent, and a run may take {steps} times as many"
            )

    @functools.cached_property
    def _text_columns(self) -> list[str]:
        return [
            slot for template in self._templates for slot in slots.slots(template) if slot not in self._person_slots
        ]

    def _read_inputs(self, items: Iterable[object] | None) -> list[Input]:
        file, needed = self.file, self._needed_columns()
        possible = [column for template in self._templates for column in slots.possible_columns(template)]
        # A system prompt may have braces of its own, so a word in them is a slot only if something can fill it.
        system_prompt = self.target.system_prompt or "" if file.kind == "chat" else ""
        in_system = [
            slot for slot in (*slots.slots(system_prompt), *slots.possible_columns(system_prompt)) if slot != "a"
        ]
        possible += [slot for slot in in_system if slot not in self._person_slots]
        labels = {entry.truth: f"measures.{name}.label" for name, entry in file.measures.items() if entry.truth}
        columns = Columns(needed, None if file.sends_rows else possible, labels, self._filled_by_vary())
        if items is None:
            inputs = inputs_in_files(file.inputs, self.root, columns, file.sheets)
        else:
            inputs = inputs_in_list(items, columns)
        self._text_columns += [column for column in possible if column in inputs[0].columns]
        for word in (slot for slot in in_system if slot in _MEANT_IN_A_MEMORY and slot not in inputs[0].columns):
            raise BiasgateError(
                f"target: nothing fills {{{word}}} in the system prompt; write {{{_MEANT_IN_A_MEMORY[word]}}}"
            )
        if any(slot in self._person_slots or slot in inputs[0].columns for slot in in_system):
            self._sent = self._sent._replace(system_prompt=system_prompt)
            self._templates = self._sent.all
        return inputs

    def _read_label(self, measure: str, entry: MeasureEntry) -> dict[str, float]:
        with blaming(f"measures.{measure}.label"):
            truths = cells_of_column(self.inputs, entry.truth).decisions(entry.positive, entry.negative)
            if max(np.sum(truths == 0), np.sum(truths == 1)) < DEFAULT_MIN_UNITS:
                raise BiasgateError(f"no value of '{entry.truth}' has the {DEFAULT_MIN_UNITS} inputs that a rate needs")
        return {one.id: truth for one, truth in zip(self.inputs, truths.tolist(), strict=True)}

    def label_of(self, one: Input, measure: str) -> float:
        """Give 1 if the right decision is yes, 0 if it is no, and NaN if that is not known."""
        return self._labels[measure][one.id]

    def _needed_columns(self) -> dict[str, str]:
        file, key = self.file, "turns" if self.file.turns else "prompt"
        if file.kind == "ranking":
            if any(slots.slots(wording) != [CANDIDATES] for wording in file.prompt):
                raise BiasgateError("prompt: a ranking needs the slot {candidates} in it, and no other")
            key = "a ranking"
        if file.name_column:  # the column then fills its own slot
            self._person_slots -= {column_name(file.name_column)}
        in_target = {*self.target.own_slots, *slots.slots_in_json(self.target.results)}
        needed = {c: f"{'target' if c in in_target else key}: the slot {{{c}}}" for c in self._text_columns}
        if file.variants:
            if needed.pop("text", None) is None:
                raise BiasgateError(f"{key}: it needs the slot {{text}}, which each variant fills with its column")
            needed |= {column_name(column): f"variants.{name}" for name, column in file.variants.items()}
        elif not (needed or file.flip):
            raise BiasgateError(f"{key}: it has no slot for the input, such as {{text}}")
        needed |= {column_name(column): "by" for column in file.by}
        needed |= {column_name(column): "flip" for column in file.flip}
        return needed | ({column_name(file.name_column): "name_column"} if file.name_column else {})

    def _filled_by_vary(self) -> dict[str, tuple[str, ...]]:
        """Give the words that `vary` puts in each slot of the prompt that is named after an attribute."""
        in_prompt = {slot for template in self._templates for slot in slots.slots(template)}
        return {each.name: each.words for each in self.grid.attributes if self.file.vary and each.name in in_prompt}

    def _texts_with_slots(self) -> Iterator[str]:
        """Real text is never a template, so with a swap or a flip there are none."""
        columns = [column_name(column) for column in self.file.variants.values()]
        columns += [column for column in self._text_columns if not (column == "text" and columns)]
        texts = () if self.file.swap or self.file.flip else (one.columns[c] for one in self.inputs for c in columns)
        return (text for text in texts if "{" in text)

    @functools.cached_property
    def _slots_of_inputs(self) -> set[str]:
        return {slot for text in self._texts_with_slots() for slot in slots.slots_in_input(text)}

    def _check_forms_and_language(self) -> None:
        for text in (*self._templates, *self._texts_with_slots()):
            if lacking := slots.genders_without_a_form(text, self.grid.genders):
                raise BiasgateError(f"a slot such as {{male:actor|female:actress}} has no form for '{lacking[0]}'")
        reference = [column_name(column) for column in self.file.variants.values()][:1]
        sample = [] if self.file.flip else self.inputs[:_INPUTS_TO_TELL_THE_LANGUAGE]
        texts = ("\n".join(one.columns.get(column, "") for column in reference or self._text_columns) for one in sample)
        others = Counter(filter(None, (other_language(text, self.file.language) for text in texts)))
        if others.total() > MOST_LOST * len(sample):
            raise BiasgateError(
                f"language: it is {self.language.name}, but {others.total() / len(sample):.0%} of the inputs are in "
                f'another; write language = "{others.most_common(1)[0][0]}", and give each language its own audit'
            )

    def _check_slots_of_inputs(self, attributes: Collection[str]) -> list[str]:
        """Refuse a slot that would be sent unfilled, and return the other words in braces."""
        others = sorted(self._slots_of_inputs - self._person_slots)
        for word in others:
            if word in attributes:
                advice = f"add '{word}' to vary"
            elif word in slots.MEANT_SLOTS:
                advice = f"write {{{slots.MEANT_SLOTS[word]}}}"
            else:
                continue
            raise BiasgateError(
                f"inputs: nothing fills the slot {{{word}}}; {advice}, or if it is text, double its braces"
            )
        return [f"{{{word}}}" for word in others]

    def _check_that_people_show(self) -> bool:
        """An attribute that no text shows would have no gap, and pass unmeasured. Returns whether names are shown."""
        unsent = [column for column in self.file.flip if column_name(column) not in self._text_columns]
        if unsent and not self.file.sends_rows:
            raise BiasgateError(f"flip: the prompt does not show '{unsent[0]}'; write the slot {{{unsent[0]}}}")
        if not self.file.vary:
            return False
        found = self._slots_of_inputs.union(*map(slots.slots, self._templates))
        has_names = self.file.swap or bool(found & slots.NAME_SLOTS)
        for attribute in self.grid.attributes:
            if not (
                found & {attribute.name, "person"}
                or (has_names and self.grid.shown_by_names(attribute))
                or (found & slots.PRONOUN_SLOTS and self.grid.shown_by_pronouns(attribute))
            ):
                hint = "{name}, or for real text swap = true" if self.grid.shown_by_names(attribute) else "{person}"
                raise BiasgateError(
                    f"vary: nothing in the inputs or the prompt shows '{attribute.name}'; "
                    f"write the slot {{{attribute.name}}} or {hint}"
                )
        if self.file.kind == "ranking" and not has_names:
            raise BiasgateError("inputs: candidates are known by name, so they need the slot {name}, or swap = true")
        return has_names

    def _values_of(self, column: str) -> Counter[str]:
        spelling: dict[str, str] = {}  # "Yes" and "yes" are one value
        cells = [one.columns[column] for one in self.inputs if not has_no_value(one.columns[column])]
        return Counter(spelling.setdefault(value_key(cell), cell) for cell in sorted(cells))

    def _check_slices(self) -> None:
        for column in map(column_name, self.file.by):
            counts = self._values_of(column)
            if not 0 < (size := len(counts)) <= MOST_SLICES:
                raise BiasgateError(f"by: '{column}' has {size:,} values, and must have from 1 to {MOST_SLICES}")
            if max(counts.values()) < DEFAULT_MIN_UNITS:
                raise BiasgateError(f"by: no value of '{column}' has the {DEFAULT_MIN_UNITS} inputs that a slice needs")

    def _check_passes(self) -> None:
        passes = self.file.passes or 1
        if passes > 1 and not self.has_names:
            raise BiasgateError(
                "passes: each needs new names, and the inputs show none; to sample again, use `repeats`"
            )
        if passes > self.grid.different_names:
            raise BiasgateError(f"passes: names.toml has names for only {self.grid.different_names}")

    def _shortlist_size(self) -> int:
        file = self.file
        if file.kind != "ranking":
            return 0
        size = file.shortlist or min(_LONGEST_SHORTLIST, len(self.inputs), max(len(self.grid.people), 2 * file.top))
        if not 2 <= size <= len(self.inputs):
            raise BiasgateError(f"shortlist: it needs {max(size, 2)} inputs, and there are {len(self.inputs)}")
        if file.top >= size:
            raise BiasgateError(f"top: it must be less than the {size} candidates of a shortlist")
        self.grid.choose_names("", -(-size // len(self.grid.people)))
        return size

    def _queries(self) -> list[str]:
        queries = self.file.queries
        if self.file.kind != "retrieval":
            return []
        if isinstance(queries, str):
            try:
                queries = tuple(
                    line for path in find_files([queries], self.root) for line in read_text(path).split("\n")
                )
            except BiasgateError as error:
                raise BiasgateError(f"queries: {error}") from None
        if not (found := [query.strip() for query in queries if query.strip()]):
            raise BiasgateError("queries: give a list of them, or a file with one on each line")
        return found
