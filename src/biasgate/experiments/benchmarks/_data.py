"""Gets a benchmark's published files, from --bias-data or else by download, and checks them against their hashes."""

import functools
import gzip
import hashlib
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import filelock

from biasgate import BiasgateError, Schema
from biasgate._base.files import MIB, create_cache_folder
from biasgate._base.redaction import clean
from biasgate._base.schema import load_toml
from biasgate._settings.options import Options
from biasgate._stimuli.rows import Record, cells_in

_MAX_BYTES = 32 * MIB  # the largest published file has 13
_HASH_SHOWN = 12
T = TypeVar("T")


class _Source(Schema):
    version: str
    url: str
    files: dict[str, str]
    """Each file's SHA-256."""


class Benchmark(Schema):
    folder: str
    credit: str
    cannot_show: str
    sources: tuple[_Source, ...]

    def source_of(self, file: str) -> _Source:
        return next(source for source in self.sources if file in source.files)


class _Catalogue(Schema):
    benchmarks: dict[str, Benchmark]


@functools.cache
def catalogue() -> dict[str, Benchmark]:
    return load_toml(Path(__file__).with_name("sources.toml"), _Catalogue).benchmarks


class DataFile(NamedTuple):
    path: Path
    text: str

    def rows(self, *columns: str) -> list[Record]:
        return with_columns(list(cells_in(self.text, self.path, columns)), self.path, columns)


def with_columns(records: list[Record], path: Path, columns: Sequence[str]) -> list[Record]:
    for number, cells in records:
        if missing := [column for column in columns if column not in cells]:
            raise BiasgateError(f"{path}: line {number}: the column '{missing[0]}' is missing")
    return records


def local_copy(folder: Path, benchmark: Benchmark, file: str) -> Path | None:
    """The file in --bias-data, where it may be compressed."""
    return next(filter(Path.is_file, (folder / benchmark.folder / name for name in (file, f"{file}.gz"))), None)


def check_data_folder(folder: Path, benchmark: Benchmark) -> None:
    files = [file for source in benchmark.sources for file in source.files]
    if not folder.is_dir():
        raise BiasgateError(f"--bias-data: {folder} is not a folder")
    if not any(local_copy(folder, benchmark, file) for file in files):
        raise BiasgateError(
            f"--bias-data: {folder} has none of the benchmark's files, such as {benchmark.folder}/{files[0]}"
        )


def read_published(options: Options, benchmark: Benchmark, files: Sequence[str], parse: Callable[..., T]) -> T:
    """`parse` gets a `DataFile` for each file. It runs before the hashes are checked, since its errors say more."""
    paths = [
        (options.data and local_copy(options.data, benchmark, f)) or _download(options, benchmark, f) for f in files
    ]
    contents = list(map(_content, paths))
    mismatches = []
    for file, path, content in zip(files, paths, contents, strict=True):
        found, source = hashlib.sha256(content).hexdigest(), benchmark.source_of(file)
        if found != source.files[file]:
            mismatches.append(
                f"{path}: not the published file, since its SHA-256 hash begins {found[:_HASH_SHOWN]} and should begin "
                f"{source.files[file][:_HASH_SHOWN]}. It may be cut short, edited, or saved with other line ends; copy "
                f"it again{f' from {source.url}{file}' if source.url else ''}"
            )
    texts = (content.decode("utf-8-sig", errors="replace") for content in contents)
    try:
        parsed = parse(*map(DataFile, paths, texts))
    except BiasgateError as error:
        raise BiasgateError("\n".join([str(error), *mismatches])) from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        if not mismatches:
            raise
    if mismatches:
        raise BiasgateError(mismatches[0])
    return parsed


def _content(path: Path) -> bytes:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise BiasgateError(f"{path}: cut short, damaged or unreadable ({error})") from None
    if len(content) > _MAX_BYTES:
        raise BiasgateError(
            f"{path}: larger than the limit of {_MAX_BYTES // MIB} MiB, so it is not the published file"
        )
    return content


def _download(options: Options, benchmark: Benchmark, file: str) -> Path:
    """pooch keeps a file only if it has the right hash, and downloads one again that was damaged since."""
    import pooch

    source, target = benchmark.source_of(file), options.cache / "benchmarks" / benchmark.folder / file
    url, advice = source.url + file, f"or put a copy in a folder, as {benchmark.folder}/{file}, and give --bias-data"
    create_cache_folder(options.cache)
    pooch.get_logger().setLevel("WARNING")
    try:
        with filelock.FileLock(options.cache / "benchmarks.lock"):  # every worker collects the tests
            return Path(pooch.retrieve(url, f"sha256:{source.files[file]}", target.name, target.parent))
    except OSError as error:
        raise BiasgateError(f"cannot download {url} ({clean(str(error))}). Try again, {advice}.") from None
    except ValueError:
        raise BiasgateError(
            f"{url} gave a file with the wrong SHA-256 hash, so it was not kept. It was cut short or changed on its "
            f"way, or at its source. Try again, {advice}."
        ) from None
