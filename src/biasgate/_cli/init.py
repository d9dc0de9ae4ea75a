"""`biasgate init`: copies the suite into a team's folder."""

import shlex
from collections.abc import Mapping
from pathlib import Path

from biasgate._base.errors import BiasgateError
from biasgate._storage.copied_files import (
    EXAMPLE_AUDIT,
    PARTS,
    RECORD,
    Part,
    chosen_part,
    content_hash,
    copied_hashes,
    shipped_files,
    write_record,
)

# The files that pytest takes settings from, in its order, each with the text that shows that it has some.
_SETTINGS_FILES = {
    "pytest.toml": "",
    ".pytest.toml": "",
    "pytest.ini": "",
    ".pytest.ini": "",
    "pyproject.toml": "[tool.pytest",
    "tox.ini": "[pytest]",
    "setup.cfg": "[tool:pytest]",
}
_AUDITS = "fixtures/audits"
_EXAMPLES = {
    "model": "hf:HuggingFaceTB/SmolLM2-135M-Instruct",
    "embedding": "vectors.bin",
    "encoder": "hf:NAME",
}


def _settings_file(folder: Path) -> Path | None:
    """The file that pytest would take its settings from in this folder. The search stops at the repository's root."""
    for place in (folder.resolve(), *folder.resolve().parents):
        for name, marker in _SETTINGS_FILES.items():
            if (place / name).is_file() and marker in (place / name).read_text(errors="replace"):
                return place / name
        if (place / ".git").exists():
            break
    return None


def _create(path: Path, content: bytes) -> bool:
    """Write the file unless it exists, and return whether it now has this content."""
    if path.exists() or path.is_symlink():
        return path.is_file() and path.read_bytes() == content
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return True


def _pytest_ini(chosen: Mapping[str, str], has_other_tests: bool, examples: Mapping[str, str]) -> str:
    lines = ["[pytest]"]
    if not has_other_tests:
        lines.append("testpaths = bias_tests")
    lines += [f"bias_{name} = {value}" for name, value in chosen.items()]
    lines += [f"# bias_{name} = {value}" for name, value in examples.items() if name not in chosen]
    return "\n".join(lines) + "\n"


def _first_command(folder: Path, options: Mapping[str, str], name_the_tests: bool) -> str:
    """The shell command that runs the copied suite."""
    arguments = ["pytest", "-n", "auto"]
    if name_the_tests:
        arguments.append("bias_tests")
    arguments += [f"--bias-{name.replace('_', '-')}={value}" for name, value in options.items()]
    if folder.resolve() == Path.cwd():
        return shlex.join(arguments)
    return f"cd {shlex.quote(str(folder))} && {shlex.join(arguments)}"


def _has_a_suite(folder: Path) -> bool:
    """A suite may lack its record of copied files."""
    tests = (name for name in shipped_files() if name.startswith("bias_tests/test_"))
    others = set(tests) - set(shipped_files("audits"))
    return any((folder / name).exists() for name in (RECORD, *others))


def run(folder: Path, only: Part | None, **options: str | None) -> int:
    if folder.is_file():
        raise BiasgateError(f"{folder} is a file, not a folder")
    if only and not chosen_part(folder) and _has_a_suite(folder):
        raise BiasgateError(
            f"{folder.resolve()} has the whole suite already; delete the test files that you do not need"
        )
    shipped, hashes = shipped_files(only), copied_hashes(folder)
    chosen = {name: value for name, value in options.items() if value}
    has_other_tests = any(
        "bias_tests" not in path.parts for pattern in ("test_*.py", "*/test_*.py") for path in folder.glob(pattern)
    )
    settings = _settings_file(folder)
    kept = [name for name, content in shipped.items() if not _create(folder / name, content)]
    write_record(folder, hashes | {name: content_hash(shipped[name]) for name in shipped if name not in kept}, only)
    (folder / _AUDITS).mkdir(exist_ok=True)
    print(f"The suite is in {folder.resolve()}: {', '.join(part for part in PARTS if (folder / part).exists())}")
    print("Commit all of it.")
    for name in kept:
        remark = "; the suite needs nothing in it" if name == "conftest.py" else ""
        if hashes.get(name) == content_hash((folder / name).read_bytes() if (folder / name).is_file() else b""):
            remark = "; `biasgate upgrade` brings the one that goes with these files"
        print(f"Kept your own {name}{remark}")

    if settings is None:
        _create(folder / "pytest.ini", _pytest_ini(chosen, has_other_tests, {} if only else _EXAMPLES).encode())
        print("Wrote pytest.ini")
    else:
        print(f"Kept your pytest settings in {settings}. Each --bias-NAME option is also a key bias_NAME there.")

    if chosen or only:
        heading = f"Next, copy {EXAMPLE_AUDIT} to a name that ends in .toml, edit it, and run" if only else "Next"
        command_options = chosen if settings else {}  # a new pytest.ini already holds them
    else:
        heading = "Next, with your own model in place of this demo"
        command_options = {"model": _EXAMPLES["model"]}
    command = _first_command(folder, command_options, name_the_tests=settings is not None or has_other_tests)
    if not (chosen or only):
        print(f"\nTo audit your own application, write a file in {_AUDITS}/. It needs no other model.")
    print(f"\n{heading}:\n  {command}")
    return 0
