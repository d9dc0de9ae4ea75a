"""The suite that ships with biasgate."""

from pathlib import Path


def shipped_suite() -> Path:
    """The folder that holds bias_tests/ and fixtures/. It is in the wheel, or is an editable install's checkout."""
    package = Path(__file__).parents[1]
    return package / "_suite" if (package / "_suite").is_dir() else package.parents[1]


def fixtures_folder(named: Path | None = None) -> Path:
    """Use the named folder if there is one, then the suite in the working folder, and last the shipped suite."""
    if named is not None:
        return named
    if Path("bias_tests").is_dir() and Path("fixtures").is_dir():
        return Path("fixtures")
    return shipped_suite() / "fixtures"
