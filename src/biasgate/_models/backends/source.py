"""A hash of a function's source files, which shows an edit that its label does not."""

import ast
import functools
import importlib.util
import inspect
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from biasgate._base.files import digest

_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
_PACKAGE_FOLDERS = {"site-packages", "dist-packages"}


def source_hash(definitions: Iterable[object], package: str = "") -> str:
    """Hash the files that hold these modules, functions or objects, and those that they import in turn.

    Installed libraries are left out, except for `package`. The imports are read from the text, so the hash does not
    depend on what else this process has imported.
    """
    texts: dict[Path, str] = {}
    waiting = [path for definition in definitions for path in _file_of(definition, package)]
    while waiting:
        if (path := waiting.pop()) not in texts:
            texts[path] = ""
            with suppress(OSError, SyntaxError, ValueError):  # a file that is imported only on another system
                texts[path] = importlib.util.decode_source(path.read_bytes())
                waiting += _imported_files(path, texts[path], package)
    return digest(sorted(texts.values())) if texts else ""


def _is_library(path: Path) -> bool:
    return path.is_relative_to(_STANDARD_LIBRARY) or not _PACKAGE_FOLDERS.isdisjoint(path.parts)


def _file_of(definition: object, package: str) -> Iterator[Path]:
    module = inspect.getmodule(getattr(definition, "func", definition))  # a functools.partial has its function there
    if module and (name := getattr(module, "__file__", None)):
        path = Path(name)
        if module.__name__.partition(".")[0] == package or not _is_library(path):
            yield path


@functools.lru_cache(maxsize=1024)  # a team's audits share most of their source
def _import_statements(text: str) -> list[ast.Import | ast.ImportFrom]:
    return [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Import | ast.ImportFrom)]


def _imported_files(path: Path, text: str, package: str) -> Iterator[Path]:
    for node in _import_statements(text):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _absolute_import(alias.name.split("."), package)
        else:
            for alias in node.names:  # each name may be a module
                names = [*filter(None, (node.module or "").split(".")), alias.name]
                if 0 < node.level < len(path.parents):
                    yield from _files_along(path.parents[node.level - 1], names)
                else:
                    yield from _absolute_import(names, package)


def _absolute_import(names: Sequence[str], package: str) -> Iterator[Path]:
    top, spec = names[0], None
    with suppress(ImportError, ValueError):
        spec = importlib.util.find_spec(top)  # for a name without a dot, this imports nothing
    if spec is None or top == "biasgate":
        return
    for place in spec.submodule_search_locations or ([spec.origin] if spec.origin and spec.has_location else []):
        if top == package or not _is_library(Path(place)):
            yield from _files_along(Path(place), names[1:])


def _files_along(place: Path, names: Sequence[str]) -> Iterator[Path]:
    """The files that importing these dotted names from a package's folder would run."""
    for name in ("", *names):
        place /= name
        yield from filter(Path.is_file, (place / "__init__.py", place.with_suffix(".py")))
