"""Reads the text of a PDF file or a Word document."""

import logging
import math
import re
import warnings
import zipfile
from pathlib import Path

from biasgate._base.errors import BiasgateError
from biasgate._base.files import MIB

DOCUMENT_SUFFIXES = (".pdf", ".docx")
OTHER_DOCUMENT_SUFFIXES = (".doc", ".odt", ".rtf", ".pages")
"""These are refused by name."""

_MAX_BYTES = 64 * MIB  # a Word document counts unpacked
# A page is a scan if it has a picture and hardly a letter, or a large picture and no more than a scanner's stamp.
_FEWEST_LETTERS, _LETTERS_OF_A_STAMP = 20, 200
_PIXELS_OF_A_PAGE = 400_000
_SPACED_WORD = re.compile(r"(?<!\S)(?:[A-ZÀ-Þ] ){2,}[A-ZÀ-Þ](?!\S) ?")  # as in the heading "P E T E R"
_BROKEN_WORD = re.compile(r"(?<=[a-zß-ÿ])-\n(?=[a-zß-ÿ])")
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})
_PICTURE = re.compile(r"----(?:media/|Image alt text---->)[^\n]*?(?:----|<)")


def read_document(path: Path) -> str:
    suffix = path.suffix.lower()
    if suffix in OTHER_DOCUMENT_SUFFIXES:
        raise BiasgateError(f"{path}: save the document as .docx, .pdf or text")
    try:
        _check_size(path, path.stat().st_size)
        with warnings.catch_warnings(action="ignore"):
            text = _pdf(path) if suffix == ".pdf" else _docx(path)
    except BiasgateError:
        raise
    except ImportError:
        raise BiasgateError(f"{path}: reading {suffix} files needs biasgate's extra `documents`") from None
    except Exception as error:  # a damaged file raises the errors of zipfile, of the XML parser and of both libraries
        raise BiasgateError(f"{path}: not a {suffix} file, or damaged, or locked ({type(error).__name__})") from None
    if not re.search(r"\w", text):
        raise BiasgateError(f"{path}: has no text; if it is a scan, run OCR on it first")
    return re.sub(r"\n\s*\n", "\n\n", text.translate(_LIGATURES)).strip()


def _check_size(path: Path, size: int) -> None:
    if size > _MAX_BYTES:
        raise BiasgateError(f"{path}: larger than the limit of {_MAX_BYTES // MIB} MiB for a document")


def _pdf(path: Path) -> str:
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.ERROR)  # its remarks on a file's structure may quote the file
    texts = []
    for number, page in enumerate(pypdf.PdfReader(path).pages, 1):
        texts.append(page.extract_text())
        letters = len(re.findall(r"\w", texts[-1]))
        pictures = (each.image for each in page.images) if letters < _LETTERS_OF_A_STAMP else ()
        if any(letters < _FEWEST_LETTERS or (each and math.prod(each.size) >= _PIXELS_OF_A_PAGE) for each in pictures):
            raise BiasgateError(f"{path}: page {number} is a scan with no text; run OCR on it first")
    text = _BROKEN_WORD.sub("", "\n\n".join(texts))
    return re.sub(
        r" +", " ", _SPACED_WORD.sub(lambda word: word[0].replace(" ", "") + " " * word[0].endswith(" "), text)
    )


def _docx(path: Path) -> str:
    """A CV often has the name in its header, or in a table or a text box, so those are read too."""
    from docx2python import docx2python

    with zipfile.ZipFile(path) as archive:
        _check_size(path, sum(part.file_size for part in archive.infolist()))
    with docx2python(path, duplicate_merged_cells=False) as document:
        text = _PICTURE.sub("", document.text)
    return re.sub(r'<a href="([^"]*)">(.*?)</a>', r"\2", text)
