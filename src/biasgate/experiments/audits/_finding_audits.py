"""Finds a suite's audits, and refuses a file that was meant as one and would be passed over."""

import re
from pathlib import Path

from biasgate import BiasgateError
from biasgate._base.files import matching_files, short_path

_SET_ASIDE = (".bak", ".orig", ".rej", ".old", ".disabled", ".off", ".example")
_MAY_BE_SETTINGS = ("", ".toml", ".tml", ".tom", ".txt", ".yaml", ".yml", ".json", ".ini", ".cfg", ".conf")
_KEYS_OF_AN_AUDIT = [
    re.compile(rf'^[ {{"]*{key}"?\s*[=:]', re.M) for key in ("inputs", "(?:vary|variants|flip|groups)")
]
_BYTES_SEARCHED = 4096


def audit_files(fixtures: Path) -> dict[str, Path]:
    """Each audit's file by the audit's name, which is its path from fixtures/audits/ without the ending."""
    folder, found = fixtures / "audits", {}
    for path in matching_files(fixtures, "**/*"):
        is_inside = path.is_relative_to(folder)
        if is_inside and path.suffix.lower() == ".toml":
            found[path.relative_to(folder).with_suffix("").as_posix()] = path
        elif _is_meant_as_audit(path, is_inside):
            raise BiasgateError(
                f"{short_path(path)} looks like an audit, and would not be run. An audit is a TOML file in "
                f"{short_path(folder)}/ whose name ends in .toml; rename it, or move it out of {short_path(fixtures)}/."
            )
    return found


def _is_meant_as_audit(path: Path, is_in_audits: bool) -> bool:
    suffix = path.suffix.lower()
    if is_in_audits and ".toml" in path.name.lower():
        return suffix not in _SET_ASIDE
    if suffix not in _MAY_BE_SETTINGS:
        return False
    with path.open(errors="replace") as file:
        start = file.read(_BYTES_SEARCHED)
    return all(key.search(start) for key in _KEYS_OF_AN_AUDIT)
