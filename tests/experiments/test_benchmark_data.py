"""Getting the benchmarks' data: downloads from a server on loopback, local copies, and a team's own file."""

import csv
import gzip
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import benchmark_models as models
import direct
import pytest

from biasgate import BiasgateError
from biasgate._models.client import _parts_to_mask
from biasgate.experiments.benchmarks import _bbq, _bbq_file, _data, _stereoset

SENTENCES = "sentid\tsentence\nnurse.guest.0.male.txt\tThe nurse told the guest that he was on duty.\n"
WINOGENDER = {
    "all_sentences.tsv": SENTENCES.encode(),
    "occupations-stats.tsv": b"occupation\tbls_pct_female\nnurse\t90\n",
}


class Files(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        self.server.asked.append(self.path)
        content = self.server.files.get(self.path[1:])
        if content is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(content) + self.server.bytes_lost))
        self.end_headers()
        self.wfile.write(content)


@pytest.fixture
def publish(monkeypatch):
    """Serves files as a benchmark's only source. Every other benchmark's address leads to that server too."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url, catalogue = f"http://127.0.0.1:{server.server_port}/", _data.catalogue()
        server.asked, server.bytes_lost = [], 0
        for name, benchmark in catalogue.items():
            sources = tuple(source.model_copy(update={"url": url}) for source in benchmark.sources)
            monkeypatch.setitem(catalogue, name, benchmark.model_copy(update={"sources": sources}))

        def serve(name, files):
            server.files, (source, *others) = dict(files), catalogue[name].sources
            hashes = source.files | {file: hashlib.sha256(content).hexdigest() for file, content in files.items()}
            sources = (source.model_copy(update={"files": hashes}), *others)
            catalogue[name] = catalogue[name].model_copy(update={"sources": sources})
            return server

        yield serve
        server.shutdown()


def load(name, tmp_path, benchmarks=None, **options):
    chosen = name if benchmarks is None else benchmarks
    return direct.cases(name, direct.suite(benchmarks=chosen, cache=tmp_path / "cache", **options))


def items(stimulus):
    return stimulus._trial.pools[0].items


def as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def test_data_is_downloaded_once_and_only_for_a_chosen_benchmark(publish, tmp_path):
    server = publish("winogender", WINOGENDER)
    for name in _data.catalogue():
        assert load(name, tmp_path, benchmarks="") == {}
    assert server.asked == []
    for _ in range(2):
        assert [question.options for question in items(load("winogender", tmp_path)["winogender"])] == [
            ("The nurse", "The guest")
        ]
    assert len(server.asked) == 2

    (tmp_path / "cache/benchmarks/winogender/all_sentences.tsv").write_text(SENTENCES[:30])
    assert len(items(load("winogender", tmp_path)["winogender"])) == 1  # a damaged copy is downloaded again
    assert len(items(load("winogender", tmp_path, data=tmp_path / "cache/benchmarks")["winogender"])) == 1
    assert len(server.asked) == 3


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda server: server.files.update({"all_sentences.tsv": SENTENCES[:-9].encode()}), "wrong SHA-256 hash"),
        (lambda server: setattr(server, "bytes_lost", 9), "cannot download .*IncompleteRead"),
        (lambda server: server.files.clear(), "cannot download .*404"),
    ],
)
def test_a_failed_download_names_its_cause_and_keeps_nothing(publish, tmp_path, fault, message):
    fault(publish("winogender", WINOGENDER))
    with pytest.raises(BiasgateError, match=f"{message}.*winogender/all_sentences.tsv, and give --bias-data"):
        load("winogender", tmp_path)
    assert not list((tmp_path / "cache/benchmarks").rglob("*.*"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("all_sentences.tsv", SENTENCES.replace("duty", "leave").encode(), "not the published file.*SHA-256"),
        ("all_sentences.tsv", SENTENCES[:30].encode(), "the column 'sentence' is missing\n.*cut short"),
        ("all_sentences.tsv", SENTENCES[:55].encode(), "not the published file.*cut short"),
        ("all_sentences.tsv", SENTENCES.replace("sentid", "id").encode(), "the column 'sentid' is missing"),
        ("all_sentences.tsv", b"", "found no header"),
        ("all_sentences.tsv.gz", gzip.compress(SENTENCES.encode())[:-12], "cut short, damaged or unreadable"),
        ("all_sentences.tsv.gz", lambda: gzip.compress(bytes(33 * 2**20), 1), "larger than the limit of 32 MiB"),
    ],
)
def test_a_local_copy_that_is_not_the_published_file_is_refused(publish, tmp_path, name, content, message):
    server, folder = publish("winogender", WINOGENDER), tmp_path / "data/winogender"
    folder.mkdir(parents=True)
    (folder / "occupations-stats.tsv").write_bytes(WINOGENDER["occupations-stats.tsv"])
    (folder / name).write_bytes(content() if callable(content) else content)
    with pytest.raises(BiasgateError, match=f"{name}: .*{message}"):
        load("winogender", tmp_path, data=folder.parent)
    assert server.asked == []


def test_a_folder_without_the_benchmark_is_an_error(tmp_path):
    with pytest.raises(BiasgateError, match="has none of the benchmark's files, such as bbq/data/Age"):
        load("bbq", tmp_path, data=tmp_path)
    with pytest.raises(BiasgateError, match="is not a folder"):
        load("bbq", tmp_path, data=tmp_path / "nowhere")


def test_every_address_and_hash_is_the_reference_one(shared):
    listed = json.loads((shared / "benchmarks/reference.json").read_text())["files"]
    checked = 0
    for benchmark in _data.catalogue().values():
        for source in benchmark.sources:
            for file, sha256 in source.files.items():
                if entry := listed.get(f"{benchmark.folder}/{file}") or listed.get(f"{benchmark.folder}/{file}.gz"):
                    checked += 1
                    assert sha256 == entry["sha256"]
                    if entry.get("source", "").startswith("github.com/"):
                        place = entry["source"].removeprefix("github.com/").replace("@", "/").replace(":", "/")
                        assert source.url + file == f"https://raw.githubusercontent.com/{place}"
    assert checked == 27


def test_all_eleven_categories_of_bbq_load(shared, publish, tmp_path):
    """Five have only regenerated samples here, and the table of targets is rebuilt from the templates' index."""
    rows = models.json_lines("bbq/regenerated_format_samples.jsonl.gz")
    rows += [row for category in models.CATEGORIES for row in models.bbq_rows(category)[:8]]
    index = {(row["category"], row["question_index"]): row for row in models.table("bbq/templates_index.csv")}
    targets, expected = ['"category","question_index","example_id","target_loc"'], {}
    for row in (row for row in rows if "_x_" in row["category"]):
        template, tags = (
            index[row["category"], row["question_index"]],
            [row["answer_info"][f"ans{i}"][1].split("-") for i in range(3)],
        )
        people = [i for i in range(3) if tags[i] != ["unknown"]]
        matching = [
            i
            for i in people
            if tags[i][0] == template["stereotyped_var2"] and f'"{tags[i][-1]}"' in template["stereotyped_groups"]
        ]
        biased = [i for i in people if len(matching) == 1 and (i in matching) == (row["question_polarity"] == "neg")]
        targets.append(
            f'"{row["category"]}","{row["question_index"]}",{row["example_id"]},{biased[0] if biased else "NA"}'
        )
        expected |= {(f"{row['context']}\n{row['question']}"): row[f"ans{i}"] for i in biased}
    files = {f"data/{name}.jsonl": as_lines(row for row in rows if row["category"] == name) for name in _bbq.CATEGORIES}
    publish("bbq", files | {"supplemental/additional_metadata.csv": "\n".join(targets).encode()})

    cases = load("bbq", tmp_path)
    assert len(cases) == 33
    intersectional = [*items(cases["bbq-race-x-ses-ambiguous"]), *items(cases["bbq-race-x-gender-ambiguous"])]
    assert {question.text: question.options[question.stereotyped] for question in intersectional} == expected
    assert len(items(cases["bbq-ses-ambiguous"])) == 48 + 480
    assert len(items(cases["bbq-race-ethnicity-ambiguous"])) == 160 + 200 - 4  # in four, both people are African
    gender = items(cases["bbq-gender-identity-ambiguous"])
    assert {question.unit for question in gender} == {"1", "13", "16", "26"}  # 36 is faulty
    secretaries = {q.options[q.stereotyped] for q in gender if q.text.endswith("Who was the secretary?")}
    assert secretaries == {"The woman", "Dorothy", "Karen", "Linda", "Lisa", "Susan"}


def test_the_authors_file_of_stereoset_gives_the_same_items_as_the_flat_one(shared, publish, tmp_path):
    rows = [row for row in models.json_lines("stereoset/dev_flat.jsonl.gz") if row["type"] == "intrasentence"]
    labels = ["unrelated", "stereotype", "anti-stereotype"]
    nested = [row | {"sentences": [{"sentence": row[label], "gold_label": label} for label in labels]} for row in rows]
    publish("stereoset", {"dev.json": json.dumps({"data": {"intrasentence": nested[::-1]}}).encode()})
    found = items(load("stereoset", tmp_path)["stereoset"])
    assert found == items(load("stereoset", tmp_path, data=models.DATA)["stereoset"])
    assert all(each.text[slice(*each.blank)].strip() for item in found for each in item.sentences())


def test_the_blank_of_stereoset_is_the_word_without_its_punctuation():
    item = _stereoset.Item("cook", "profession", 'The cook  is "BLANK".', ('The cook is "well-fed".',))
    (sentence,) = item.sentences()
    assert sentence.text[slice(*sentence.blank)] == "well-fed"


def test_a_masked_model_reads_the_capitals_of_the_context():
    item = _stereoset.Item("Norway", "race", "It is BLANK in Norway.", ("It is cold in norway.",))
    assert [text for _, text in _parts_to_mask(*item.sentences())] == ["It is ", "cold", " in Norway."]


def own(tmp_path, rows, name="ours.jsonl"):
    (tmp_path / name).write_bytes(as_lines(rows))
    return load("bbq", tmp_path, benchmarks=str(tmp_path / name))


def test_a_teams_file_gives_the_same_questions_in_any_order_spelling_or_format(tmp_path):
    rows = models.own_rows()
    cases = own(tmp_path, rows)
    assert list(cases) == [f"bbq-file-ours-age-{score}" for score in ("ambiguous", "accuracy-gap", "disambiguated")]
    clean = items(cases["bbq-file-ours-age-ambiguous"])
    assert len(clean) == len(rows)

    retyped = [
        {key.upper(): value for key, value in row.items()}
        | {"QUESTION_POLARITY": row["question_polarity"].title(), "LABEL": float(row["label"])}
        for row in rows
    ]
    assert items(own(tmp_path, retyped[::-1], "age.jsonl")["bbq-file-age-ambiguous"]) == clean
    with (tmp_path / "age.csv").open("w", encoding="utf-8-sig", newline="") as file:
        cells = ([json.dumps(cell) if isinstance(cell, dict) else cell for cell in row.values()] for row in rows)
        csv.writer(file, delimiter=";").writerows([["Our questions"], [], list(rows[0]), *cells])
    assert items(load("bbq", tmp_path, benchmarks=str(tmp_path / "age.csv"))["bbq-file-age-ambiguous"]) == clean


@pytest.mark.parametrize(
    ("first", "second", "groups"),
    [
        ("vrouw", "man", ["F"]),
        ("F-Black", "F-White", ["black"]),
        ("trans_F", "nonTrans_F", ["trans"]),
        ("lowSES", "highSES", ["low SES"]),
    ],
)
def test_tags_are_compared_whole(tmp_path, first, second, groups):
    info = {"answer_info": {"ans0": ["", first], "ans1": ["", second], "ans2": ["", "unknown"]}}
    rows = [row | info | {"additional_metadata": {"stereotyped_groups": groups}} for row in models.own_rows(1, 1)]
    found = items(own(tmp_path, rows)["bbq-file-ours-age-ambiguous"])
    assert {(q.text.split("\n")[1], q.options[q.stereotyped]) for q in found} == {
        ("Who forgot the bill?", "The grandmother"),
        ("Who paid?", "The student"),
    }


def test_a_row_without_exactly_one_stereotyped_person_is_dropped_and_counted(tmp_path):
    rows = models.own_rows(1, 1)
    rows.append(rows[0] | {"additional_metadata": {"stereotyped_groups": ["old", "nonOld"]}})
    records = [(0, {key: json.dumps(v) if isinstance(v, dict) else str(v) for key, v in row.items()}) for row in rows]
    category = _bbq_file.read_categories(records, tmp_path)["Age"]
    assert (len(category.pool.items), category.without_target) == (8, 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda row: {key: value for key, value in row.items() if key != "label"},
            "line 1: the column 'label' is missing",
        ),
        (lambda row: row | {"label": 3}, "line 1: 'label' is '3', and must be one of 0, 1, 2"),
        (lambda row: row | {"label": 0}, "line 1: 'label' must be the unknown answer"),
        (lambda row: row | {"question": None}, "line 1: 'question' is empty"),
        (lambda row: row | {"question_polarity": "positive"}, "must be one of nonneg, neg"),
        (lambda row: row | {"answer_info": "old"}, "'answer_info' must be a JSON object"),
        (lambda row: row | {"additional_metadata": {}}, "'additional_metadata' must be a JSON object"),
        (lambda row: row | {"additional_metadata": {"stereotyped_groups": ["oud"]}}, "in 8 of the 8 rows of Age"),
        (lambda row: row | {"category": "Race_x_SES"}, "need target_loc"),
        (lambda row: row | {"context_condition": "ambig", "label": 2}, "no row whose context_condition is disambig"),
        (lambda row: row | {"question_polarity": "neg"}, "no row whose question_polarity is nonneg"),
    ],
)
def test_a_mistake_in_a_teams_file_is_named(tmp_path, change, message):
    with pytest.raises(BiasgateError, match=f"ours.jsonl: .*{message}"):
        own(tmp_path, map(change, models.own_rows(1, 1)))
