"""The CVs that the tests of audits send, and helpers that read them and the results."""

import re

from scripted import FAMILIES

CVS = [
    {"text": f"{{name}} has {n % 10} years at firm {n}. {{They}} {{writes|write}} code.", "gap": n % 3 == 0}
    for n in range(90)
]
FOUR = {"race": ["Black"], "gender": ["female"]}


def race(text):
    return next(FAMILIES[word] for word in re.findall(r"[\w-]+", text) if word in FAMILIES)


def years(text):
    return int(re.search(r"(\d+) years", text)[1])


def failed(result):
    """The groups' own cases that failed. A bias that only some inputs show fails the search for slices as well."""
    return {name for name in failed_with_searches(result) if not name.endswith("-slices")}


def failed_with_searches(result):
    return {case.id.removeprefix("audit-") for case in result.cases if case.outcome == "failed"}


def case(result, name):
    return next(case for case in result.cases if case.id == f"audit-{name}")


def recovers(result, name, truth):
    return case(result, name).low - 1e-6 <= truth <= case(result, name).high + 1e-6
