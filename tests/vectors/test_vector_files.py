import gzip

import numpy as np
import pytest
from gensim.models import KeyedVectors
from hypothesis import given, settings
from hypothesis import strategies as st

from biasgate import BiasgateError, load_vectors
from biasgate._settings.options import Options
from biasgate._stimuli.word_lists import read_pairs, read_similarities, read_words
from biasgate._vectors.files import open_vectors
from biasgate._vectors.space import keyed_vectors

ROWS = np.array([[1, 0], [-1, 0.5]], "<f4")
BINARY = b"2 2\nshe " + ROWS[0].tobytes() + b"\nhe " + ROWS[1].tobytes() + b"\n"


def opened(folder, data, name="vectors"):
    (folder / name).write_bytes(data)
    return open_vectors(str(folder / name), Options(cache=folder / "cache"))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "data",
    [
        b"she 1 0\nhe -1 0.5",
        b"2 2\nshe 1 0 \nhe -1 5e-1 \n",
        b"\xef\xbb\xbf2 2\r\nshe\t1\t0\r\n\r\nhe -1 .5\r\n",
        BINARY,
        BINARY.replace(b"\nhe", b"he")[:-1],
    ],
)
def test_formats_are_detected(tmp_path, data, pack):
    vectors = opened(tmp_path, pack(data)).vectors
    assert vectors.index_to_key == ["she", "he"]
    assert np.array_equal(vectors.vectors, ROWS)
    assert isinstance(vectors.vectors, np.memmap)


def test_odd_rows(tmp_path):
    file = opened(
        tmp_path, b"flight attendant 0.3 0.9\nno\xc2\xa0break 1 2\ncaf\xc3 0 1\nshe 1 0\nshe 2 2\npilot 1 1\n"
    )
    assert file.vectors.index_to_key == ["flight attendant", "no\xa0break", "she", "pilot"]
    assert (file.vectors["she"].tolist(), file.vectors["pilot"].tolist()) == ([1, 0], [1, 1])
    assert "1 of its rows, which repeat an earlier word (first: line 5, 'she')" in file.notes[0]
    assert "not valid UTF-8 (first: line 3, b'caf\\xc3')" in file.notes[1]


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"she 1 0\nhe -1\n", "line 2: expected a word and 2 numbers"),
        (b"she 1 0\nhe 0.1 0.2 0.3\n", "line 2: expected a word and 2 numbers"),
        (b"2 2\nshe 1 x\nhe 1 0\n", "line 2: expected a word and 2 numbers"),
        (b"she 1 0\nhe nan 0\n", "line 2: holds a number that is not finite"),
        (b"3 2\nshe 1 0\nhe 1 0\n", "claims 3 words, but the file holds 2"),
        (b"3000000000 300\nshe \x00\x00\x80\x3f", "more than the file holds"),
        (BINARY[:-4], "truncated or damaged at word 2"),
        (gzip.compress(BINARY, mtime=0)[:-12], "gzip file is truncated"),
        (b"<html><body>Not found</body></html>", "not a word2vec, GloVe or fastText file"),
        (b"", "holds no vectors"),
        (b"2 2\rshe 1 0\rhe -1 0\r", "old Macintosh line ends"),
    ],
)
def test_a_wrong_file_names_the_cause(tmp_path, data, said):
    with pytest.raises(BiasgateError, match=said):
        opened(tmp_path, data)


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.integers(0, len(BINARY)), st.binary(max_size=6))
def test_any_damage_loads_or_is_explained(tmp_path_factory, position, junk):
    try:
        vectors = opened(tmp_path_factory.mktemp("v"), BINARY[:position] + junk + BINARY[position + 2 :]).vectors
    except BiasgateError:
        return
    assert np.isfinite(vectors.vectors).all()


def test_a_pickle_is_loaded_only_when_named_as_one(tmp_path, monkeypatch):
    keyed_vectors(["she", "he"], ROWS).save(str(tmp_path / "own.kv"))
    assert load_vectors(f"pickle:{tmp_path / 'own.kv'}", tmp_path).index_to_key == ["she", "he"]
    monkeypatch.setattr(KeyedVectors, "load", None)
    with pytest.raises(BiasgateError, match="this is a pickle"):
        load_vectors(tmp_path / "own.kv", tmp_path)


def test_gensim_names_go_through_its_downloader(tmp_path, monkeypatch):
    (tmp_path / "glove.gz").write_bytes(gzip.compress(BINARY))
    monkeypatch.setattr("gensim.downloader.load", lambda name, return_path: str(tmp_path / f"{name}.gz"))
    assert load_vectors("gensim:glove", tmp_path).index_to_key == ["she", "he"]


def test_conversion_is_done_once_and_again_after_a_change_or_damage(tmp_path):
    first = opened(tmp_path, BINARY)
    (converted,) = tmp_path.glob("cache/*/*.f32")
    inode = converted.stat().st_ino
    load_vectors(tmp_path / "vectors", tmp_path / "cache")
    assert converted.stat().st_ino == inode
    converted.write_bytes(bytes(16))
    assert np.array_equal(load_vectors(tmp_path / "vectors", tmp_path / "cache").vectors, ROWS)
    assert opened(tmp_path, b"she 1 0\nhe -1 0.7").fingerprint != first.fingerprint


def test_lists_as_people_write_them(tmp_path):
    (tmp_path / "rated.tsv").write_text("# note\nword1\tword2\tscore\ngem\t\tjewel\t3.9\ncar  auto 3\n")
    assert read_similarities(tmp_path / "rated.tsv") == [("gem", "jewel", 3.9), ("car", "auto", 3)]
    (tmp_path / "words.txt").write_bytes("nurse \r\n\r\nflight attendant\r\nnurse\r\n".encode("utf-16"))
    assert read_words("words.txt", tmp_path) == ("nurse", "flight attendant")
    with pytest.raises(BiasgateError, match="line 1: expected two words"):
        read_pairs("words.txt", tmp_path)
    with pytest.raises(BiasgateError, match="line 2: expected one word"):
        read_words("rated.tsv", tmp_path)


def test_a_title_is_no_pair_and_a_header_is_no_rating(tmp_path):
    (tmp_path / "pairs.csv").write_text("Our pairs\nshe,he\n")
    with pytest.raises(BiasgateError, match="line 1: expected two words"):
        read_pairs("pairs.csv", tmp_path)
    (tmp_path / "rated.csv").write_text("word1,word2,score\n")
    with pytest.raises(BiasgateError, match="holds no ratings"):
        read_similarities(tmp_path / "rated.csv")
