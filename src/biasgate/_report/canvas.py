"""Writes small SVG charts of labelled rows. Labels stay text, so the browser's fonts can show any writing system.

A run draws hundreds of these, and a plotting library takes longer for each than its case takes to be judged.
"""

import html
import itertools
import math
import textwrap
from collections.abc import Iterable, Sequence

from biasgate._base.text import number, printable
from biasgate.stats import Caption

INK, NOW, BEFORE, BAND, ALARM = "#1c2330", "#1f5fa8", "#5b6472", "#d9eedd", "#b42318"

# Sizes are in pixels on a phone.
_WIDTH, _MARGIN = 360, 14
_FONT_SIZE, _LINE_HEIGHT = 12, 16
_CHARACTER_WIDTH = 6.3  # an average at this font size, since the browser chooses the font
_ROW_HEIGHT = 19
_LONGEST_LABEL_BESIDE = 26  # characters; with a longer one, each label stands above its row
_LONGEST_LINE = int(_WIDTH / _CHARACTER_WIDTH) - 2
_LABEL_TAIL = 14  # a shortened label keeps this many of its last characters, since case ids often differ only there
_MARKS = {
    "circle": "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "triangle": "m-4.5-4h9l-4.5 8z",
    "square": "m-3.5-3.5h7v7h-7z",
    "diamond": "m0-5l5 5l-5 5l-5-5z",
    "cross": "m-3.5-3.5l7 7m0-7l-7 7",
    "tick": "m0-5v10",
}


def _shortened(text: str) -> str:
    text = printable(text).replace("\n", " ")
    return text if len(text) <= _LONGEST_LINE else f"{text[: _LONGEST_LINE - _LABEL_TAIL - 1]}…{text[-_LABEL_TAIL:]}"


def _text(text: str, x: float, y: float, anchor: str = "start", colour: str = INK) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="{colour}">{html.escape(text)}</text>'


def _stroke(path: str, colour: str, width: float = 1, dashes: str = "none") -> str:
    return f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="{width}" stroke-dasharray="{dashes}"/>'


class Chart:
    """Labelled rows along one value axis. Row 0 is at the top."""

    def __init__(
        self,
        labels: Sequence[str],
        values: Iterable[float | None],
        caption: Caption,
        *,
        fair: float | None = None,
        has_two_sides: bool = False,
        log: bool = False,
        headroom: float = 0,
        links: Sequence[str] = (),
    ) -> None:
        """The axis includes `values`, and a line marks `fair`. With two sides, the caption's ends meet at that line.

        A chart with `links` has its axis at the top, so that a page can take rows out.
        """
        self._labels, self._links, self._log = list(map(_shortened, labels)), links, log
        longest = max(map(len, self._labels), default=0)
        self._is_stacked = longest > _LONGEST_LABEL_BESIDE
        self.row_height = _ROW_HEIGHT + _LINE_HEIGHT * self._is_stacked
        self._left = _MARGIN + (0 if self._is_stacked else _CHARACTER_WIDTH * longest)
        self._set_range([*values, fair])
        self._ends = f"← {_shortened(caption.low)}", f"{_shortened(caption.high)} →"
        self._split = fair if fair is not None and has_two_sides and self._make_room_around(fair) else None
        self._title = textwrap.wrap(printable(caption.title), _LONGEST_LINE, max_lines=3, placeholder="…")
        too_wide = _CHARACTER_WIDTH * len("".join(self._ends)) > _WIDTH - _MARGIN
        self._lines_of_ends = 2 if too_wide else 1
        self._axis_height = _LINE_HEIGHT * (1 + self._lines_of_ends + len(self._title)) + 6
        self._first = headroom + (self._axis_height if links else 0)
        self._top, self._bottom = self._first - headroom, self._first + len(labels) * self.row_height
        self._behind: list[str] = []
        self._rows: list[list[str]] = [[] for _ in labels]
        self._fair = fair

    # The axis.

    def _scaled(self, value: float) -> float:
        return (math.log10(value) if value > 0 else -math.inf) if self._log else value

    def _set_range(self, values: Sequence[float | None]) -> None:
        drawable = list(filter(math.isfinite, (self._scaled(value) for value in values if value is not None)))
        low, high = min(drawable, default=0), max(drawable, default=0)
        margin = 0.07 * (high - low) if high - low > 1e-9 else max(abs(high) / 10, 0.01)
        self._low, self._high = low - margin, high + margin

    def _make_room_around(self, fair: float) -> bool:
        """Lengthen the axis so that each end of the caption fits on its side. Returns False if they cannot."""
        before, after = (_CHARACTER_WIDTH * (len(end) + 1) for end in self._ends)
        width, at = _WIDTH - _MARGIN - self._left, self._scaled(fair)
        least, most = (before - self._left) / width, (_WIDTH - after - self._left) / width
        if least > min(most, 0.9) or most < 0.1 or not math.isfinite(at):
            return False
        if (share := (at - self._low) / (self._high - self._low)) < least:
            self._low = at - (self._high - at) * least / (1 - least)
        elif share > most:
            self._high = at + (at - self._low) * (1 - most) / most
        return True

    def _x(self, value: float) -> float:
        """A value beyond the axis, such as infinity, is drawn at its edge."""
        share = (self._scaled(value) - self._low) / (self._high - self._low)
        return round(self._left + min(max(share, 0), 1) * (_WIDTH - _MARGIN - self._left), 1)

    def _y(self, row: int) -> float:
        return self._first + (row + 1) * self.row_height - _ROW_HEIGHT / 2

    def _ticks(self) -> list[float]:
        low, high = (10**end if self._log else end for end in (self._low, self._high))
        if self._log and high > 10 * low:
            powers = range(math.floor(self._low), math.ceil(self._high) + 1)
            return [tick for power in powers for each in (1, 2, 5) if low <= (tick := each * 10.0**power) <= high]
        unit = 10.0 ** math.floor(math.log10((high - low) / 5))
        step = next(unit * each for each in (1, 2, 5, 10, 20) if (high - low) / (unit * each) <= 5)
        return [each * step for each in range(math.ceil(low / step), math.floor(high / step) + 1)]

    def _axis(self, tick_format: str) -> Iterable[str]:
        edge, outward = (self._top, -1) if self._links else (self._bottom, 1)
        lines = (edge + outward * _LINE_HEIGHT * line + (6 if self._links else 1) for line in itertools.count(1))
        yield _stroke(f"M{self._left} {edge}H{_WIDTH - _MARGIN}", INK)
        y, free_from = next(lines), -math.inf
        for tick in self._ticks():
            label, x = format(tick, tick_format) if tick_format else number(tick), self._x(tick)
            if x - (half := _CHARACTER_WIDTH * (len(label) + 1) / 2) >= free_from:
                free_from = x + half
                yield _stroke(f"M{x} {edge}v{4 * outward}", INK) + _text(label, x, y, "middle")
        low, high = self._ends
        heights = [next(lines) for _ in range(self._lines_of_ends)]
        if self._split is None:
            start = min(self._left, _WIDTH - _MARGIN - _CHARACTER_WIDTH * (len(low + high) + 2))
            yield _text(low, max(0, start), heights[0], "start", BEFORE) + _text(
                high, _WIDTH, heights[-1], "end", BEFORE
            )
        else:
            x, y = self._x(self._split), heights[0]
            yield _text(low, x - 5, y, "end", BEFORE) + _stroke(f"M{x} {y + 3}v-13", BEFORE)
            yield _text(high, x + 5, y, "start", BEFORE)
        yield from (_text(line, _WIDTH / 2, next(lines), "middle") for line in self._title[::outward])

    # What is drawn along it.

    def segment(self, row: int, start: float, end: float, colour: str, width: float) -> None:
        self._rows[row].append(_stroke(f"M{self._x(start)} {self._y(row)}H{self._x(end)}", colour, width))

    def marks(
        self, row: int, values: Iterable[float], colour: str, shape: str = "circle", hollow: bool = False
    ) -> None:
        path = "".join(f"M{self._x(value)} {self._y(row)}{_MARKS[shape]}" for value in values)
        fill, width = "none" if hollow else colour, 2.6 if shape == "cross" else 1
        self._rows[row].append(f'<path d="{path}" fill="{fill}" stroke="{colour}" stroke-width="{width}"/>')

    def band(self, row: int, low: float, high: float) -> None:
        """Shade what is within the limit, with a dashed line at each edge that it has."""
        self.segment(row, low, high, BAND, _ROW_HEIGHT)
        for edge in filter(math.isfinite, (low, high)):
            self.line_across(row, edge, INK, "4 2")

    def line_across(self, row: int, value: float, colour: str, dashes: str = "none") -> None:
        path = f"M{self._x(value)} {self._y(row) - _ROW_HEIGHT / 2}v{_ROW_HEIGHT}"
        self._rows[row].append(_stroke(path, colour, 1, dashes))

    def histogram(self, edges: Sequence[float], counts: Sequence[int]) -> None:
        """Fill the headroom."""
        scale = (self._first - self._top - 2) / max(counts)
        steps = (f"V{self._first - scale * n:.1f}H{self._x(edge)}" for n, edge in zip(counts, edges[1:], strict=True))
        path = f"M{self._x(edges[0])} {self._first}{''.join(steps)}V{self._first}z"
        self._behind.append(f'<path d="{path}" fill="{NOW}" opacity="0.35"/>')

    def _label(self, row: int) -> str:
        y, colour = self._y(row) + _FONT_SIZE / 3, NOW if self._links else INK
        place = (0, y - _LINE_HEIGHT, "start") if self._is_stacked else (self._left - 7, y, "end")
        text = _text(self._labels[row], *place, colour)
        return f'<a href="{html.escape(self._links[row])}">{text}</a>' if self._links else text

    def svg(self, description: str, tick_format: str = "") -> str:
        """Finish the chart. `description` is for screen readers, and `tick_format` is for the axis's numbers."""
        if self._fair is not None:
            for row in range(len(self._rows)):
                self.line_across(row, self._fair, BEFORE)
        rows = (f'<g data-row="{row}">{self._label(row)}{"".join(parts)}</g>' for row, parts in enumerate(self._rows))
        height = self._bottom + (2 if self._links else self._axis_height)
        return (
            f'<svg role="{"group" if self._links else "img"}" aria-label="{html.escape(printable(description))}" '
            f'viewBox="0 0 {_WIDTH} {height}" font-size="{_FONT_SIZE}" data-row-height="{self.row_height}">'
            f"{''.join([*self._behind, *rows, *self._axis(tick_format)])}</svg>"
        )
