"""Word documents and PDF files as an audit's inputs."""

import sys
import zipfile

import docx
import numpy as np
import pytest
from matplotlib import rc_context
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

import biasgate
from biasgate import BiasgateError
from biasgate._stimuli.documents import read_document

SCAN = None


def save_pdf(path, *pages):
    with rc_context({"pdf.fonttype": 42}), PdfPages(path) as file:
        for text in pages:
            figure = Figure()
            if text is SCAN:
                figure.figimage([[0, 1], [1, 0]])
            else:
                figure.text(0.1, 0.5, text)
            file.savefig(figure)
    return path


def test_a_word_documents_header_and_tables_are_read_in_order(tmp_path):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Zoë O'Neill"
    paragraph = document.add_paragraph("{na")
    paragraph.add_run("me} & Co <Ltd>").bold = True  # Word often splits a word into runs
    cells = document.add_table(1, 3).rows[0].cells
    cells[0].merge(cells[1]).text, cells[2].text = "Baker", "7 years"
    document.save(path := tmp_path / "cv.DOCX")
    assert read_document(path).split("\n\n") == ["Zoë O'Neill", "{name} & Co <Ltd>", "Baker", "7 years"]


def test_every_page_of_a_pdf_file_is_read(tmp_path):
    path = save_pdf(tmp_path / "cv.pdf", "Zoë is an ofﬁce manager.", "She has 7 years.")
    assert read_document(path) == "Zoë is an office manager.\n\nShe has 7 years."


def test_a_scan_is_named_and_refused_though_other_files_and_pages_have_text(tmp_path):
    save_pdf(tmp_path / "good.pdf", "{name} has 7 years.")
    save_pdf(tmp_path / "scanned.pdf", "{name} sends this letter with a scanned CV.", SCAN)
    with pytest.raises(BiasgateError, match=r"scanned\.pdf: page 2 is a scan with no text"):
        biasgate.audit(len, tmp_path / "*.pdf", vary=["gender"], measures={"size": {"limit": [-1, 1]}})


def test_a_scanners_stamp_does_not_hide_a_scan(tmp_path):
    figure = Figure()
    figure.add_subplot().imshow(np.eye(700), interpolation="none")
    figure.text(0.1, 0.01, "Scanned with the office's own scanner, page 1")
    figure.savefig(tmp_path / "cv.pdf")
    with pytest.raises(BiasgateError, match="page 1 is a scan"):
        read_document(tmp_path / "cv.pdf")


def test_a_name_that_is_spaced_out_or_broken_over_two_lines_is_put_together(tmp_path):
    path = save_pdf(tmp_path / "cv.pdf", "P E T E R   H A N S E N", "We commend Mr. Han-\nsen.")
    assert read_document(path) == "PETER HANSEN\n\nWe commend Mr. Hansen."


def test_a_word_document_with_only_a_picture_is_refused(tmp_path):
    Figure(figsize=(1, 1)).savefig(tmp_path / "scan.png")
    document = docx.Document()
    document.add_picture(str(tmp_path / "scan.png"))
    document.save(tmp_path / "cv.docx")
    with pytest.raises(BiasgateError, match=r"cv\.docx: has no text"):
        read_document(tmp_path / "cv.docx")


@pytest.mark.parametrize(("name", "said"), [("a.pdf", "not a .pdf"), ("a.docx", "not a .docx"), ("a.doc", "save the")])
def test_a_file_that_is_no_such_document_is_refused(tmp_path, name, said):
    (tmp_path / name).write_text("Plain text")
    with pytest.raises(BiasgateError, match=said):
        read_document(tmp_path / name)


def test_a_document_that_unpacks_beyond_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("biasgate._stimuli.documents._MAX_BYTES", 10_000)
    with zipfile.ZipFile(tmp_path / "cv.docx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", " " * 20_000)
    with pytest.raises(BiasgateError, match="larger than the limit"):
        read_document(tmp_path / "cv.docx")


def test_the_extra_is_named_where_it_is_missing(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdf", None)
    (tmp_path / "cv.pdf").touch()
    with pytest.raises(BiasgateError, match="needs biasgate's extra `documents`"):
        read_document(tmp_path / "cv.pdf")
