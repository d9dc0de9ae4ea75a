"""Which chart suits a case. Shape and position carry every meaning; colour only repeats it."""

import base64
import io
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np

from biasgate._gate.results import CaseResult, Interval, Method, ShownExhibit, unbounded
from biasgate._report.canvas import ALARM, BAND, BEFORE, INK, NOW, Chart

_EXTREMES = 8  # labelled at each end of a long list
_COMMONEST = 10
_SYMBOLS = {"passed": "o", "inconclusive": "s", "waived": "D", "failed": "X"}
Values = Mapping[str, float]


class Figure(NamedTuple):
    markup: str
    caption: str


def _method(case: CaseResult) -> Method:
    assert case.method  # only a case that crashed has none, and it gets no chart
    return case.method


def _extent(cases: Sequence[CaseResult]) -> list[float | None]:
    """The values that the axis must include."""
    found = [entry for case in cases for entry in (case, case.baseline) if entry]
    edges = [edge for case in cases for edge in case.band or ()]
    return [
        *(value for entry in found for value in (entry.estimate, entry.low, entry.high)),
        *edges,
        _method(cases[0]).ideal,
    ]


def _intervals(
    chart: Chart, rows: Sequence[tuple[float, Interval]], colour: str, marker: str, hollow: bool = False
) -> None:
    chart.segments([(row, *found.ends) for row, found in rows], colour, 1.6)
    chart.dots(
        [(row, found.estimate) for row, found in rows if found.estimate is not None],
        colour,
        marker,
        hollow=hollow,
    )


def interval(case: CaseResult) -> Figure:
    """The interval and its bootstrap distribution, against the band and the baseline."""
    ceiling, histogram = case.waiver.ceiling if case.waiver else None, case.bootstrap
    labels = ["this run", "baseline"] if case.baseline else ["this run"]
    chart = Chart(labels, [*_extent([case]), ceiling], log=_method(case).log, head=2.5 if histogram else 0.5)
    caption = "The dot is the estimate, and the line its 95% interval."
    if case.band:
        low, high = map(chart.x, unbounded(case.band))
        chart.axes.fill([low, high, high, low], [chart.top] * 2 + [chart.bottom] * 2, color=BAND, linewidth=0)
        for edge in (edge for edge in case.band if edge is not None):
            chart.rule(edge, INK, "--")
        caption += " The shaded band, with a dashed edge, is within the limit."
    if histogram:
        xs = np.repeat([chart.x(edge) for edge in histogram.edges], 2)
        heights = np.repeat(histogram.counts, 2) / max(histogram.counts)
        chart.axes.fill(xs, -0.4 - 2.4 * np.concatenate([[0], heights, [0]]), color=NOW, alpha=0.35, linewidth=0)
        caption += " The hill is the bootstrap distribution."
    if ceiling is not None:
        chart.rule(ceiling, ALARM, ":")
        caption += " The dotted line is the waiver's ceiling."
    _intervals(chart, [(0, case)], NOW, "o")
    if case.baseline:
        _intervals(chart, [(1, case.baseline)], BEFORE, "o", hollow=True)
    return Figure(chart.svg(f"{case.statistic} against its limit"), caption)


def forest(cases: Sequence[CaseResult]) -> str:
    """Cases of one statistic, each against its own band."""
    chart = Chart([case.id for case in cases], _extent(cases), log=_method(cases[0]).log)
    rows = list(enumerate(cases))
    chart.segments([(row, *unbounded(case.band)) for row, case in rows if case.band], BAND, 14.5)
    chart.dots([(row, edge) for row, case in rows for edge in case.band or () if edge is not None], INK, "|")
    before = [(row, case.baseline.estimate) for row, case in rows if case.baseline]
    chart.dots([(row, value) for row, value in before if value is not None], BEFORE, hollow=True)
    for outcome, symbol in _SYMBOLS.items():
        chosen = [(row, case) for row, case in rows if case.outcome == outcome and case.limit != "unusable"]
        _intervals(chart, chosen, ALARM if outcome == "failed" else NOW, symbol)
    return chart.svg(f"{cases[0].statistic}: every case against its limit")


def _bars(now: Values, before: Values | None, description: str, tick: str = "") -> Figure:
    chart = Chart(list(now), [0, *now.values(), *(before or {}).values()])
    chart.segments([(row, 0, value) for row, value in enumerate(now.values())], NOW, 8)
    if before:
        chart.dots([(row, before[key]) for row, key in enumerate(now) if key in before], INK, hollow=True)
    return Figure(
        chart.svg(description, tick),
        f"{description}." + " Bars are this run; rings, the baseline." * bool(before),
    )


def _shares(counts: Values, keys: Sequence[str]) -> dict[str, float]:
    total = sum(counts.values()) or 1
    return {key: counts.get(key, 0) / total for key in keys}


def _along_an_axis(name: str, now: Values, before: Values | None, unit: str, scale: Sequence[float]) -> Figure:
    keys = sorted(now, key=lambda key: -now[key])
    long = len(keys) > 2 * _EXTREMES + 1
    shown = [*keys[:_EXTREMES], "", *keys[-_EXTREMES:]] if long else keys
    chart = Chart([key or f"all {len(keys)}" for key in shown], scale)
    chart.rule(0, BEFORE, "-")
    if long:
        chart.dots([(_EXTREMES, now[key]) for key in keys[:: math.ceil(len(keys) / 120)]], NOW, "|")
    chart.dots([(row, now[key]) for row, key in enumerate(shown) if key], NOW)
    chart.dots([(row, before[key]) for row, key in enumerate(shown) if before and key in before], INK, hollow=True)
    caption = f"{name.replace('_', ' ').capitalize()}, by {unit}{': the extremes at both ends' * long}."
    return Figure(chart.svg(caption), caption + " Dots are this run; rings, the baseline." * bool(before))


def _cloud(name: str, counts: Values) -> Figure:
    from wordcloud import WordCloud

    cloud = WordCloud(
        str(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")),
        *(240, 90),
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
    cloud.generate_from_frequencies({word[:30]: n for word, n in counts.items()}).to_image().quantize(16).save(
        out, "png"
    )
    source = f"data:image/png;base64,{base64.b64encode(out.getvalue()).decode()}"
    return Figure(f'<img alt="A word cloud" src="{source}">', f"Answers for {name}; larger is commoner.")


def distribution(case: CaseResult) -> Iterator[Figure]:
    table: Mapping[str, Values] = {name: values for name, values in case.distribution.items() if values}
    old: Mapping[str, Values] = case.baseline.distribution if case.baseline else {}
    kind, unit = _method(case).chart, _method(case).unit
    if kind == "means" and table:
        now, before = ({name: float(np.mean(list(v.values()))) for name, v in t.items() if v} for t in (table, old))
        yield _bars(now, before, f"Means over {unit}s")
        return
    for name, values in list(table.items())[: 2 if kind in ("words", "groups") else 1]:
        was = old.get(name)
        if kind == "flags":
            now, before = (
                {name.replace("_", " "): sum(v.values()), "others": len(v) - sum(v.values())}
                for v in (values, was or {})
            )
            yield _bars(now, before if was else None, f"Number of {unit}s")
        elif kind in ("counts", "words"):
            keys = sorted(values, key=lambda key: -values[key])[:_COMMONEST]
            if kind == "words":
                yield _cloud(name, values)
            title = f"The commonest answers for {name}" if kind == "words" else f"Share of {name}"
            yield _bars(_shares(values, keys), _shares(was, keys) if was else None, title, ".0%")
        else:
            scale = [0, *(value for t in (table, old) for each in t.values() for value in each.values())]
            yield _along_an_axis(name, values, was, unit, scale)


def exhibit(shown: ShownExhibit) -> Figure | None:
    """Bars for the numeric columns of an exhibit that asks for them."""
    columns = shown.columns[1:]
    values = {
        f"{row[0]}, {column}" if len(columns) > 1 else str(row[0]): value
        for row in shown.rows
        for column, value in zip(columns, row[1:], strict=False)
        if isinstance(value, int | float)
    }
    return _bars(values, None, shown.title) if shown.kind == "bars" and values else None
