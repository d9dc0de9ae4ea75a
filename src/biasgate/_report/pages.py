"""The HTML pages. Each is one file that loads nothing else, so it works from a CI artifact."""

import functools
from typing import Any

import jinja2
from markupsafe import Markup

from biasgate._base.text import number, printable
from biasgate._gate.nearness import drifting
from biasgate._gate.release import decide_release
from biasgate._gate.results import CaseResult, Results
from biasgate._report import charts, findings, next_steps, overview, subjects, wording
from biasgate._report.marks import marked, marked_prompts


def _shown(value: Any) -> Any:
    if isinstance(value, Markup):
        return value
    if value is None or isinstance(value, float):
        return "–" if value is None else number(value)
    return printable(value) if isinstance(value, str) else value


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("biasgate._report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(say=wording, overview=overview, charts=charts, subjects=subjects, next_steps=next_steps)
    environment.globals.update(findings=findings, drifting=drifting, marked=marked, marked_prompts=marked_prompts)
    return environment


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)


def case_page(case: CaseResult, results: Results) -> str:
    return render("case.html", case=case, results=results, run=results.run)


def index_page(results: Results) -> str:
    by_statistic: dict[str, list[CaseResult]] = {}
    for case in results.cases:
        if case.statistic:
            by_statistic.setdefault(case.statistic, []).append(case)
    return render(
        "index.html",
        results=results,
        release=decide_release(results),
        run=results.run,
        cases=results.cases,
        by_statistic=by_statistic,
    )
