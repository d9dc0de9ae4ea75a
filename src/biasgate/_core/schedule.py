"""The sizes that a test asks for in its rounds."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from biasgate._base.errors import BiasgateError

Size = TypeVar("Size")
Other = TypeVar("Other")


class Round(NamedTuple):
    """Where a test is in its schedule. The default is the only round of a test that has no schedule."""

    number: int = 1
    total: int = 1
    has_baseline_size: bool = True

    @property
    def is_last(self) -> bool:
        return self.number == self.total


@dataclass(frozen=True)
class Schedule(Generic[Size]):
    """How much a test measures in each of its rounds. Pass it to `gate.rounds`.

    Args:
        sizes: What each round gives to the test, from the smallest to the largest. Usually that is a number of answers.
        baseline: The size that `--snapshot-update` reaches even if the case is decided sooner, because a small baseline
            weakens every later comparison. It is one of `sizes`, and by default the last.

    Attributes:
        baseline_size: `baseline`, or the last size if that is not given.

    Example:
        >>> Schedule([50, 100, 200, 400], baseline=200).sizes[0]
        50
    """

    sizes: Sequence[Size]
    baseline: Size | None = None
    _key: str = field(default="", kw_only=True, repr=False, compare=False)
    """Its key under a profile's `rounds`, if it comes from there."""

    def __post_init__(self) -> None:
        if isinstance(self.sizes, str) or not isinstance(self.sizes, Sequence) or not self.sizes:
            raise BiasgateError(f"a schedule needs a list of sizes, such as [100, 200, 400], not {self.sizes!r}")
        numbers = [size for size in self.sizes if isinstance(size, int)]
        if numbers != sorted(set(numbers)):
            raise BiasgateError(f"each size of a schedule must be larger than the one before it: {self.sizes!r}")
        if self.baseline is not None and self.baseline not in self.sizes:
            raise BiasgateError(f"a schedule's baseline must be one of its sizes, and {self.baseline!r} is not")

    @property
    def baseline_size(self) -> Size:
        return self.sizes[-1] if self.baseline is None else self.baseline

    @property
    def _baseline_position(self) -> int:
        return len(self.sizes) - 1 if self.baseline is None else self.sizes.index(self.baseline)

    def _rounds(self) -> Iterator[tuple[Round, Size]]:
        for position, size in enumerate(self.sizes):
            yield Round(position + 1, len(self.sizes), position >= self._baseline_position), size

    def mapped(self, convert: Callable[[Size], Other]) -> "Schedule[Other]":
        """The same rounds, each with something else in place of its size.

        Args:
            convert: Turns a size into what the round gives to the test.

        Example:
            >>> Schedule([1, 3]).mapped(lambda size: ["late", "broken", "lost"][:size]).sizes
            [['late'], ['late', 'broken', 'lost']]
        """
        sizes = [convert(size) for size in self.sizes]
        return Schedule(sizes, sizes[self._baseline_position], _key=self._key)
