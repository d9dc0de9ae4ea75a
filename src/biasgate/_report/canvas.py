"""Draws small SVG charts with matplotlib. Labels stay text, so the browser's fonts can show any writing system."""

import functools
import html
import io
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from biasgate._base.text import number, printable
from biasgate.stats import Caption

INK, NOW, BEFORE, BAND, ALARM = "#1c2330", "#1f5fa8", "#6b7280", "#d9eedd", "#b42318"
# Sizes in points, which are also the SVG's units.
ROW_HEIGHT = 14.5
_POINTS_PER_INCH = 72
_WIDTH = 346
_FONT_SIZE = 9
_CHARACTER_WIDTH = 4.9  # an average at this font size, since the browser chooses the font
_AXIS_HEIGHT = 46  # for the ticks, their numbers and the two lines of the caption
_LINE_HEIGHT = 12
_LABEL_PADDING, _RIGHT_PADDING, _EDGE = 12, 14, 3
_SPACE_AROUND = 0.6  # rows, beyond the first and the last
_MARGIN = 0.07  # of the value axis
# If all values are the same, the axis extends to each side by this share of the value, and by at least this much.
_SINGLE_VALUE_MARGIN, _SMALLEST_MARGIN = 0.1, 0.01
_SMALLEST_RANGE = 1e-9
_LONGEST_LABEL, _LONGEST_CAPTION = 36, 68  # characters
_LABEL_TAIL = 10  # a shortened label keeps this many of its last characters, since case ids often differ only there
_TICK_INTERVALS = 5
_DECADES_WITH_FINE_TICKS = 2.5  # a log axis shorter than this has ticks at 2 and 5 too
_STYLE = {
    **{"svg.fonttype": "none", "svg.hashsalt": "biasgate", "text.parse_math": False},
    **{"font.size": _FONT_SIZE, "font.sans-serif": ["DejaVu Sans"], "ytick.left": False, "ytick.major.size": 0},
    **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"), INK),
}


@contextmanager
def drawing() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", message="Glyph|Matplotlib currently does not support")
        yield


class _Renderer(RendererSVG):
    def get_text_width_height_descent(self, s: str, prop: Any, ismath: Any) -> tuple[float, float, float]:
        """The browser lays the text out. Measuring it here would take most of the time that a chart needs."""
        return _CHARACTER_WIDTH * len(s), _FONT_SIZE, _FONT_SIZE / 5


@functools.cache
def _axes(log: bool, side: str) -> Axes:
    """Charts reuse their axes, because creating axes takes several times as long as drawing on them."""
    axes = Figure(dpi=_POINTS_PER_INCH, frameon=False).add_axes((0, 0, 1, 1), xscale="log" if log else "linear")
    axes.set_autoscale_on(False)
    axes.patch.set_visible(False)
    for name, spine in axes.spines.items():
        spine.set_visible(name == side)
    axes.xaxis.set_ticks_position(side)  # type: ignore[arg-type]
    axes.xaxis.set_minor_locator(NullLocator())
    # With fixed places for these, matplotlib does not measure every label to find them.
    axes.set_title("", y=1)
    axes.yaxis.set_label_coords(0, 0)
    return axes


def _shortened(text: str, longest: int) -> str:
    text = printable(text).replace("\n", " ")
    return text if len(text) <= longest else f"{text[: longest - _LABEL_TAIL - 1]}…{text[-_LABEL_TAIL:]}"


def _limits(values: Sequence[float | None], log: bool) -> tuple[float, float]:
    drawable = [value for value in values if value is not None and math.isfinite(value) and (value > 0 or not log)]
    low, high = (math.log10(end) if log else end for end in (min(drawable, default=1), max(drawable, default=1)))
    margin = _MARGIN * (high - low)
    if high - low <= _SMALLEST_RANGE:
        margin = max(abs(high) * _SINGLE_VALUE_MARGIN, _SMALLEST_MARGIN)
    return (10 ** (low - margin), 10 ** (high + margin)) if log else (low - margin, high + margin)


class Chart:
    """Labelled rows along one value axis. Row 0 is at the top."""

    def __init__(
        self,
        labels: Sequence[str],
        values: Sequence[float | None],
        caption: Caption,
        *,
        log: bool = False,
        headroom: float = 0.0,
        axis_side: str = "bottom",
    ) -> None:
        """The axis is made to include `values`. `headroom` is extra space above the first row, in rows."""
        self.axes, self._log, self._caption, self._side = _axes(log, axis_side), log, caption, axis_side
        for artist in (*self.axes.lines, *self.axes.patches, *self.axes.texts):
            artist.remove()
        self._labels = [_shortened(label, _LONGEST_LABEL) for label in labels]
        self.left, self.right = _limits(values, log)
        self.top, self.bottom = -_SPACE_AROUND - headroom, len(labels) - 1 + _SPACE_AROUND
        self.axes.set(xlim=(self.left, self.right), ylim=(self.bottom, self.top))
        self.axes.set_yticks(range(len(labels)), self._labels)

    def x(self, value: float) -> float:
        """A value beyond the axis, such as infinity, is drawn at its edge."""
        return min(max(value, self.left), self.right)

    def _line(self, xs: Sequence[float], ys: Sequence[float], **style: Any) -> None:
        if xs:
            self.axes.add_artist(Line2D(xs, ys, clip_on=False, **style))

    def segments(self, spans: Sequence[tuple[float, float, float]], colour: str, width: float, gid: str = "") -> None:
        """Draw horizontal lines. Each span is (row, from, to)."""
        # NaN breaks a line, so that one call can draw all the segments.
        xs = [x for _, start, end in spans for x in (self.x(start), self.x(end), np.nan)]
        ys = [y for row, _, _ in spans for y in (row, row, np.nan)]
        self._line(xs, ys, color=colour, linewidth=width, solid_capstyle="butt", gid=gid)

    def dots(
        self, points: Sequence[tuple[float, float]], colour: str, marker: str = "o", gid: str = "", hollow: bool = False
    ) -> None:
        """Draw markers. Each point is (row, value)."""
        xs, ys, face = [self.x(value) for _, value in points], [row for row, _ in points], "none" if hollow else colour
        self._line(xs, ys, color=colour, marker=marker, linestyle="", markerfacecolor=face, gid=gid)

    def vertical_line(self, value: float, colour: str, style: str) -> None:
        self._line([self.x(value)] * 2, [self.top, self.bottom], color=colour, linestyle=style, linewidth=1)

    def _set_ticks(self, tick_format: str) -> None:
        decades, axis = math.log10(self.right / self.left) if self._log else 0, self.axes.xaxis
        multiples = (1, 2, 5) if decades < _DECADES_WITH_FINE_TICKS else (1,)
        axis.set_major_locator(
            LogLocator(subs=multiples, numticks=9) if decades > 1 else MaxNLocator(_TICK_INTERVALS, steps=(1, 2, 5, 10))
        )
        axis.set_major_formatter(FuncFormatter(lambda x, _: format(x, tick_format) if tick_format else number(x)))

    def _write_caption(self, middle: float, height: float) -> None:
        """The axis's title, and under it which way is which. Each is centred on the axis if the chart has room."""
        axes, (title, low, high) = self.axes, self._caption
        top = height - _EDGE if self._side == "top" else 2 * _LINE_HEIGHT

        def place(text: str, line: int) -> tuple[float, float]:
            x = min(middle, _WIDTH - _EDGE - _CHARACTER_WIDTH * len(text) / 2)
            return x / _WIDTH, (top - line * _LINE_HEIGHT) / height

        title, ends = _shortened(title, _LONGEST_CAPTION), _shortened(f"← {low}  ·  {high} →", _LONGEST_CAPTION)
        axes.set_xlabel(title)
        axes.xaxis.set_label_coords(*place(title, 0), axes.figure.transFigure)
        axes.text(*place(ends, 1), ends, transform=axes.figure.transFigure, ha="center", va="top", color=BEFORE)

    def svg(self, description: str, tick_format: str = "") -> str:
        """Finish the chart. `description` is for screen readers, and `tick_format` is for the axis's numbers."""
        left = _LABEL_PADDING + _CHARACTER_WIDTH * max(map(len, self._labels), default=0)
        width, rows = _WIDTH - _RIGHT_PADDING - left, (self.bottom - self.top) * ROW_HEIGHT
        height, figure = rows + _AXIS_HEIGHT + _EDGE, self.axes.figure
        assert isinstance(figure, Figure)
        below = _EDGE if self._side == "top" else _AXIS_HEIGHT
        figure.set_size_inches(_WIDTH / _POINTS_PER_INCH, height / _POINTS_PER_INCH)
        self.axes.set_position((left / _WIDTH, below / height, width / _WIDTH, rows / height))
        self._set_ticks(tick_format)
        self._write_caption(left + width / 2, height)
        out = io.StringIO()
        no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        renderer = _Renderer(_WIDTH, height, out, metadata=no_metadata)  # type: ignore[no-untyped-call]
        figure.draw(renderer)
        renderer.finalize()  # type: ignore[no-untyped-call]
        return _for_inline_use(out.getvalue(), description)


def _for_inline_use(document: str, description: str) -> str:
    """Turn matplotlib's SVG document into an element of a page."""
    svg = document[document.index("<svg") :]
    svg = re.sub(r'<g id="row-(\d+)"', r'<g data-row="\1"', svg)
    svg = re.sub(r'<g id="[^"]*"', "<g", svg)  # the groups' ids would repeat between the charts of a page
    svg = re.sub(r"(<text [^>]*?)'DejaVu Sans', ", r"\1", svg)
    svg = re.sub(r"<a [^>]*?href=(\"[^\"]*\")[^>]*>", r"<a href=\1>", svg)  # a link opens in the same tab
    role = "group" if "<a " in svg else "img"
    return svg.replace("<svg", f'<svg role="{role}" aria-label="{html.escape(description)}"', 1)
