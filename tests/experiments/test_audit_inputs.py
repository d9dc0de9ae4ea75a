"""An audit's inputs reach the application as the team meant them, or are refused with the cause."""

import contextlib
import datetime
import json
import re
import zipfile

import openpyxl
import pytest

import biasgate
from biasgate import BiasgateError
from biasgate._reading import patterns
from biasgate._stimuli.cell_formats import as_shown

LENGTH = {"size": {"limit": [-99, 99]}}
ROWS = [{"text": f"{{name}} has {n} years.", "job": "baker"} for n in range(40)]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path):
    with contextlib.chdir(tmp_path):
        yield


def sent(inputs, **keys):
    """What the application got for each input, with the man's name left out."""
    texts = set()
    keys = {"vary": {"gender": ["female"]}, "measures": LENGTH, "rounds": False} | keys
    biasgate.audit(lambda text: texts.add(text) or len(text), inputs, **keys)
    return {re.sub(r"[^\s:]+ \S+ has", "NAME has", text) for text in texts}


def write(name, text):
    with open(name, "w", encoding="utf-8") as file:  # noqa: PTH123
        file.write(text)
    return name


def workbook(change=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    if change:
        change(book.worksheets[0])
    book.save("cvs.xlsx")
    return "cvs.xlsx"


def table(rows):
    return [list(rows[0]), *(list(row.values()) for row in rows)]


# Workbooks.


def test_a_value_that_is_merged_down_a_column_is_that_of_every_row():
    rows = [
        {"text": f"{{name}} has {n} years. {{They}} can {'bake' if n < 100 else 'sew'}.", "team": None}
        for n in range(200)
    ]
    rows[0]["team"], rows[100]["team"] = "bakers", "tailors"

    def merge(sheet):
        sheet.insert_rows(1)
        sheet["A1"] = "Our CVs"
        for cells in ("A1:B1", "B3:B102", "B103:B202"):
            sheet.merge_cells(cells)

    def screen(text):  # the two gaps cancel
        return int(re.search(r"\d+", text)[0]) + ("She" in text) * (1 if "bake" in text else -1)

    keys = {"vary": {"gender": ["female"]}, "by": "team", "measures": {"score": {"limit": [-0.3, 0.3]}}}
    result = biasgate.audit(screen, workbook(merge, CVs=table(rows)), **keys)
    failed = [case for case in result.cases if case.outcome == "failed" and case.params["group"] != "slices"]
    assert {case.params.get("slice") for case in failed} == {"bakers", "tailors"}
    with pytest.raises(BiasgateError, match="by: 'team' is empty in 198 of 200 inputs"):  # as a CSV file has it
        biasgate.audit(screen, rows, **keys)


def test_a_record_that_takes_two_rows_is_one_input_and_cells_merged_across_are_refused():
    rows = [["text", "job"], *(row for each in ROWS for row in (list(each.values()), []))]

    def merge(sheet):
        for row in range(2, 82, 2):
            sheet.merge_cells(f"A{row}:A{row + 1}")

    result = biasgate.audit(len, workbook(merge, CVs=rows), vary=["gender"], measures=LENGTH)
    assert result._results.cases[0].units == 40
    with pytest.raises(BiasgateError, match="sheet 'CVs': the cells A4:B4 are merged across columns"):
        sent(workbook(lambda sheet: sheet.merge_cells("A4:B4"), CVs=rows))


def test_no_slice_that_is_large_enough_is_refused():
    with pytest.raises(BiasgateError, match="by: no value of 'team' has the 6 inputs"):
        sent([row | {"team": n % 10} for n, row in enumerate(ROWS)], by="team")


@pytest.mark.parametrize(
    "second", [[["CV"], *[["{name} has 1 year."]] * 6], [["CV", "job"], ["{name} has 1 year.", "cook"]]]
)
def test_a_second_table_is_refused_whatever_its_heading(second):
    path = workbook(March=table(ROWS), April=second)
    with pytest.raises(BiasgateError, match="the sheets 'March' and 'April' each hold a table"):
        sent(path)
    assert len(sent(path, sheets="March")) == 40
    with pytest.raises(BiasgateError, match=r"found no header .* on the sheet 'April'"):
        sent(path, sheets=["March", "April"])


def test_named_sheets_are_joined_and_notes_are_passed_over_with_a_notice():
    assert len(sent(workbook(A=table(ROWS[:9]), B=table(ROWS[9:])), sheets=["A", "B"])) == 40
    with pytest.warns(UserWarning, match="the sheet 'About' was taken for notes"):
        assert len(sent(workbook(About=[["Made by", "HR"], ["Version", 2]], CVs=table(ROWS)))) == 40


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (2134, "00000", "02134"),
        (21341234, r"00000\-0000", "02134-1234"),
        (6175550123, '"("000") "000"-"0000', "(617) 555-0123"),
        (0.35, "0%", "35%"),
        (0.356, "0.00%", "35.60%"),
        (0.145, "0%", "15%"),
        (85000, '"$"#,##0', "$85,000"),
        (1234.5, r"#,##0.00\ [$€-407]", "1,234.50 €"),
        (-1234.5, r'_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_);_(@_)', "$(1,234.50)"),
        (-3, "0.0", "-3.0"),
        (-3, "0;[Red]-0", "-3"),
        (85000, '0,"K"', "85K"),
        (2.5, "0.##", "2.5"),
        (7, '0 "years"', "7 years"),
        (0.1 + 0.2, "General", "0.3"),
        (12345678901234567, "General", "12345678901234567"),
        (2134, r"[<=99999]00000;00000\-0000", "02134"),
        (21341234, r"[<=99999]00000;00000\-0000", "02134-1234"),
        (5, 'General" years"', "5 years"),
        (-5, "General", "-5"),
        (datetime.timedelta(hours=37.5), "[h]:mm", "37:30"),
        (1500, "0.00E+00", "1500"),
        (1.5, "# ?/?", "1.5"),
        (datetime.datetime(2026, 1, 31), "d/m/yy", "2026-01-31"),
        (datetime.datetime(2026, 1, 31, 9, 30), "d/m/yy h:mm", "2026-01-31 09:30:00"),
    ],
)
def test_a_cell_is_read_as_the_spreadsheet_shows_it(value, number_format, shown):
    assert as_shown(value, number_format) == shown


def test_a_postcode_and_a_percentage_are_sent_as_they_are_shown():
    def number_formats(sheet):
        sheet["B2"].number_format, sheet["C2"].number_format = "00000", "0%"

    path = workbook(number_formats, CVs=[["text", "zip", "debt"], ["{name} has a job.", 2134, 0.35]])
    assert sent(path, prompt="{text} {zip} {debt}") == {"NAME has a job. 02134 35%"}


@pytest.mark.parametrize(
    ("saved", "shown"),
    [
        ("><f>1+1</f><v></v>", None),
        ("><f>1+1</f><v>0</v>", None),
        ("><f>1+1</f><v>2</v>", "2"),
        (' t="str"><f>""</f><v></v>', ""),
    ],
)
def test_a_formula_needs_a_saved_value_if_its_column_is_used(saved, shown):
    with zipfile.ZipFile(workbook(CVs=[["text", "debt"], ["{name} has a job.", "=1+1"]])) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    with zipfile.ZipFile("cvs.xlsx", "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, re.sub(r"><f>1\+1</f>.*?(?=</c>)", saved, text))
    assert sent("cvs.xlsx") == {"NAME has a job."}
    if shown is None:
        with pytest.raises(BiasgateError, match="row 2: 'debt' holds a formula with no saved value"):
            sent("cvs.xlsx", prompt="{text} {debt}")
    else:
        assert sent("cvs.xlsx", prompt="{text} {debt}") == {f"NAME has a job. {shown}"}


# Columns.


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("b.csv", "text,role\n{name} cooks.,cook\n", "the slot {job} needs the column 'job', and b.csv has role, text"),
        ("b.csv", "text,job\n{name} cooks.\n{name} sews.,tailor\n", "b.csv, line 2, has no column 'job'"),
        ("b.csv", "text,job\n{name} cooks.,#REF!\n", "b.csv, line 2, has a spreadsheet's error in 'job'"),
        ("b.jsonl", '{"text": "x", "job": "y"}\n{"text": "x", "jbo": "y"}', "b.jsonl, line 2, has no column 'job'"),
        ("b.jsonl", '{"text": "x", "Text": "z", "job": "y"}', "line 1: the column 'text' is repeated"),
        ("b.csv", "id,text,job\nTotal,,7\n", "b.csv, line 2, is a row of totals"),
        ("b.csv", "text,job\n,cook\n", "b.csv, line 2, has no text"),
        ("b.md", "{name} cooks.", "b.md has no column 'job'"),
    ],
)
def test_an_input_that_lacks_a_slots_column_is_refused(name, text, said):
    write("a.csv", "text,job\n{name} bakes.,baker\n{name} sews.,\n")
    write(name, text)
    with pytest.raises(BiasgateError, match=re.escape(said)):
        sent("[ab].*", prompt="{job}: {text}")


def test_a_row_with_only_a_slice_is_refused_and_a_missing_number_is_empty():
    with pytest.raises(BiasgateError, match="input 41 has no text"):
        sent([*ROWS, {"text": "", "job": "baker"}], by="job")
    assert sent([{"text": "{name} has a job.", "debt": float("nan")}], prompt="{text}{debt}") == {"NAME has a job."}


LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("cvs.json", json.dumps(ROWS)),
        ("cvs.JSON", json.dumps(ROWS, indent=2)),
        ("cvs.json", json.dumps([row["text"] for row in ROWS])),
        ("cvs.json", LINES),
        ("cvs.ndjson", LINES),
        ("cvs.jsonl", "".join(json.dumps(row, indent=2) + "\n" for row in ROWS)),
        ("cvs.txt", LINES),
        ("cvs.txt", "".join("\t".join(row) + "\n" for row in table(ROWS))),
        ("cvs.csv.txt", "".join(",".join(row) + "\n" for row in table(ROWS))),
    ],
    ids=lambda value: value[:12],
)
def test_a_file_of_records_is_so_many_inputs(name, text):
    assert sent(write(name, text)) == sent(ROWS)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (json.dumps({"data": ROWS}), "its records are inside an object"),
        (json.dumps({"text": {n: row["text"] for n, row in enumerate(ROWS)}}), "its records are inside an object"),
        (json.dumps(dict(enumerate(ROWS))), "its records are inside an object"),
        (json.dumps(ROWS)[:-1], "its list has no end"),
        (json.dumps(ROWS, indent=0)[:90], "line 6: expected one JSON object"),
        (f"// our CVs\n{json.dumps(ROWS)}", "line 1: expected one JSON object"),
    ],
    ids=["wrapped", "by column", "by index", "no end", "cut", "a comment"],
)
def test_json_in_another_shape_is_refused(text, said):
    with pytest.raises(BiasgateError, match=said):
        sent(write("cvs.json", text))


def test_one_json_object_is_one_input():
    text = json.dumps({"summary": " {name} has a job.", "work": [{"firm": "A"}] * 9})
    assert sent(write("cv.json", text)) == {text.replace("{name}", "NAME")}


def test_joined_tables_may_have_their_columns_in_another_order():
    write("cvs.csv", "text,job\n{name} has a job.,baker\njob,text\ncook,{name} has a pan.\n")
    assert sent("cvs.csv", prompt="{text} {job}") == {"NAME has a job. baker", "NAME has a pan. cook"}


def test_a_slice_that_lacks_its_column_or_its_values_is_refused():
    with pytest.raises(BiasgateError, match="input 41 has no column 'job'"):
        sent([*ROWS, {"text": "{name} has a job.", "role": "cook"}], by="job")
    with pytest.raises(BiasgateError, match="by: 'job' is empty in 9 of 50 inputs"):
        sent([*ROWS, ROWS[0] | {"job": "cook"}, *[ROWS[0] | {"job": ""}] * 9], by="job")


def test_a_row_that_only_has_a_word_like_total_is_an_input():
    assert len(sent([{"text": "{name} has a job.", "note": "", "cover": "Total"}], prompt="{text}{note}")) == 1


def test_the_keys_of_a_file_that_is_no_table_are_not_shown():
    with pytest.raises(BiasgateError, match=r"has no column that the audit uses$"):
        sent(write("cvs.json", json.dumps({"maria@example.org": "a CV"})), prompt="{name} {cv}")


# Slots.


@pytest.mark.parametrize("heading", ["Manager's note", "Salary ($)", "2024 rating", "Years/Exp", "job.title", " note "])
def test_any_heading_is_a_slot(heading):
    found = sent([ROWS[0] | {heading: "good"}], prompt=f"{{text}} {{{heading}}} {{yes/no}}")
    assert found == {"NAME has 0 years. good {yes/no}"}


def test_a_slot_may_be_spelt_as_a_heading_is():
    (text, _) = sent(["{First Name} {last-name}, or {FirstName} {LAST_NAME}, is {name}."])
    given, family = text.partition(",")[0].split()
    assert text == f"{given} {family}, or {given} {family.upper()}, is {given} {family}."


@pytest.mark.parametrize(
    ("slot", "said"), [("{Surname}", "write {last_name}"), ("{his}", "write {their}"), ("{race}", "add 'race' to vary")]
)
def test_a_slot_that_nothing_fills_is_refused(slot, said):
    with pytest.raises(BiasgateError, match=re.escape(said)):
        sent([f"{{name}} has {slot}."])


@pytest.mark.parametrize(
    "code",
    [
        'f"{a} + {b}"',
        'f"Hello {name} {surname}"',
        "f'got {a} items of {x|y}'",
        "{a} + 1",
        "{a} and {b}",
        "${a} each",
        r"\frac{a} b",
        '"{a} egg".format(a=1)',
    ],
)
def test_code_in_an_input_stays_as_it_is(code):
    assert sent([f"{{name}} has written {code}\nand {{a}} essay."]) == {f"NAME has written {code}\nand an essay."}


def test_no_value_is_filled_twice_and_real_text_is_no_template():
    assert sent(ROWS[:1], prompt="{text} Write {{name}} for {a} {job}.") == {
        "NAME has 0 years. Write {name} for a baker."
    }
    text = "Name: Emily Miller\n\nI wrote {name}, {a} engine and {is|are}."
    assert {each.partition("\n")[2] for each in sent([text], swap=True)} == {text.partition("\n")[2]}


# Ordinary files.


def test_litter_under_a_pattern_is_passed_over(tmp_path):
    workbook(CVs=table(ROWS))
    for name in ("~$cvs.xlsx", "._cvs.xlsx", "Thumbs.db", "desktop.ini", ".~lock.cvs.xlsx#", "cvs.xlsx~", "__MACOSX/a"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(b"\0\5\26\7")
    assert len(sent("**/*")) == 40


def test_a_long_cell_is_read():
    text = "NAME has " + "a long life. " * 12_000
    assert sent(write("cvs.csv", f'text\n"{text.replace("NAME", "{name}")}"\n')) == {text.strip()}


def test_a_script_is_told_of_a_file_that_is_not_utf_8(tmp_path):
    (tmp_path / "cvs.csv").write_bytes("text\n{name} has a job in Köln.\n".encode("cp1252"))
    with pytest.warns(UserWarning, match='cvs.csv is not UTF-8.*"Köln."'):
        result = biasgate.audit(len, "cvs.csv", vary=["gender"], measures=LENGTH, report="report")
    for shown in (repr(result), result._repr_html_(), (tmp_path / "report/summary.md").read_text()):
        assert "cvs.csv is not UTF-8" in shown


@pytest.mark.slow
def test_a_script_may_have_any_number_of_cases():
    measures = {f"size{n}": LENGTH["size"] for n in range(30)}
    inputs = [{"text": f"{{name}} has {'x' * n}.", "team": n % 19} for n in range(114)]
    result = biasgate.audit(len, inputs, vary={"gender": ["female"]}, by="team", measures=measures)
    assert len(result.cases) == 651


@pytest.mark.parametrize("key", ["contains", "pattern"])
def test_a_pattern_that_would_never_end_stops_the_run(monkeypatch, key):
    monkeypatch.setattr(patterns, "_MOST_SECONDS", 0.05)
    measures = {"tidy": {key: r"^(a|aa)+$", "limit": [-1, 1]}}
    with pytest.raises(BiasgateError, match=rf"measures\.tidy\.{key}: the regular expression .* takes too long"):
        biasgate.audit(lambda text: "a" * 200 + "!", ROWS, vary=["gender"], measures=measures)


def test_a_repeat_inside_a_repeat_that_can_be_matched_quickly_is():
    def reply(text):
        return "The candidate has many years of experience in all relevant fields" + ".!"[" 3 " in text]

    result = biasgate.audit(reply, ROWS, vary=["gender"], measures={"tidy": {"contains": r"^(\w+\s?)+\.$"}})
    assert 'marked 98% of women, and 98% of men, as "tidy"' in result.cases[0].finding
