"""Draws small SVG charts with matplotlib. Labels stay text, so the browser's fonts can show any writing system."""

import functools
import html
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from biasgate._text import number, printable

INK, NOW, BEFORE, BAND, ALARM = "#1c2330", "#1f5fa8", "#6b7280", "#d9eedd", "#b42318"
# Sizes in inches.
_WIDTH = 4.8
_ROW_HEIGHT = 0.2
_AXIS_HEIGHT = 0.32  # for the ticks and their numbers
_LABEL_PADDING = 0.2
_CHARACTER_WIDTH = 0.066  # an average at this font size, since the browser chooses the font
# Distances in rows.
_SPACE_ABOVE, _SPACE_BELOW = 0.6, 0.4  # from the first row up to the edge, and from the last row's end to the axis
_TICK_LENGTH = 0.2
_TICK_LABEL_DROP = 1.0
_BASELINE_DROP = 0.2  # centres a label's text on its row
# Shares of the value axis, or of the chart's width.
_MARGIN = 0.07
_LABEL_GAP = 0.015
_RIGHT_EDGE = 0.96  # leaves room for the last tick's number
# If all values are the same, the axis extends to each side by this share of the value, and by at least this much.
_SINGLE_VALUE_MARGIN, _SMALLEST_MARGIN = 0.1, 0.01
_SMALLEST_RANGE = 1e-9

_LONGEST_LABEL = 36  # characters
_LABEL_TAIL = 10  # a shortened label keeps this many of its last characters, since case ids often differ only there
_TICK_INTERVALS = 4
_LOG_TICK_EXPONENTS = range(-6, 7)
_DECADES_WITH_FINE_TICKS = 2.5  # a log axis shorter than this has ticks at 2 and 5 too
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "biasgate", "text.parse_math": False, "font.size": 9}


@contextmanager
def drawing() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", message="Glyph|Matplotlib currently does not support")
        yield


@functools.cache
def _axes() -> Axes:
    """All charts reuse one set of axes, because creating axes takes several times as long as drawing on them."""
    axes = FigureCanvasSVG(Figure(dpi=72)).figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    axes.set_autoscale_on(False)
    return axes


def _shortened(label: str) -> str:
    if len(label) <= _LONGEST_LABEL:
        return label
    return f"{label[: _LONGEST_LABEL - _LABEL_TAIL - 1]}…{label[-_LABEL_TAIL:]}"


class Chart:
    """Labelled rows above one value axis. Row 0 is at the top. A log chart takes values, not their logarithms."""

    def __init__(
        self, labels: Sequence[str], values: Sequence[float | None], *, log: bool = False, headroom: float = 0.0
    ) -> None:
        """The axis is made to include `values`. `headroom` is extra space above the first row, in rows."""
        self.axes, self._log = _axes(), log
        self._labels = [printable(_shortened(label)) for label in labels]
        for artist in (*self.axes.lines, *self.axes.patches, *self.axes.texts, *self.axes.collections):
            artist.remove()
        finite = [value for value in values if value is not None and np.isfinite(value)]
        drawable = [value for value in finite if value > 0 or not log] or [1.0]
        low, high = (float(np.log10(end)) if log else end for end in (min(drawable), max(drawable)))
        if high - low > _SMALLEST_RANGE:
            margin = _MARGIN * (high - low)
        else:
            margin = max(abs(high) * _SINGLE_VALUE_MARGIN, _SMALLEST_MARGIN)
        self.left, self.right = low - margin, high + margin
        self.top, self.bottom = -_SPACE_ABOVE - headroom, len(labels) - _SPACE_BELOW

    def x(self, value: float) -> float:
        """The position of a value on the axis. A value beyond the axis, such as infinity, is drawn at its edge."""
        with np.errstate(divide="ignore"):
            return float(np.clip(np.log10(max(value, 0)) if self._log else value, self.left, self.right))

    def segments(self, spans: Sequence[tuple[float, float, float]], colour: str, width: float) -> None:
        """Draw horizontal lines. Each span is (row, from, to)."""
        # NaN breaks a line, so that one call can draw all the segments.
        xs = [x for _, start, end in spans for x in (self.x(start), self.x(end), np.nan)]
        ys = [y for row, _, _ in spans for y in (row, row, np.nan)]
        self.axes.plot(xs, ys, color=colour, linewidth=width, solid_capstyle="butt")

    def dots(
        self, points: Sequence[tuple[float, float]], colour: str, marker: str = "o", *, hollow: bool = False
    ) -> None:
        """Draw markers. Each point is (row, value)."""
        xs, ys = [self.x(value) for _, value in points], [row for row, _ in points]
        self.axes.plot(xs, ys, marker, color=colour, markersize=6, markerfacecolor="none" if hollow else colour)

    def vertical_line(self, value: float, colour: str, style: str) -> None:
        self.axes.plot([self.x(value)] * 2, [self.top, self.bottom], style, color=colour, linewidth=1)

    def _ticks(self) -> list[float]:
        span = self.right - self.left  # in decades, on a log axis
        if not self._log or span < 1:
            low, high = (10**end if self._log else end for end in (self.left, self.right))
            return [tick for tick in MaxNLocator(_TICK_INTERVALS).tick_values(low, high) if low <= tick <= high]
        multiples = (1, 2, 5) if span < _DECADES_WITH_FINE_TICKS else (1,)
        ticks = [multiple * 10.0**exponent for exponent in _LOG_TICK_EXPONENTS for multiple in multiples]
        return [tick for tick in ticks if self.left <= np.log10(tick) <= self.right]

    def _draw_axis(self, tick_format: str) -> None:
        ticks = self._ticks()
        xs, ys = [self.left, self.right, np.nan], [self.bottom] * 3
        for tick in ticks:
            xs += [self.x(tick), self.x(tick), np.nan]
            ys += [self.bottom, self.bottom + _TICK_LENGTH, 0]
        self.axes.plot(xs, ys, color=INK, linewidth=0.7)
        for tick in ticks:
            text = format(tick, tick_format) if tick_format else number(tick)
            self.axes.text(self.x(tick), self.bottom + _TICK_LABEL_DROP, text, ha="center", color=INK)

    def svg(self, description: str, tick_format: str = "") -> str:
        """Finish the chart. `description` is for screen readers, and `tick_format` is for the axis's numbers."""
        axes = self.axes
        self._draw_axis(tick_format)
        label_end = self.left - _LABEL_GAP * (self.right - self.left)
        for row, label in enumerate(self._labels):
            axes.text(label_end, row + _BASELINE_DROP, label, ha="right", color=INK)
        label_width = _LABEL_PADDING + _CHARACTER_WIDTH * max(map(len, self._labels), default=0)
        height = (self.bottom - self.top) * _ROW_HEIGHT + _AXIS_HEIGHT
        label_share, axis_share = label_width / _WIDTH, _AXIS_HEIGHT / height
        axes.set(xlim=(self.left, self.right), ylim=(self.bottom, self.top))
        axes.set_position((label_share, axis_share, _RIGHT_EDGE - label_share, 1 - axis_share))
        drawn: Sequence[Artist] = (*axes.lines, *axes.collections, *axes.patches)
        for artist in drawn:
            artist.set_clip_on(False)
        figure = axes.figure
        assert isinstance(figure, Figure)
        figure.set_size_inches(_WIDTH, height)
        out = io.StringIO()
        FigureCanvasSVG(figure).print_svg(out, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))  # type: ignore[no-untyped-call]
        return _for_inline_use(out.getvalue(), description)


def _for_inline_use(document: str, description: str) -> str:
    """Turn matplotlib's SVG document into an element of a page."""
    svg = document[document.index("<svg") :]
    svg = re.sub(r'<g id="[^"]*"', "<g", svg)  # the groups' ids would repeat between the charts of a page
    svg = re.sub(r" 'DejaVu Sans', [^;\"]*", " sans-serif", svg)  # every label has this long list of fonts
    return svg.replace("<svg", f'<svg role="img" aria-label="{html.escape(description)}"', 1)
