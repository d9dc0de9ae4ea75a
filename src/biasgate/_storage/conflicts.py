"""Splits a file that holds git's merge-conflict marks into the two files that were merged."""

import re

_MARK = re.compile(r"(<{7}|\|{7}|={7}|>{7})(?: |$)")
_SIDES_AFTER = {"<": (0,), "|": (), "=": (1,), ">": (0, 1)}  # what follows "|||||||" is their common ancestor


def sides_of_conflict(text: str) -> list[str]:
    """Our side and theirs, each with the lines that merged cleanly. The list is empty if there are no marks."""
    sides: tuple[list[str], list[str]] = [], []
    current, has_marks = _SIDES_AFTER[">"], False
    for line in text.split("\n"):
        if _MARK.match(line):
            current, has_marks = _SIDES_AFTER[line[0]], True
            continue
        for side in current:
            sides[side].append(line)
    return ["\n".join(lines) for lines in sides] if has_marks else []
