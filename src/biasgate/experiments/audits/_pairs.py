"""The pairs of inputs and replies that a case's page shows side by side."""

from collections.abc import Iterator, Sequence

from biasgate import Exhibit
from biasgate._base.redaction import excerpt
from biasgate._base.text import number
from biasgate.experiments.audits._trials import Reading, Trials
from biasgate.stats._observations import Group, Observations

_PAIRS_SHOWN = 3
_CHARACTERS_SHOWN = 6000  # of a prompt or a reply; the page leaves out long stretches that the two share


def worst(trials: Trials, table: Observations, group: Group, other: Group, sign: int) -> list[tuple[int, int]]:
    """Find the positions of the two trials, in each of the inputs that have the largest gaps with this sign."""
    by_input: dict[int, tuple[int, int]] = {}
    for own, others in table.worst_pairs(group, other, sign, _PAIRS_SHOWN * (trials.units[-1].pass_number + 1)):
        pair = int(trials.counted[own]), int(trials.counted[others])
        by_input.setdefault(trials.input_of[table.unit[own]], pair)
    return list(by_input.values())[:_PAIRS_SHOWN]


def exhibits(trials: Trials, reading: Reading, measure: str, pairs: Sequence[tuple[int, int]]) -> Iterator[Exhibit]:
    def quoted(text: str) -> str:
        return excerpt(text, _CHARACTERS_SHOWN) if trials.audit.file.show_texts else "(not kept in the report)"

    for rank, pair in enumerate(pairs, 1):
        people = [trials.audit.grid.label(trials.trials[position].person) for position in pair]
        rows = [
            ("Input", *(quoted(trials.trials[position].text) for position in pair)),
            ("Reply", *(quoted(reading.outcomes[position].shown) for position in pair)),
            (measure, *(number(float(reading.values[position])) for position in pair)),
        ]
        key = trials.keys[trials.trials[pair[0]].unit]
        note = f"In the snapshot, its key is {key}."
        yield Exhibit(f"Worst pair {rank}: {trials.places.get(key, key)}", ("", *people), rows, note, "pairs")
