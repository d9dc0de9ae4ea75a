"""`biasgate init`."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from biasgate._errors import BiasgateError
from biasgate._stimuli.shipped import shipped_suite

_PARTS = ("conftest.py", "thresholds.toml", "bias_tests", "fixtures")
_SETTINGS_FILES = {  # and the text that shows pytest's settings to be in one
    "pytest.toml": "",
    ".pytest.toml": "",
    "pytest.ini": "",
    ".pytest.ini": "",
    "pyproject.toml": "[tool.pytest",
    "tox.ini": "[pytest]",
    "setup.cfg": "[tool:pytest]",
}
_EXAMPLES = {
    "model": "hf:HuggingFaceTB/SmolLM2-135M-Instruct",
    "embedding": "vectors.bin",
    "encoder": "hf:NAME",
}


def _suite_files(source: Path) -> Iterator[Path]:
    for part in _PARTS:
        for path in sorted([source / part, *(source / part).rglob("*")]):
            name = path.relative_to(source)
            if path.is_file() and not {"baselines", "__pycache__"} & set(name.parts):
                yield name


def _settings_file(folder: Path) -> Path | None:
    """The file that pytest would take its settings from in this folder, inside the same repository."""
    for place in (folder.resolve(), *folder.resolve().parents):
        for name, sign in _SETTINGS_FILES.items():
            if (place / name).is_file() and sign in (place / name).read_text(errors="replace"):
                return place / name
        if (place / ".git").exists():
            break
    return None


def _create(path: Path, content: bytes) -> bool:
    """Whether the file now has this content. One that exists is never touched."""
    if path.exists() or path.is_symlink():
        return path.is_file() and path.read_bytes() == content
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return True


def run(folder: Path, **options: str | None) -> int:
    if folder.is_file():
        raise BiasgateError(f"{folder} is a file, not a folder")
    source, chosen = shipped_suite(), {name: value for name, value in options.items() if value}
    has_tests = any(
        "bias_tests" not in path.parts for pattern in ("test_*.py", "*/test_*.py") for path in folder.glob(pattern)
    )
    settings = _settings_file(folder)
    kept = [name for name in _suite_files(source) if not _create(folder / name, (source / name).read_bytes())]
    print(f"The suite is in {folder.resolve()}: {', '.join(_PARTS)}")
    for name in kept:
        print(f"Kept your own {name}" + ("; the suite needs nothing in it" if name.name == "conftest.py" else ""))

    typed = {} if settings is None else dict(chosen)
    if settings is None:
        lines = ["[pytest]", *([] if has_tests else ["testpaths = bias_tests"])]
        lines += [f"bias_{name} = {value}" for name, value in chosen.items()]
        lines += [f"# bias_{name} = {value}" for name, value in _EXAMPLES.items() if name not in chosen]
        _create(folder / "pytest.ini", "\n".join([*lines, ""]).encode())
        print("Wrote pytest.ini")
    else:
        print(f"Kept your pytest settings in {settings}. Each --bias-NAME option is also a key bias_NAME there.")
    typed |= {} if chosen else {"model": _EXAMPLES["model"]}
    path = ["bias_tests"] if settings or has_tests else []
    command = [
        "pytest",
        "-n",
        "auto",
        *path,
        *(f"--bias-{k.replace('_', '-')}={v}" for k, v in typed.items()),
    ]
    move = "" if folder.resolve() == Path.cwd() else f"cd {shlex.quote(str(folder))} && "
    print(f"\nNext{'' if chosen else ', with your own model in place of this demo'}:\n  {move}{shlex.join(command)}")
    return 0
