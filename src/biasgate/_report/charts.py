"""Chooses and draws the charts for a case. Shape and position carry all the meaning, and colour only repeats it."""

import base64
import io
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np

from biasgate._base.text import plural
from biasgate._gate.results import CaseResult, Interval, Method, ShownExhibit, unbounded
from biasgate._report.canvas import ALARM, BAND, BEFORE, INK, NOW, ROW_HEIGHT, Chart
from biasgate.stats import Caption
from biasgate.stats._clustered import CLUSTER
from biasgate.stats._pooled import WEIGHT

# These three keep a chart small enough to read.
_EXTREMES = 8  # how many units are labelled at each end of a long list
_MOST_MARKS = 120  # in the one row that stands for all units of a long list
_COMMONEST = 10  # how many answers get a bar
# Distances in rows.
_HEADROOM = 0.5
_HISTOGRAM_HEADROOM = 2.5
_HISTOGRAM_BASE = -0.4  # just above the first row
_HISTOGRAM_HEIGHT = 2.4
# Line widths in points.
_INTERVAL_WIDTH = 1.6
_BAR_WIDTH = 8
_CLOUD_WORD_CHARACTERS = 30  # a longer word would not fit in the cloud
_CLOUD_COLOURS = 16  # enough for shades of one colour, and it keeps the image small
_SYMBOLS = {"passed": "o", "recorded": "v", "inconclusive": "s", "waived": "D", "failed": "X"}
Values = Mapping[str, float]


class Figure(NamedTuple):
    markup: str
    caption: str


def _method(case: CaseResult) -> Method:
    assert case.method  # only a case that crashed has none, and it gets no chart
    return case.method


def _caption(case: CaseResult) -> Caption:
    return _method(case).caption._replace(title=case.title)


def _axis_values(cases: Sequence[CaseResult]) -> list[float | None]:
    """The values that the axis must include."""
    intervals = [entry for case in cases for entry in (case, case.baseline) if entry]
    values = [value for entry in intervals for value in (entry.estimate, entry.low, entry.high)]
    limits = [edge for case in cases for edge in case.band or ()]
    return [*values, *limits, _method(cases[0]).ideal]


def _draw_interval(
    chart: Chart, row: int, found: Interval, colour: str, marker: str = "o", gid: str = "", hollow: bool = False
) -> None:
    chart.segments([(row, *found.ends)], colour, _INTERVAL_WIDTH, gid)
    if found.estimate is not None:
        chart.dots([(row, found.estimate)], colour, marker, gid, hollow)


def interval(case: CaseResult) -> Figure:
    """The interval and its bootstrap distribution, against the band and the baseline."""
    ceiling = case.waiver.ceiling if case.waiver else None
    histogram = case.bootstrap
    labels = ["this run", "baseline"] if case.baseline else ["this run"]
    headroom = _HISTOGRAM_HEADROOM if histogram else _HEADROOM
    chart = Chart(labels, [*_axis_values([case]), ceiling], _caption(case), log=_method(case).log, headroom=headroom)
    caption = "The dot is the estimate, and the line its 95% interval."
    if case.band:
        low, high = map(chart.x, unbounded(case.band))
        chart.axes.fill([low, high, high, low], [chart.top] * 2 + [chart.bottom] * 2, color=BAND, linewidth=0)
        for edge in (edge for edge in case.band if edge is not None):
            chart.vertical_line(edge, INK, "--")
        caption += " The shaded band, with a dashed edge, is within the limit."
    if histogram:
        xs = np.repeat([chart.x(edge) for edge in histogram.edges], 2)
        heights = np.repeat(histogram.counts, 2) / max(histogram.counts)
        outline = _HISTOGRAM_BASE - _HISTOGRAM_HEIGHT * np.concatenate([[0], heights, [0]])
        chart.axes.fill(xs, outline, color=NOW, alpha=0.35, linewidth=0)
        caption += " The histogram is the bootstrap distribution."
    if ceiling is not None:
        chart.vertical_line(ceiling, ALARM, ":")
        caption += " The dotted line is the waiver's ceiling."
    _draw_interval(chart, 0, case, NOW)
    if case.baseline:
        _draw_interval(chart, 1, case.baseline, BEFORE, hollow=True)
    return Figure(chart.svg(f"{case.title}, against its limit"), caption)


def forest(cases: Sequence[CaseResult]) -> str:
    """A forest plot of the cases of one statistic, each against its own limit.

    Each row's parts are marked with its number, and the axis is at the top, so that a page can take rows out.
    """
    first = cases[0]
    chart = Chart(
        [case.id for case in cases], _axis_values(cases), _caption(first), log=_method(first).log, axis_side="top"
    )
    for row, (case, label) in enumerate(zip(cases, chart.axes.get_yticklabels(), strict=True)):
        gid = f"row-{row}"
        label.set(gid=gid, url=case.page, color=NOW)
        if case.band:
            chart.segments([(row, *unbounded(case.band))], BAND, ROW_HEIGHT, gid)
            chart.dots([(row, edge) for edge in case.band if edge is not None], INK, "|", gid)
        if case.baseline and case.baseline.estimate is not None:
            chart.dots([(row, case.baseline.estimate)], BEFORE, gid=gid, hollow=True)
        if case.has_value:
            colour = {"failed": ALARM, "recorded": BEFORE}.get(case.shown_outcome, NOW)
            _draw_interval(chart, row, case, colour, _SYMBOLS.get(case.shown_outcome, "X"), gid)
    return chart.svg(f"{first.title}: every case against its limit")


def _bars(now: Values, before: Values | None, axis: Caption, tick_format: str = "", largest: float = 0) -> Figure:
    """The axis reaches at least to `largest`, so that charts which are compared can share a scale."""
    chart = Chart(list(now), [0, largest, *now.values(), *(before or {}).values()], axis)
    chart.segments([(row, 0, value) for row, value in enumerate(now.values())], NOW, _BAR_WIDTH)
    if before:
        chart.dots([(row, before[key]) for row, key in enumerate(now) if key in before], INK, hollow=True)
    return Figure(
        chart.svg(axis.title, tick_format), "Bars are this run, and rings are the baseline." if before else ""
    )


def _shares(counts: Values, keys: Sequence[str]) -> dict[str, float]:
    total = sum(counts.values()) or 1
    return {key: counts.get(key, 0) / total for key in keys}


def _dot_plot(
    name: str, now: Values, before: Values | None, unit: str, scale: Sequence[float], axis: Caption
) -> Figure:
    """A dot for each unit's value. A long list shows its extremes, with one row for all units between them."""
    keys = sorted(now, key=lambda key: -now[key])
    is_long = len(keys) > 2 * _EXTREMES + 1
    shown = [*keys[:_EXTREMES], "", *keys[-_EXTREMES:]] if is_long else keys
    chart = Chart([key or f"all {len(keys)}" for key in shown], scale, axis)
    chart.vertical_line(0, BEFORE, "-")
    description = f"{name.replace('_', ' ').capitalize()}, by {unit}"
    if is_long:
        stride = math.ceil(len(keys) / _MOST_MARKS)
        chart.dots([(_EXTREMES, now[key]) for key in keys[::stride]], NOW, "|")
        description += ": the extremes at both ends"
    chart.dots([(row, now[key]) for row, key in enumerate(shown) if key], NOW)
    chart.dots([(row, before[key]) for row, key in enumerate(shown) if before and key in before], INK, hollow=True)
    caption = f"{description}."
    if before:
        caption += " Dots are this run, and rings are the baseline."
    return Figure(chart.svg(f"{description}."), caption)


def _word_cloud(name: str, counts: Values) -> Figure:
    from wordcloud import WordCloud

    cloud = WordCloud(
        str(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")),
        width=240,
        height=90,
        scale=2,
        max_words=30,
        max_font_size=36,
        font_step=2,
        min_font_size=6,
        prefer_horizontal=1,
        background_color="white",
        color_func=lambda *args, **kwargs: NOW,
        random_state=0,
    )
    out = io.BytesIO()
    frequencies = {word[:_CLOUD_WORD_CHARACTERS]: times for word, times in counts.items()}
    cloud.generate_from_frequencies(frequencies).to_image().quantize(_CLOUD_COLOURS).save(out, "png")
    source = f"data:image/png;base64,{base64.b64encode(out.getvalue()).decode()}"
    return Figure(f'<img alt="A word cloud" src="{source}">', f"Answers for {name}. A larger word is more common.")


def _means(table: Mapping[str, Values]) -> dict[str, float]:
    return {name: float(np.mean(list(values.values()))) for name, values in table.items() if values}


def _flag_counts(name: str, flags: Values) -> dict[str, float]:
    flagged = sum(flags.values())
    return {name.replace("_", " "): flagged, "others": len(flags) - flagged}


def _observed(table: Mapping[str, Values]) -> Mapping[str, Values]:
    return {name: values for name, values in table.items() if values and not name.startswith((CLUSTER, WEIGHT))}


def distribution(case: CaseResult) -> Iterator[Figure]:
    """Charts of the case's observations, of the kind that its statistic asks for."""
    table = _observed(case.distribution)
    old_table = _observed(case.baseline.distribution if case.baseline else {})
    kind, unit = _method(case).chart, _method(case).unit
    if kind == "none":
        return
    if kind == "means" and table:
        yield _bars(_means(table), _means(old_table), case.observed_as or Caption(f"Mean over {plural(unit)}"))
        return
    series_shown = 2 if kind in ("words", "groups") else 1  # these two kinds compare one series with another
    shown = list(table.items())[:series_shown]
    compared = [values for name, _ in shown for values in (table[name], old_table.get(name)) if values]
    for name, values in shown:
        before = old_table.get(name)
        if kind == "flags":
            label = case.observed_as.title if case.observed_as else name
            old_counts = _flag_counts(label, before) if before else None
            yield _bars(_flag_counts(label, values), old_counts, Caption(f"Number of {plural(unit)}", "fewer", "more"))
        elif kind in ("counts", "words"):
            keys = sorted(values, key=lambda key: -values[key])[:_COMMONEST]
            if kind == "words":
                yield _word_cloud(name, values)
            title = f"Share of the answers for {name}" if kind == "words" else f"Share of {name}"
            largest = max(max(_shares(each, list(each)).values()) for each in compared)
            axis = Caption(title, "rarer", "commoner")
            yield _bars(_shares(values, keys), _shares(before, keys) if before else None, axis, ".0%", largest)
        else:
            scale = [0, *(value for series in compared for value in series.values())]
            axis = case.observed_as or Caption(name.replace("_", " ").capitalize())
            yield _dot_plot(name, values, before, unit, scale, axis)


def exhibit(shown: ShownExhibit) -> Figure | None:
    """Bars for the numeric columns of an exhibit that asks for them."""
    columns = shown.columns[1:]
    values = {
        f"{row[0]}, {column}" if len(columns) > 1 else str(row[0]): value
        for row in shown.rows
        for column, value in zip(columns, row[1:], strict=False)
        if isinstance(value, int | float)
    }
    axis = Caption(str(columns[0]) if len(columns) == 1 else shown.title)
    return _bars(values, None, axis) if shown.kind == "bars" and values else None
