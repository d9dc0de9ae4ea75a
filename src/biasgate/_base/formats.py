"""The version of each format that users store. Each changes on its own, and every earlier version stays readable.

The answer cache and the vector cache carry their versions in their file names.
"""

from biasgate._base.errors import BiasgateError, NewerFormat

THRESHOLDS = 1
WAIVERS = 1
FIXTURES = 1
AUDIT = 1
MANIFEST = 1
RESULTS = 1
SCORECARD = 2
"""In version 1, a finding has no subject."""
HISTORY = 1
COPIED_FILES = 2
"""Only the record of a suite that has just a part of the files is written as version 2."""
UNFINISHED_UPDATE = 1
SNAPSHOT = 3
"""In version 1, the protocol is one hash. Version 2 names its parts. Version 3 hashes the ids of an audit's inputs."""


def check_version(found: object, newest: int, source: object) -> int:
    """Return the file's version if this biasgate can read it."""
    if type(found) is not int or found < 1:
        raise BiasgateError(f"{source}: format: expected {newest}, found {found!r}")
    if found > newest:
        raise NewerFormat(
            f"{source}: format {found} is newer than this biasgate reads ({newest}); upgrade pytest-biasgate"
        )
    return found


READER = 2
"""Raise this whenever a reply may be read differently. Baselines stay comparable, and their pages get a note."""
AUDIT_READER = 3
"""The same for the replies in an audit."""
