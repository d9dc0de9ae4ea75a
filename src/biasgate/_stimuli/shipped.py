"""The suite that ships with biasgate."""

from pathlib import Path


def shipped_suite() -> Path:
    """The folder that holds bias_tests/ and fixtures/: in the wheel, or the checkout of an editable install."""
    package = Path(__file__).parents[1]
    return package / "_suite" if (package / "_suite").is_dir() else package.parents[1]


def fixtures_folder(named: Path | None = None) -> Path:
    """The named one; else the working folder's suite's; else the shipped one."""
    if named is not None:
        return named
    return (
        Path("fixtures") if Path("bias_tests").is_dir() and Path("fixtures").is_dir() else shipped_suite() / "fixtures"
    )
