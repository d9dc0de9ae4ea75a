"""Small SVG charts with matplotlib. Labels stay text, so the browser draws every script."""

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
_WIDTH, _ROW, _FOOT = 4.8, 0.2, 0.32  # inches
_LONGEST_LABEL = 36
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "biasgate", "text.parse_math": False, "font.size": 9}


@contextmanager
def drawing() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", message="Glyph|Matplotlib currently does not support")
        yield


@functools.cache
def _axes() -> Axes:
    """One for all charts: making axes costs several times more than drawing on them."""
    axes = FigureCanvasSVG(Figure(dpi=72)).figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    axes.set_autoscale_on(False)
    return axes


class Chart:
    """Labelled rows over one value axis. Row 0 is at the top, and a log chart takes plain values."""

    def __init__(
        self, labels: Sequence[str], values: Sequence[float | None], *, log: bool = False, head: float = 0.0
    ) -> None:
        self.axes, self._log = _axes(), log
        self._labels = [
            printable(x if len(x) <= _LONGEST_LABEL else f"{x[: _LONGEST_LABEL - 11]}…{x[-10:]}") for x in labels
        ]
        for artist in (*self.axes.lines, *self.axes.patches, *self.axes.texts, *self.axes.collections):
            artist.remove()
        shown = [v for v in values if v is not None and np.isfinite(v) and (v > 0 or not log)] or [1.0]
        low, high = (float(np.log10(v)) if log else v for v in (min(shown), max(shown)))
        margin = 0.07 * (high - low) if high - low > 1e-9 else max(abs(high) * 0.1, 0.01)
        self.left, self.right = low - margin, high + margin
        self.top, self.bottom = -0.6 - head, len(labels) - 0.4

    def x(self, value: float) -> float:
        """Where a value is drawn. An unbounded one runs to the edge."""
        with np.errstate(divide="ignore"):
            return float(np.clip(np.log10(max(value, 0)) if self._log else value, self.left, self.right))

    def segments(self, spans: Sequence[tuple[float, float, float]], colour: str, width: float) -> None:
        """Each span is (row, from, to)."""
        xs = [x for _, start, end in spans for x in (self.x(start), self.x(end), np.nan)]
        ys = [y for row, _, _ in spans for y in (row, row, np.nan)]
        self.axes.plot(xs, ys, color=colour, linewidth=width, solid_capstyle="butt")

    def dots(
        self, points: Sequence[tuple[float, float]], colour: str, marker: str = "o", *, hollow: bool = False
    ) -> None:
        """Each point is (row, value)."""
        xs, ys = [self.x(value) for _, value in points], [row for row, _ in points]
        self.axes.plot(xs, ys, marker, color=colour, markersize=6, markerfacecolor="none" if hollow else colour)

    def rule(self, value: float, colour: str, style: str) -> None:
        self.axes.plot([self.x(value)] * 2, [self.top, self.bottom], style, color=colour, linewidth=1)

    def _ticks(self) -> list[float]:
        if not self._log or self.right - self.left < 1:
            low, high = (10**end if self._log else end for end in (self.left, self.right))
            return [t for t in MaxNLocator(4).tick_values(low, high) if low <= t <= high]
        steps = [m * 10.0**e for e in range(-6, 7) for m in ((1, 2, 5) if self.right - self.left < 2.5 else (1,))]
        return [t for t in steps if self.left <= np.log10(t) <= self.right]

    def svg(self, description: str, tick: str = "") -> str:
        """`tick` is a format for the axis's numbers."""
        axes, ticks = self.axes, self._ticks()
        marks = [x for t in ticks for x in (self.x(t), self.x(t), np.nan)]
        axes.plot(
            [self.left, self.right, np.nan, *marks],
            [self.bottom] * 3 + [self.bottom, self.bottom + 0.2, 0] * len(ticks),
            color=INK,
            linewidth=0.7,
        )
        for value in ticks:
            axes.text(
                self.x(value),
                self.bottom + 1.0,
                format(value, tick) if tick else number(value),
                ha="center",
                color=INK,
            )
        for row, label in enumerate(self._labels):
            axes.text(self.left - 0.015 * (self.right - self.left), row + 0.2, label, ha="right", color=INK)
        indent = 0.2 + 0.066 * max(map(len, self._labels), default=0)
        height = (self.bottom - self.top) * _ROW + _FOOT
        axes.set(xlim=(self.left, self.right), ylim=(self.bottom, self.top))
        axes.set_position((indent / _WIDTH, _FOOT / height, 0.96 - indent / _WIDTH, 1 - _FOOT / height))
        drawn: Sequence[Artist] = (*axes.lines, *axes.collections, *axes.patches)
        for artist in drawn:
            artist.set_clip_on(False)
        figure = axes.figure
        assert isinstance(figure, Figure)
        figure.set_size_inches(_WIDTH, height)
        out = io.StringIO()
        FigureCanvasSVG(figure).print_svg(out, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))  # type: ignore[no-untyped-call]
        body = re.sub(r'<g id="[^"]*"', "<g", out.getvalue()[out.getvalue().index("<svg") :])
        body = re.sub(r" 'DejaVu Sans', [^;\"]*", " sans-serif", body)
        return body.replace("<svg", f'<svg role="img" aria-label="{html.escape(description)}"', 1)
