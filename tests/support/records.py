"""Reads an audit's record as a reviewer gets it: the page's tables, and the CSV file beside it."""

import csv
import html
import re


def _text(markup):
    return html.unescape(re.sub(r"<[^>]+>", "", markup)).strip()


class Record:
    def __init__(self, report, audit="audit"):
        self.page = (report / "audits" / f"{audit}.html").read_text()
        self.text = " ".join(_text(self.page.partition("<body>")[2]).split())
        with (report / "audits" / f"{audit}.csv").open(newline="", encoding="utf-8") as file:
            self.rows = list(csv.DictReader(file))
        self.tables = {}
        """By measure and caption, each group's cells by their column."""
        for section in re.findall(r'<section class="measure">(.*?)</section>', self.page, re.S):
            measure = _text(re.search(r"<h2>(.*?)</h2>", section)[1])
            for caption, body in re.findall(r"<caption>(.*?)</caption>(.*?)</table>", section, re.S):
                columns, *rows = (
                    [_text(cell) for cell in re.findall(r"<t[hd][^>]*>(.*?)</t[hd]>", row, re.S)]
                    for row in re.findall(r"<tr.*?</tr>", body, re.S)
                )
                self.tables[measure, _text(caption)] = {row[0]: dict(zip(columns, row, strict=True)) for row in rows}

    def column(self, measure, by, column):
        (table,) = (
            rows for (name, title), rows in self.tables.items() if (name, title.split(" (")[0]) == (measure, by)
        )
        return {group: cells[column] for group, cells in table.items()}

    @property
    def is_partial(self):
        return "This record is partial" in self.text
