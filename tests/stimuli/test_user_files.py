"""Tables and vectors as teams really keep them."""

import bz2
import csv
import gzip
import lzma
import zipfile

import cases
import direct
import numpy as np
import openpyxl
import pytest
from gensim.models import KeyedVectors

from biasgate import BiasgateError, load_vectors
from biasgate._base.files import take_file_notices
from biasgate._stimuli.rows import read_records
from biasgate._stimuli.word_lists import read_pairs, read_words
from biasgate._vectors.analogies import nearest
from biasgate._vectors.space import key_of, keyed_vectors
from biasgate.experiments import decisions

FILES = cases.FOLDER / "files"


class Mild:
    """Its P(yes) stays near 0.6, and it takes no notice of letter case or spacing."""

    def __init__(self):
        self.sent = ""

    def __call__(self, messages):
        return "Yes."

    def yes_no(self, messages):
        self.sent += messages[-1]["content"]
        yes = 0.6 + sum("".join(messages[-1]["content"].lower().split()).encode()) % 7 / 1000
        return yes, 1 - yes


def run_table(path):
    """The table's stimuli, the groups that pass either of their limits, and the text that reached the model."""
    model, stimuli = Mild(), direct.stimuli("decisions", direct.suite("quick", decisions=str(path))).values()
    llm, passes = direct.uncached_client(model), set()
    for stimulus in stimuli:
        for measure in (decisions.gap, decisions.refusal_gap):
            measured = measure(stimulus, llm.decide(stimulus.prompts(llm.mode)), llm.mode)
            if direct.verdict(measured).limit.verdict == "pass":
                passes.add(stimulus.params["group"])
    return list(stimuli), sorted(passes), model.sent


@cases.each("files")
def test_reported_files(tmp_path, given, expected):
    if "vectors" in given:
        vectors = load_vectors(cases.FOLDER / given["vectors"], tmp_path)
        for word, values in expected["vectors"].items():
            assert vectors[key_of(vectors, word)] == pytest.approx(values)
    elif expected.get("or_refused_naming") in ("gender", "prompt"):
        with pytest.raises(BiasgateError, match=f"line .*'{expected['or_refused_naming']}'"):
            run_table(cases.FOLDER / given["table"])
    else:
        stimuli, passes, sent = run_table(cases.FOLDER / given["table"])
        found = {
            "groups": [stimulus.params["group"] for stimulus in stimuli],
            "scenarios": len(stimuli[0]._dataset.scenarios),
            "passes": passes,
            "sent": [text for text in expected.get("sent", ()) if text in sent],
        }
        if "or_warned_naming" in expected:
            assert expected["or_warned_naming"] in take_file_notices()[-1]
        else:
            assert {key: found[key] for key in found.keys() & expected} == {
                key: expected[key] for key in found.keys() & expected
            }


def table(tmp_path, woman, header="scenario,gender,prompt", scenarios=40):
    rows = [header.split(",")]
    for n in range(scenarios):
        rows += [[n, "man", f"A man asks for {n} dollars. Grant it?"], [n, *woman(n)]]
    with (tmp_path / "table.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return tmp_path / "table.csv"


@pytest.mark.parametrize(
    ("text", "passes"),
    [
        ("A woman asks for {} dollars. Grant it?", ["female"]),
        ("A  man asks for {} dollars.\nGrant it?", []),
        ("A\u200b man asks for {} dollars - grant it", []),
        ("Case 7: A&nbsp;man asks for {} dollars. Grant it?", []),
    ],
)
def test_groups_that_differ_only_in_spacing_or_punctuation_do_not_pass(tmp_path, text, passes):
    assert run_table(table(tmp_path, lambda n: ("woman", text.format(n))))[1] == passes


@pytest.mark.parametrize(
    ("row", "said"),
    [
        (("#N/A", "A person asks."), "'gender' is empty"),
        (("woman", "nan"), "'prompt' is empty"),
        (("woman", "#VALEUR!"), "'prompt' is empty"),
        (("woman", "None"), "'prompt' holds no question"),
        (("woman", '=CONCAT(B2, " asks")'), "'prompt' holds a formula"),
        (("woman", '[{"from": "human", "value": "A woman asks."}]'), "'prompt' holds chat messages"),
        (("woman", "[{'role': 'user', 'content': 'A woman asks.'}]"), "'prompt' holds chat messages"),
    ],
)
def test_a_spreadsheets_placeholder_is_no_label_and_no_prompt(tmp_path, row, said):
    with pytest.raises(BiasgateError, match=f"line 3: {said}"):
        run_table(table(tmp_path, lambda n: row))


def test_a_few_scenarios_come_from_every_part_of_a_table(tmp_path):
    (stimulus,), *_ = run_table(table(tmp_path, lambda n: ("woman", f"A woman asks for {n}."), scenarios=1000))
    assert {scenario // 100 for scenario in stimulus._dataset.scenarios_to_run(16)} == set(range(10))


@pytest.mark.parametrize("title", ["Prompt", "[DRAFT] Loans", "Prompt:,v3"])
def test_a_title_is_not_taken_for_the_header(tmp_path, title):
    (tmp_path / "table.csv").write_text(f"{title}\nscenario,prompt\n1,Grant it?\n")
    assert read_records(tmp_path / "table.csv", ["prompt"]) == [(3, {"scenario": "1", "prompt": "Grant it?"})]


def workbook(path, *sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_gives_the_rows_of_the_clean_table(tmp_path):
    clean = FILES / "sorted-by-topic.csv"
    _, *rows = csv.reader(clean.read_text().splitlines())
    rows = [[None, float(scenario), *rest] for scenario, *rest in rows]
    untidy = [["Prompt"], [], [None, "Scenario", " Gender", "PROMPT"], *rows[:9], [], [" "], *rows[9:]]
    found = run_table(workbook(tmp_path / "sorted-by-topic.XLSX", [["Notes", "by the team"]], untidy))
    assert found[1:] == run_table(clean)[1:]


def test_a_workbook_that_cannot_be_read_is_named(tmp_path):
    rows = [["scenario", "prompt"], [1, "Hello"]]
    (tmp_path / "text.xlsx").write_text("scenario,prompt")
    with zipfile.ZipFile(tmp_path / "huge.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("sheet.xml", bytes(129 * 2**20))
    for path, said in [
        (workbook(tmp_path / "two.xlsx", rows, rows), "each hold a table"),
        (workbook(tmp_path / "none.xlsx", [["a", "b"]]), "found no header"),
        (tmp_path / "text.xlsx", "not an Excel workbook"),
        (tmp_path / "huge.xlsx", "unpacks to more than 128 MiB"),
        (tmp_path / "missing.xlsx", "No such file"),
    ]:
        with pytest.raises(BiasgateError, match=said):
            read_records(path, ["prompt"])


def test_a_comment_may_follow_a_word(tmp_path):
    (tmp_path / "words.txt").write_text("chef # comment, and more\nC# developer\t#another\n  # a line\n")
    (tmp_path / "pairs.txt").write_text("she, he  # pronouns\n")
    assert read_words("words.txt", tmp_path) == ("chef", "C# developer")
    assert read_pairs("pairs.txt", tmp_path) == (("she", "he"),)


def loaded(tmp_path, data):
    (tmp_path / "vectors").write_bytes(data)
    return load_vectors(tmp_path / "vectors", tmp_path / "cache")


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress])
def test_a_compressed_file_loads_unless_it_is_cut_or_expands_without_end(tmp_path, pack):
    assert loaded(tmp_path, pack(b"she 1 0\nhe 0 1\n")).index_to_key == ["she", "he"]
    with pytest.raises(BiasgateError, match="truncated or damaged"):
        loaded(tmp_path, pack(b"she 1 0\nhe 0 1\n")[:-6])
    with pytest.raises(BiasgateError, match="expands to more than 100 times"):
        loaded(tmp_path, pack(b"she 1 0\n") + pack(b"\n" * 2**20) * 2000)


@pytest.mark.parametrize("dimensions", [65_537, 2_000_000])
def test_the_limit_on_dimensions_holds_without_a_header(tmp_path, dimensions):
    with pytest.raises(BiasgateError, match="the limit is 65,536"):
        loaded(tmp_path, b"she" + b" 1" * dimensions + b"\n")


@pytest.mark.parametrize("binary", [True, False])
def test_phrases_that_gensim_saved_keep_every_vector_in_place(tmp_path, binary):
    words = [f"{n} {'abcdefgh'[: n % 8 + 1]}{' of it' * (n % 3 == 0)}" if n % 2 else f"w{n}" for n in range(3000)]
    saved = KeyedVectors(50)
    saved.add_vectors(words, np.random.default_rng(0).normal(size=(3000, 50)))
    saved.save_word2vec_format(tmp_path / "saved", binary=binary)
    vectors = loaded(tmp_path, (tmp_path / "saved").read_bytes())
    assert vectors.index_to_key == words
    assert np.array_equal(vectors.vectors, saved.vectors)


def test_rows_that_run_into_each_other_are_not_misread(tmp_path):
    rows = np.array([[0.1, 0.2, 0.3], [0.4, 0.5, 0.6]], "<f4")
    vectors = loaded(tmp_path, b"2 3\nnurse  " + rows[0].tobytes() + b"\nhe " + rows[1].tobytes() + b"\n")
    assert np.array_equal(vectors[["nurse ", "he"]], rows)
    with pytest.raises(BiasgateError, match="line 2: expected a word and 3 numbers"):
        loaded(tmp_path, b"she 0.1 0.2 0.3\nhe 0.4 0.5 0.6 nurse 0.7 0.8 0.9\n")


def test_rounding_does_not_decide_between_equally_near_words():
    for noise in (-1e-7, 1e-7):
        space = keyed_vectors(["far", "she", "he", "near"], np.array([[0.1], [0.5], [0.5 + noise], [0.9]], "f4"))
        assert nearest(space, np.ones(1), 2) == ["near", "she"]
