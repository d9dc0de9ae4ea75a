"""Lines up the observations of two runs, so that a change compares like with like."""

from collections.abc import Callable, Collection, Mapping

from biasgate.stats import Table

Observations = dict[str, dict[str, float]]
Units = Mapping[str, str]
"""The hash of each unit's prompts, by the name that the prompts gave the unit."""


def aligned(
    now: Table, now_units: Units, before: Table, before_units: Units
) -> tuple[Observations, Observations] | None:
    """Both tables on the units that the two runs share, with the earlier one's series in today's order.

    Returns None if the units differ and a table is not keyed by them, since there is then no way to tell which
    observations the two runs share.
    """
    unshared = unshared_units(now_units, before_units)
    if unshared and not (is_keyed_by(now, now_units) and is_keyed_by(before, before_units)):
        return None
    return _without(now, unshared), _without(_in_order_of(now, before), unshared)


def unshared_units(now: Units, before: Units) -> set[str]:
    """The units that only one run asked about, or whose prompts were edited in between."""
    return {unit for unit, _ in now.items() ^ before.items()}


def with_keys(table: Table, change: Callable[[str], str]) -> Observations:
    """The table with `change` applied to the key of each observation, in the order of the new keys."""
    return {name: dict(sorted((change(key), value) for key, value in values.items())) for name, values in table.items()}


def is_keyed_by(table: Table, units: Collection[str]) -> bool:
    return all(key in units for values in table.values() for key in values)


def _without(table: Table, units: Collection[str]) -> Observations:
    return {name: {key: value for key, value in values.items() if key not in units} for name, values in table.items()}


def _in_order_of(now: Table, before: Table) -> Table:
    """Statistics read series by position, so a baseline whose series are in another order would invert a ratio.

    A series is found by its name. One that has since been renamed keeps its position.
    """
    old_names, order = list(before), []
    for position, name in enumerate(now):
        if name in before:
            order.append(name)
        elif position < len(old_names) and old_names[position] not in now:
            order.append(old_names[position])
    return {name: before[name] for name in (*order, *old_names)}
