"""Chooses and draws the charts for a case. Shape and position carry all the meaning, and colour only repeats it."""

import base64
import functools
import io
import math
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from biasgate._base.text import plural
from biasgate._gate.results import EXTREMES, CaseResult, Interval, Method, ShownExhibit, unbounded
from biasgate._report.canvas import ALARM, BEFORE, INK, NOW, Chart
from biasgate.stats import Caption
from biasgate.stats._clustered import CLUSTER
from biasgate.stats._pooled import WEIGHT

# These keep a chart small enough to read.
_MOST_MARKS = 120  # in the one row that stands for all units of a long list
_COMMONEST = 10  # how many answers get a bar
_RELEASES_SHOWN = 12

# Sizes in pixels.
_HISTOGRAM_HEIGHT = 40
_INTERVAL_WIDTH = 2
_BAR_WIDTH = 11

_CLOUD_WORD_CHARACTERS = 30  # a longer word would not fit in the cloud
_CLOUD_COLOURS = 16  # enough for shades of one colour, and it keeps the image small
_SYMBOLS = {"passed": "circle", "recorded": "triangle", "inconclusive": "square", "waived": "diamond"}
Values = Mapping[str, float]


class Figure(NamedTuple):
    markup: str
    caption: str


def _method(case: CaseResult) -> Method:
    assert case.method  # only a case that crashed has none, and it gets no chart
    return case.method


def _caption(case: CaseResult) -> Caption:
    return _method(case).caption._replace(title=case.title)


def _chart_of(
    case: CaseResult, labels: Sequence[str], shown: Iterable[Interval], *more: float | None, **options: Any
) -> Chart:
    """Make a chart on the scale of the case's statistic, whose axis has room for these intervals."""
    method = _method(case)
    values = [*more, *(case.band or ()), *(value for each in shown for value in (each.estimate, each.low, each.high))]
    known, ideal = [value for value in values if value is not None], method.ideal
    is_on_both_sides = ideal is not None and min(known, default=0) < ideal < max(known, default=0)
    has_two_sides = method.fields.get("worse") == "away" or is_on_both_sides
    return Chart(labels, values, _caption(case), fair=ideal, has_two_sides=has_two_sides, log=method.log, **options)


def _draw_interval(chart: Chart, row: int, found: Interval, colour: str, shape: str = "circle") -> None:
    chart.segment(row, *found.ends, colour, _INTERVAL_WIDTH)
    if found.estimate is not None:
        chart.marks(row, [found.estimate], colour, shape)


def _rows_against_the_limit(
    case: CaseResult, rows: Sequence[tuple[str, Interval]], **options: Any
) -> tuple[Chart, str]:
    ceiling = case.waiver.ceiling if case.waiver else None
    chart = _chart_of(case, [label for label, _ in rows], [found for _, found in rows], ceiling, **options)
    for row, (_, found) in enumerate(rows):
        if case.band:
            chart.band(row, *unbounded(case.band))
        if ceiling is not None:
            chart.line_across(row, ceiling, ALARM, "2 2")
        _draw_interval(chart, row, found, NOW if found is case else BEFORE)
    caption = "A dot is an estimate, and its line the 95% interval."
    caption += " The shaded band is within the limit." * bool(case.band)
    return chart, caption + " The red dotted line is the waiver's ceiling." * (ceiling is not None)


def interval(case: CaseResult) -> Figure:
    """The interval and its bootstrap distribution, against the band and the baseline."""
    rows: list[tuple[str, Interval]] = [("this run", case), *([("baseline", case.baseline)] if case.baseline else [])]
    chart, caption = _rows_against_the_limit(case, rows, headroom=_HISTOGRAM_HEIGHT if case.bootstrap else 0)
    if case.bootstrap:
        chart.histogram(case.bootstrap.edges, case.bootstrap.counts)
        caption += " The histogram shows how the value varies when the sample is drawn again."
    return Figure(chart.svg(f"{case.title}, against its limit"), caption)


def trend(case: CaseResult) -> Figure:
    """The recorded releases, oldest first, and then this run."""
    shown = case.history[-_RELEASES_SHOWN:]
    rows: list[tuple[str, Interval]] = [(each.name + " *" * (not each.is_comparable), each) for each in shown]
    chart, caption = _rows_against_the_limit(case, rows + [("this run", case)] * case.has_value)
    if not all(each.is_comparable for each in shown):
        caption += " A release with a * was measured in another way, so it cannot be compared with this run."
    return Figure(chart.svg(f"{case.title}, release by release"), caption)


def forest(cases: Sequence[CaseResult]) -> str:
    """A forest plot of the cases of one statistic, each against its own limit."""
    shown = [each for case in cases if case.has_value for each in (case, case.baseline) if each]
    edges = (edge for case in cases for edge in case.band or ())
    chart = _chart_of(cases[0], [case.id for case in cases], shown, *edges, links=[case.page for case in cases])
    for row, case in enumerate(cases):
        if case.band:
            chart.band(row, *unbounded(case.band))
        if case.baseline and case.baseline.estimate is not None:
            chart.marks(row, [case.baseline.estimate], BEFORE, hollow=True)
        if case.has_value:
            colour = {"failed": ALARM, "recorded": BEFORE}.get(case.shown_outcome, NOW)
            _draw_interval(chart, row, case, colour, _SYMBOLS.get(case.shown_outcome, "cross"))
    return chart.svg(f"{cases[0].title}: every case against its limit")


def _from_zero(labels: Sequence[str], values: Sequence[float], axis: Caption) -> Chart:
    """Where the values have a sign, the caption's two ends meet at zero."""
    return Chart(labels, values, axis, fair=0, has_two_sides=min(values, default=0) < 0)


def _bars(now: Values, before: Values | None, axis: Caption, tick_format: str = "", largest: float = 0) -> Figure:
    """The axis reaches at least to `largest`, so that charts which are compared can share a scale."""
    chart = _from_zero(list(now), [largest, *now.values(), *(before or {}).values()], axis)
    for row, (key, value) in enumerate(now.items()):
        chart.segment(row, 0, value, NOW, _BAR_WIDTH)
        chart.marks(row, [before[key]] if before and key in before else [], INK, hollow=True)
    caption = "Bars are this run, and rings are the baseline." if before else ""
    return Figure(chart.svg(axis.title, tick_format), caption)


def _shares(counts: Values, keys: Sequence[str]) -> dict[str, float]:
    total = sum(counts.values()) or 1
    return {key: counts.get(key, 0) / total for key in keys}


def _dot_plot(case: CaseResult, name: str, now: Values, before: Values, scale: Sequence[float]) -> Figure:
    """A dot for each unit's value. A long list shows its extremes, with one row for all units between them."""
    axis, sign = case.observed_as or Caption(name.replace("_", " ").capitalize()), 1
    if axis.low in ("female", "women"):  # every page has female on the right
        axis, sign = axis._replace(low=axis.high, high=axis.low), -1
    keys = sorted(now, key=lambda key: -sign * now[key])
    is_long = len(keys) > 2 * EXTREMES + 1
    shown = [*keys[:EXTREMES], "", *keys[-EXTREMES:]] if is_long else keys
    labels = [case.labels.get(key, key) or f"all {len(keys)}" for key in shown]
    chart = _from_zero(labels, [sign * value for value in scale], axis)
    for row, key in enumerate(shown):
        if key in now:
            chart.marks(row, [sign * now[key]], NOW)
            chart.marks(row, [sign * before[key]] if key in before else [], INK, hollow=True)
        else:
            chart.marks(row, [sign * now[each] for each in keys[:: math.ceil(len(keys) / _MOST_MARKS)]], NOW, "tick")
    description = f"{name.replace('_', ' ').capitalize()}, by {_method(case).unit}"
    description += ": the extremes at both ends." if is_long else "."
    return Figure(
        chart.svg(description), description + " Dots are this run, and rings are the baseline." * bool(before)
    )


def _word_cloud(name: str, counts: Values) -> Figure:
    return _drawn_cloud(name, tuple(counts.items()))


@functools.lru_cache(maxsize=64)  # two cases measure the same answers
def _drawn_cloud(name: str, counts: tuple[tuple[str, float], ...]) -> Figure:
    import matplotlib  # for its font, which has accents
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
    frequencies = {word[:_CLOUD_WORD_CHARACTERS]: times for word, times in counts}
    cloud.generate_from_frequencies(frequencies).to_image().quantize(_CLOUD_COLOURS).save(out, "png")
    source = f"data:image/png;base64,{base64.b64encode(out.getvalue()).decode()}"
    return Figure(f'<img alt="A word cloud" src="{source}">', f"Answers for {name}. A larger word is more common.")


def _means(table: Mapping[str, Values], labels: Mapping[str, str]) -> dict[str, float]:
    return {labels.get(name, name): statistics.fmean(values.values()) for name, values in table.items()}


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
        now, before_now = (_means(each, case.labels) for each in (table, old_table))
        yield _bars(now, before_now, case.observed_as or Caption(f"Mean over {plural(unit)}"))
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
            yield _dot_plot(case, name, values, before or {}, [value for each in compared for value in each.values()])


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
